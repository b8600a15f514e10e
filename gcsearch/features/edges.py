"""Local attributes of an image: edge strength by direction, and colour."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numba import njit
from numpy.typing import NDArray

from gcsearch.features.correlogram import CHANNELS

SITE = 4
"""Pixels along the side of a map site."""

DIRECTIONS = 8
LUMA, RED, BLUE, INSIDE = range(DIRECTIONS, DIRECTIONS + 4)


def attribute_map(
    grey: NDArray[np.float32], colours: NDArray[np.uint8], width: int, height: int
) -> NDArray[np.int32]:
    """Resample an image to (height, width, CHANNELS) sites.

    The first `DIRECTIONS` channels hold a site's summed gradient, shared between the two nearest
    tangent directions. `LUMA`, `RED` and `BLUE` hold its YCrCb colour, and `INSIDE` is one.
    """
    size = (width * SITE, height * SITE)
    shrinking = size[0] < grey.shape[1]
    resized = cv2.resize(
        grey, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    )
    strength, angle = gradient(resized)
    tints = cv2.resize(colours, (width, height), interpolation=cv2.INTER_AREA)
    sites: NDArray[np.int32] = _fill_sites(strength, angle, tints)
    return sites


def gradient(grey: MatLike) -> tuple[MatLike, MatLike]:
    """Its strength, and its angle in radians from +x toward +y."""
    smooth = cv2.GaussianBlur(grey, (3, 3), 0.6)
    return cv2.cartToPolar(
        cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1)
    )


@njit(cache=True, nogil=True)
def _fill_sites(
    strength: NDArray[np.float32], angle: NDArray[np.float32], tints: NDArray[np.uint8]
) -> NDArray[np.int32]:
    height, width, _ = tints.shape
    sites = np.zeros((height, width, CHANNELS), np.int32)
    for y in range(height * SITE):
        for x in range(width * SITE):
            turn = angle[y, x] * np.float32(DIRECTIONS / np.pi)
            lower = np.int32(turn)
            share = strength[y, x] * (turn - np.float32(lower))
            sites[y // SITE, x // SITE, lower % DIRECTIONS] += np.int32(strength[y, x] - share)
            sites[y // SITE, x // SITE, (lower + 1) % DIRECTIONS] += np.int32(share)
    sites[:, :, LUMA:INSIDE] = tints
    sites[:, :, INSIDE] = 1
    return sites
