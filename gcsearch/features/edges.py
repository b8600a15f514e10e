"""Local attributes of an image: edges by direction, lines, and colour."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numba import njit
from numpy.typing import NDArray

from gcsearch.features.correlogram import CHANNELS

SITE = 4
"""Pixels along the side of a map site."""

DIRECTIONS = 8
"""The first channels: gradient strength, shared between the two nearest of so many directions."""

LUMA, RED, BLUE = 8, 9, 10
"""The site's YCrCb colour."""

INSIDE = 11
"""One, so that pooling tells how much of a cell lies in the image."""

VALLEY, RIDGE = 12, 13
"""The positive and the negative part of the Laplacian: dark and light lines."""

STEP = 14
"""The length of the summed gradient vectors. The two sides of a line cancel, and so does grain."""

STRAIGHT = 15
"""The strength of the strongest direction."""


def attribute_map(grey: MatLike, colours: MatLike) -> NDArray[np.int32]:
    """(height, width, CHANNELS) sites, from one YCrCb colour and `SITE` squared greys each."""
    smooth = _smooth(grey)
    across, down = _differences(smooth)
    sites: NDArray[np.int32] = _fill_sites(
        across, down, *cv2.cartToPolar(across, down), cv2.Laplacian(smooth, -1), colours
    )
    return sites


def edge_strength(grey: MatLike) -> MatLike:
    return cv2.magnitude(*_differences(_smooth(grey)))


def _smooth(grey: MatLike) -> MatLike:
    return cv2.GaussianBlur(grey, (3, 3), 0.6)


def _differences(grey: MatLike) -> tuple[MatLike, MatLike]:
    return cv2.Sobel(grey, -1, 1, 0, ksize=1), cv2.Sobel(grey, -1, 0, 1, ksize=1)


@njit(cache=True, nogil=True)
def _fill_sites(
    across: NDArray[np.float32],
    down: NDArray[np.float32],
    strength: NDArray[np.float32],
    angle: NDArray[np.float32],
    laplacian: NDArray[np.float32],
    colours: NDArray[np.uint8],
) -> NDArray[np.int32]:
    height, width, _ = colours.shape
    sites = np.empty((height, width, CHANNELS), np.int32)
    directions = np.empty(DIRECTIONS, np.float32)
    for row in range(height):
        for column in range(width):
            directions[:] = 0
            net_across = net_down = net_bend = bend = np.float32(0)
            for pixel in range(SITE * SITE):
                at = np.uintp(row * SITE + pixel // SITE), np.uintp(column * SITE + pixel % SITE)
                turn = angle[at] * np.float32(DIRECTIONS / np.pi)
                lower = np.int32(turn)
                share = strength[at] * (turn - np.float32(lower))
                directions[lower & (DIRECTIONS - 1)] += strength[at] - share
                directions[(lower + 1) & (DIRECTIONS - 1)] += share
                net_across += across[at]
                net_down += down[at]
                net_bend += laplacian[at]
                bend += abs(laplacian[at])
            site, strongest = sites[row, column], np.float32(0)
            for direction in range(DIRECTIONS):
                site[direction] = directions[direction]
                strongest = max(strongest, directions[direction])
            for component in range(3):
                site[LUMA + component] = colours[row, column, component]
            site[INSIDE] = 1
            site[VALLEY], site[RIDGE] = (bend + net_bend) / 2, (bend - net_bend) / 2
            site[STEP] = np.sqrt(net_across * net_across + net_down * net_down)
            site[STRAIGHT] = strongest
    return sites
