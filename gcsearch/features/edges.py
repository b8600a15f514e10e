"""Local attributes of an image: edges by direction, lines, and colour."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from gcsearch.features.correlogram import CHANNELS
from gcsearch.features.lanes import LANES, load, repeat, store, sum_fours, transpose, zeros
from gcsearch.features.planes import Planes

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

_BLUR = 0.6
_SIDE, _MIDDLE, _ = cv2.getGaussianKernel(3, _BLUR, cv2.CV_32F).ravel()

# Gradients are not sorted into directions one by one. Instead their parts across each direction
# are summed. A part goes as |sin| of the angle between the two: a sinusoid, but for a kink at zero.
# So a second difference over the directions cancels all gradients but those within a step of each.
_TURN = np.pi / DIRECTIONS
_SINES, _COSINES = np.sin(_TURN * np.arange(DIRECTIONS)), np.cos(_TURN * np.arange(DIRECTIONS))
_SINUSOID = 2 * np.cos(_TURN)
_KINK = _TURN / (4 - 2 * _SINUSOID)  # So that a gradient's two shares add up to it, within 2%.

# What is summed over a site besides those parts.
_ACROSS, _DOWN, _BEND, _ANY_BEND, _SUMS = range(DIRECTIONS, DIRECTIONS + 5)


def edge_strength(grey: MatLike) -> MatLike:
    smooth = cv2.GaussianBlur(grey, (3, 3), _BLUR)
    return cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1))


@njit(inline="always")
def attribute_map(grey: Planes, colours: Planes) -> NDArray[np.int32]:
    """(height, width, CHANNELS) sites, from one YCrCb colour and `SITE` squared greys each."""
    _, height, width = colours.shape
    smooth = np.empty(
        (1, SITE * height + 2, SITE * (width + -width % LANES) + 2 * LANES), np.float32
    )
    sites = np.empty((height, width, CHANNELS), np.int32)
    _blur(grey, smooth)
    _fill_sites(smooth, colours, sites)
    return sites


@register_jitable
def _blur(grey: Planes, smooth: Planes) -> None:
    """Fill ``smooth`` with the image, a mirrored border of one pixel, and zeros to the right."""
    _, height, width = grey.shape
    for y in range(height + 2):
        above, row, below = _mirrored(y - 2, height), _mirrored(y - 1, height), _mirrored(y, height)
        for x in range(width, smooth.shape[2] - LANES, LANES):
            store(smooth, (0, y, x), repeat(np.float32(0)))
        for x in range(0, width, LANES):
            sides = load(grey, (0, above, x)) + load(grey, (0, below, x))
            store(smooth, (0, y, x + 2), _SIDE * sides + _MIDDLE * load(grey, (0, row, x)))
        for x in (-2, -1, width, width + 1):
            smooth[0, y, x + 2] = smooth[0, y, _mirrored(x, width) + 2]
        for x in range(0, width + 2, LANES):
            sides = load(smooth, (0, y, x)) + load(smooth, (0, y, x + 2))
            store(smooth, (0, y, x), _SIDE * sides + _MIDDLE * load(smooth, (0, y, x + 1)))


@register_jitable
def _mirrored(at: int, length: int) -> int:
    return abs(at) if at < length else 2 * length - 2 - at


@register_jitable
def _fill_sites(smooth: Planes, colours: Planes, sites: NDArray[np.int32]) -> None:
    """Works on `LANES` sites of a row at a time."""
    height, width, _ = sites.shape
    sums, columns, tile = zeros((_SUMS,)), zeros((_SUMS, SITE)), zeros((CHANNELS,))
    for row in range(height):
        for first in range(0, width, LANES):
            for part in range(SITE):
                _sum_down(smooth, SITE * row + 1, SITE * first + LANES * part + 1, sums)
                for kind in range(_SUMS):
                    columns[kind, part] = sums[kind]
            for kind in range(_SUMS):
                sums[kind] = sum_fours(columns, (kind, 0))
            _to_channels(sums, tile)
            for component in range(3):
                tile[LUMA + component] = load(colours, (component, row, first)) + 0.5
            transpose(tile, (0,))
            for lane in range(min(LANES, width - first)):
                store(sites, (row, first + lane, 0), tile[lane])


@njit(inline="always")
def _sum_down(smooth: Planes, top: int, x: int, sums: NDArray[np.float32]) -> None:
    """Sum `LANES` columns of `SITE` pixels."""
    for kind in range(_SUMS):
        sums[kind] = repeat(np.float32(0))
    for step in range(SITE):
        y = top + step
        left, right = load(smooth, (0, y, x - 1)), load(smooth, (0, y, x + 1))
        above, below = load(smooth, (0, y - 1, x)), load(smooth, (0, y + 1, x))
        across, down = right - left, below - above
        bend = left + right + above + below - 4 * load(smooth, (0, y, x))
        for direction in range(DIRECTIONS):
            sums[direction] += abs(_SINES[direction] * across - _COSINES[direction] * down)
        sums[_ACROSS] += across
        sums[_DOWN] += down
        sums[_BEND] += bend
        sums[_ANY_BEND] += abs(bend)


@njit(inline="always")
def _to_channels(sums: NDArray[np.float32], tile: NDArray[np.float32]) -> None:
    tile[STRAIGHT], tile[INSIDE] = repeat(np.float32(0)), repeat(np.float32(1))
    for direction in range(DIRECTIONS):
        beside = sums[(direction - 1) % DIRECTIONS] + sums[(direction + 1) % DIRECTIONS]
        tile[direction] = _KINK * (beside - _SINUSOID * sums[direction])
        tile[STRAIGHT] = max(tile[STRAIGHT], tile[direction])
    tile[VALLEY] = 0.5 * (sums[_ANY_BEND] + sums[_BEND])
    tile[RIDGE] = 0.5 * (sums[_ANY_BEND] - sums[_BEND])
    tile[STEP] = np.sqrt(sums[_ACROSS] * sums[_ACROSS] + sums[_DOWN] * sums[_DOWN])
