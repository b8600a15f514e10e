"""One string of bits per image, whose Hamming distance picks the images worth matching in full."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gcsearch.distances.products import product
from gcsearch.records.patches import EMBEDDING_BITS

_GRID = 4
_CENTRES = (np.array(list(np.ndindex(_GRID, _GRID)), np.float32) + 0.5) / _GRID
_CELL_SPREAD = 0.35 / _GRID
_THRESHOLD = 1.5  # In standard deviations: a patch answers to one direction in fifteen.
_SHARE_SET = 0.25


def embed(kinds: Sequence[NDArray[np.float32]], places: NDArray[np.float32]) -> NDArray[np.uint8]:
    """For each kind and each cell of a grid, the fixed directions that its patches most point in.

    Parameters
    ----------
    kinds
        One, two or four arrays of (n_patches, dims), centred on zero.
    places : (n_patches, 2)
        As shares of the image's width and height.
    """
    gaps = ((_CENTRES[:, None] - places) ** 2).sum(axis=2)
    in_cell = np.exp(-gaps / np.float32(2 * _CELL_SPREAD**2))
    n_directions = EMBEDDING_BITS // _GRID**2 // len(kinds)
    cut = round(n_directions * (1 - _SHARE_SET)) - 1
    bits = []
    for patches in kinds:
        lengths = np.linalg.norm(patches, axis=1, keepdims=True) + np.float32(1e-6)
        answers = product(patches / lengths, _directions(patches.shape[1], n_directions))
        pooled = product(in_cell, np.maximum(answers - _THRESHOLD, 0))
        bits.append(pooled > np.partition(pooled, cut, axis=1)[:, cut, None])
    return np.packbits(bits)


@cache
def _directions(dims: int, count: int) -> NDArray[np.float32]:
    # Unlike Generator, RandomState promises the same numbers in every release.
    half = np.random.RandomState(0).standard_normal((dims, count // 2))
    half *= np.sqrt(dims) / np.linalg.norm(half, axis=0)
    return np.hstack([half, -half]).astype(np.float32)


def bits_apart(embedding: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The Hamming distance from one embedding to each of many."""
    differing = np.bitwise_count(others.view(np.uint64) ^ embedding.view(np.uint64))
    return np.asarray(differing.sum(axis=1, dtype=np.int32))
