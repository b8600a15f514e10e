"""Fixed random directions, which depend on no collection and no image."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def projected(vectors: Floats, count: int) -> Floats:
    """(n, width) vectors on ``count`` unit directions: one random orthonormal basis after another.

    A basis is two rounds of random signs and a cosine transform, which needs no matrix.
    """
    n_vectors, width = vectors.shape
    turned = vectors[:, None]
    for signs in _signs(-(-count // width), width):
        rows = (turned * signs).reshape(-1, width)
        turned = np.asarray(cv2.dct(rows, flags=cv2.DCT_ROWS)).reshape(n_vectors, -1, width)
    return turned.reshape(n_vectors, -1)[:, :count]


@cache
def _signs(n_bases: int, width: int) -> Floats:
    # Unlike Generator, RandomState promises the same numbers in every release.
    draws = np.random.RandomState(0).random_sample((n_bases, 2, width))
    return np.where(draws < 0.5, -1, 1).astype(np.float32).swapaxes(0, 1)
