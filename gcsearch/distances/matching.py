"""Feature-to-image distances, and their weighted sum: the distance from one image to another."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from gcsearch.distances.lanes import LANES, STRIDE, least_sums
from gcsearch.records.patches import Weights

Bytes = NDArray[np.uint8]

_PAIRS_AT_ONCE = 512


class Targets:
    """Images laid out so that features can be matched against them.

    Parameters
    ----------
    features : (n_images, n_features, dims)
    counts
        Features of each kind.
    """

    def __init__(self, features: Bytes, counts: Sequence[int]) -> None:
        if features.shape[1] != sum(counts) or features.shape[2] % 2:
            raise ValueError(f"Features of shape {features.shape} are not of kinds {counts}.")
        self.counts = counts
        self._shape = features.shape[1:]
        self._kinds = np.cumsum([0, *counts])
        # Each kind is filled up to whole strides with repeats, which no minimum can notice.
        rows = [np.resize(range(*kind), _whole(kind)) for kind in pairwise(self._kinds)]
        self._rows = np.cumsum([0, *map(len, rows)])
        wide = features.take(np.concatenate(rows), axis=1).astype(np.int16)
        self._pairs = wide.view(np.int32)
        self._squares = np.einsum("ijk,ijk->ij", wide, wide, dtype=np.int32)

    def __len__(self) -> int:
        return len(self._pairs)

    def distances_from(
        self, sources: Bytes, used: Bytes, targets: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """From each feature of each source to the nearest one of its kind in each target.

        Parameters
        ----------
        sources : (n_sources, n_features, dims)
        used : (n_sources, n_features)
            A feature that has zero here costs nothing, and gets a distance of zero.
        targets : (n_targets,)
            Indices of the images to match against. By default, all.

        Returns
        -------
        distances : (n_sources, n_targets, n_features)
            The L2 distances, exact.
        """
        if sources.shape[1:] != self._shape or used.shape != sources.shape[:2]:
            raise ValueError(f"Cannot match {used.shape} of {sources.shape} with {self._shape}.")
        every = np.arange(len(self))
        distances: NDArray[np.float64] = _match(
            np.ascontiguousarray(sources),
            np.ascontiguousarray(used),
            self._kinds,
            self._pairs,
            self._squares,
            self._rows,
            every if targets is None else every[np.asarray(targets, np.intp)],
        )
        return distances

    def weighted_from(self, sources: Bytes, weights: Weights) -> NDArray[np.float64]:
        """(n_sources, n_targets): the distance from image to image."""
        sums = np.empty((len(sources), len(self)))
        step = max(1, _PAIRS_AT_ONCE // len(self))
        for start in range(0, len(sources), step):
            part = slice(start, start + step)
            gaps = self.distances_from(sources[part], weights.levels[part])
            sums[part] = (gaps * weights.levels[part, None]).sum(axis=2)
        return weights.scales[:, None] * sums


def _whole(kind: tuple[int, int]) -> int:
    return -((kind[0] - kind[1]) // STRIDE) * STRIDE


def nearest_features(source: Bytes, target: Bytes, counts: Sequence[int]) -> NDArray[np.intp]:
    """Which feature of the target each feature of the source is matched with."""
    kinds = np.repeat(np.arange(len(counts)), counts)
    squares = ((source[:, None].astype(np.float32) - target) ** 2).sum(axis=2)
    return np.asarray(np.where(kinds[:, None] == kinds, squares, np.inf).argmin(axis=1))


@njit(cache=True, nogil=True)
def _match(
    sources: Bytes,
    used: Bytes,
    kinds: NDArray[np.intp],
    pairs: NDArray[np.int32],
    target_squares: NDArray[np.int32],
    rows: NDArray[np.intp],
    targets: NDArray[np.intp],
) -> NDArray[np.float64]:
    """|s - t|^2 = |s|^2 + (|t|^2 - 2 s.t), and only the bracket depends on t."""
    distances = np.zeros((len(sources), len(targets), sources.shape[1]))
    least = np.empty(LANES, np.int32)
    for source in range(len(sources)):
        for kind in range(len(kinds) - 1):
            chosen = kinds[kind] + np.flatnonzero(used[source, kinds[kind] : kinds[kind + 1]])
            blocks, squares = _in_lanes(sources[source], chosen)
            span = slice(rows[kind], rows[kind + 1])
            for place, target in enumerate(targets):
                candidates, offsets = pairs[target, span], target_squares[target, span]
                for block in range(len(blocks)):
                    least_sums(blocks[block], candidates, offsets, least)
                    for at in range(block * LANES, min((block + 1) * LANES, len(chosen))):
                        square = least[at % LANES] + squares[at]
                        distances[source, place, chosen[at]] = np.sqrt(square)
    return distances


@njit(cache=True, nogil=True)
def _in_lanes(
    features: Bytes, chosen: NDArray[np.intp]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Minus twice the chosen features, as `least_sums` takes them, and their squared lengths."""
    dims = features.shape[1]
    blocks = np.zeros((-(-len(chosen) // LANES), dims // 2, 2 * LANES), np.int16)
    squares = np.zeros(len(chosen), np.int32)
    for at, feature in enumerate(chosen):
        for dim in range(dims):
            value = np.int32(features[feature, dim])
            blocks[at // LANES, dim // 2, at % LANES * 2 + dim % 2] = -2 * value
            squares[at] += value * value
    return blocks.view(np.int32), squares
