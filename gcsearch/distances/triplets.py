"""Choose the triplets to learn from.

A triplet is a reference image, an image of its class and one of another class. Most are easy, and
teach nothing. Worth having are those whose other-class image has features that, each taken alone,
lie unusually near the reference: some weights would make it a false neighbour.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcsearch.distances.embedding import bits_apart
from gcsearch.distances.matching import Targets
from gcsearch.records.patches import Patches

Spread = Callable[[str, Callable[[int], Any], int], Iterable[Any]]
"""Given a task's name, a function and n, gives its results for 0..n-1 in order, on any threads."""

# How many images of its own class and of others a reference is screened against, and keeps.
_SCREENED = 60, 600
_KEPT = 15, 200
_SCREENING_FEATURES = 16  # Of each kind.


@dataclass(frozen=True)
class Triplets:
    """For each reference, every pairing of its same-class sources with its other sources.

    Attributes
    ----------
    starts : (n_images + 1,)
        Reference i has the rows from ``starts[i]`` to ``starts[i + 1]``.
    same : (n_images,)
        How many of those rows, at the front, are of its class.
    sources : (n_rows,)
    gaps : (n_rows, n_features)
        From the source's features to the reference, rounded.
    """

    starts: NDArray[np.intp]
    same: NDArray[np.intp]
    sources: NDArray[np.intp]
    gaps: NDArray[np.uint8]

    @property
    def counts(self) -> NDArray[np.intp]:
        """Triplets for each reference."""
        return np.asarray(self.same * (np.diff(self.starts) - self.same), np.intp)


def choose_triplets(
    patches: Patches,
    counts: tuple[int, ...],
    alike: NDArray[np.bool_],
    usual: NDArray[np.float32],
    spread: Spread,
) -> Triplets:
    """Narrow each reference's sources down by embedding, then by feature-to-image distances.

    Parameters
    ----------
    alike : (n_images, n_images)
        Whether two images are of the same class.
    usual : (n_images, n_features)
        Each feature's mean distance to other images.
    """
    features, embeddings = patches
    n_images, targets = len(features), Targets(features, counts)
    every = np.ones((1, sum(counts)), np.uint8)
    few = np.concatenate([np.arange(n) < _SCREENING_FEATURES for n in counts]).astype(np.uint8)

    def shortlisted(reference: int) -> NDArray[np.bool_]:
        apart = bits_apart(embeddings[reference], embeddings).astype(np.float32)
        chosen = np.zeros(n_images, np.bool_)
        chosen[np.concatenate(_nearest(apart, alike[reference], _SCREENED))] = True
        return chosen

    screened = np.array(list(spread("Shortlisting", shortlisted, n_images)))

    def threats(source: int) -> NDArray[np.float32]:
        """How near the better half of the source's features come to each reference."""
        references, columns = np.flatnonzero(screened[:, source]), np.flatnonzero(few)
        gaps = targets.distances_from(features[source, None], few[None], references)[0]
        relative = np.sort(gaps[:, columns].astype(np.float32) / usual[source, columns], axis=1)
        nearness = np.full(n_images, np.inf, np.float32)
        nearness[references] = relative[:, : (len(columns) + 1) // 2].mean(axis=1)
        return nearness

    by_reference = np.array(list(spread("Choosing triplets", threats, n_images))).T
    kept = [_nearest(row, same, _KEPT) for row, same in zip(by_reference, alike, strict=True)]
    sizes = np.array([(len(same), len(other)) for same, other in kept], np.intp)
    sources = np.concatenate([part for both in kept for part in both])
    references = np.repeat(np.arange(n_images), sizes.sum(axis=1))
    ends = np.cumsum(np.bincount(sources, minlength=n_images))
    rows_of = np.split(np.argsort(sources, kind="stable"), ends[:-1])

    def measured(source: int) -> NDArray[np.uint8]:
        exact = targets.distances_from(features[source, None], every, references[rows_of[source]])
        return np.asarray(np.minimum(exact[0] + 0.5, 255), np.uint8)

    gaps = np.empty((len(sources), sum(counts)), np.uint8)
    for rows, block in zip(rows_of, spread("Matching", measured, n_images), strict=True):
        gaps[rows] = block
    return Triplets(np.cumsum([0, *sizes.sum(axis=1)]), sizes[:, 0].copy(), sources, gaps)


def _nearest(
    distances: NDArray[np.float32], same: NDArray[np.bool_], most: tuple[int, int]
) -> list[NDArray[np.intp]]:
    """The nearest of the same class, and of others. No weights can move a copy, so none counts."""
    order = np.argsort(distances)
    order = order[(distances[order] > 0) & np.isfinite(distances[order])]
    return [order[same[order]][: most[0]], order[~same[order]][: most[1]]]
