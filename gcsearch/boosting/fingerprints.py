"""Sum up each image's postings in one number, to tell later whether they are still its own."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.records.descriptors import Segment

# The lists are folded into 64 parities in two coprime ways, so that errors which cancel in one
# show in the other.
_FOLDS = (31, 33)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(segment: Segment) -> NDArray[np.int64]:
    """An (n_images,) hash of each image's size and set of descriptors, with scales and positions.

    It depends neither on an image's slot nor on its padding, so it outlasts every merge.
    """
    rows = np.zeros((sum(segment.points), len(segment)), np.uint64)
    for fold in _FOLDS:
        for residue in range(fold):
            parity = np.bitwise_xor.reduce(segment.hits[residue::fold])
            rows <<= np.uint64(1)
            rows |= np.unpackbits(parity, axis=1, count=len(segment))
    scales = np.repeat(np.arange(len(segment.points)), segment.points)
    for part in (scales[:, None], *segment.positions.T, *segment.sizes.T):
        rows = _stirred(rows) ^ part.astype(np.uint64)
    rows = np.sort(_stirred(rows), axis=0)
    rows[1:][rows[1:] == rows[:-1]] = 0
    return np.asarray(rows.sum(axis=0)).view(np.int64)


def _stirred(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return (values ^ values >> np.uint64(32)) * _ODD
