"""Local attributes of an image: edges by direction, lines, and colour."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numba import njit
from numpy.typing import NDArray

from gcsearch.features.correlogram import CHANNELS
from gcsearch.features.lanes import LANES, add, load, load_fours, repeat, store, transpose, zeros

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


def attribute_map(grey: MatLike, colours: MatLike) -> NDArray[np.int32]:
    """(height, width, CHANNELS) sites, from one YCrCb colour and `SITE` squared greys each."""
    height, width, _ = colours.shape
    smooth = np.empty((SITE * height + 2, SITE * (width + -width % LANES) + 2 * LANES), np.float32)
    sites = np.empty((height, width, CHANNELS), np.int32)
    _blur(grey, smooth)
    _fill_sites(smooth, colours, sites)
    return sites


def edge_strength(grey: MatLike) -> MatLike:
    smooth = cv2.GaussianBlur(grey, (3, 3), _BLUR)
    return cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1))


@njit(cache=True, nogil=True)
def _blur(grey: NDArray[np.float32], smooth: NDArray[np.float32]) -> None:
    """Fill ``smooth`` with the image, a mirrored border of one pixel, and zeros to the right."""
    height, width = grey.shape
    for y in range(height + 2):
        above, row, below = _mirrored(y - 2, height), _mirrored(y - 1, height), _mirrored(y, height)
        for x in range(width):
            smooth[y, x + 2] = _SIDE * (grey[above, x] + grey[below, x]) + _MIDDLE * grey[row, x]
        for x in range(width, smooth.shape[1] - 2):
            smooth[y, x + 2] = 0
        for x in (-2, -1, width, width + 1):
            smooth[y, x + 2] = smooth[y, _mirrored(x, width) + 2]
        for x in range(0, width + 2, LANES):
            sides = load(smooth, (y, x)) + load(smooth, (y, x + 2))
            store(smooth, (y, x), _SIDE * sides + _MIDDLE * load(smooth, (y, x + 1)))


@njit(inline="always")
def _mirrored(at: int, length: int) -> int:
    return abs(at) if at < length else 2 * length - 2 - at


@njit(cache=True, nogil=True)
def _fill_sites(
    grey: NDArray[np.float32], colours: NDArray[np.uint8], sites: NDArray[np.int32]
) -> None:
    """Works on `LANES` sites of a row at a time. ``grey`` has a border of one pixel."""
    height, width, _ = sites.shape
    sums, columns = zeros((_SUMS, LANES)), zeros((_SUMS, SITE * LANES))
    tile = zeros((CHANNELS, LANES))
    for row in range(height):
        for first in range(0, width, LANES):
            for x in range(0, SITE * LANES, LANES):
                _sum_down(grey, SITE * row + 1, SITE * first + x + 1, sums)
                for kind in range(_SUMS):
                    store(columns, (kind, x), load(sums, (kind, 0)))
            for kind in range(_SUMS):
                store(sums, (kind, 0), load_fours(columns, (kind, 0)))
            _to_channels(sums, tile)
            transpose(tile, (0, 0))
            for column in range(first, min(first + LANES, width)):
                store(sites, (row, column, 0), load(tile, (column - first, 0)))
                at = np.uintp(column)  # Unsigned, which spares the check for a negative index.
                for component in range(3):
                    sites[row, at, LUMA + component] = colours[row, at, component]


@njit(inline="always")
def _sum_down(grey: NDArray[np.float32], top: int, x: int, sums: NDArray[np.float32]) -> None:
    """Sum `LANES` columns of `SITE` pixels."""
    for kind in range(_SUMS):
        store(sums, (kind, 0), repeat(np.float32(0)))
    for step in range(SITE):
        y = top + step
        left, right = load(grey, (y, x - 1)), load(grey, (y, x + 1))
        above, below = load(grey, (y - 1, x)), load(grey, (y + 1, x))
        across, down = right - left, below - above
        bend = left + right + above + below - 4 * load(grey, (y, x))
        for direction in range(DIRECTIONS):
            add(sums, (direction, 0), abs(_SINES[direction] * across - _COSINES[direction] * down))
        add(sums, (_ACROSS, 0), across)
        add(sums, (_DOWN, 0), down)
        add(sums, (_BEND, 0), bend)
        add(sums, (_ANY_BEND, 0), abs(bend))


@njit(inline="always")
def _to_channels(sums: NDArray[np.float32], tile: NDArray[np.float32]) -> None:
    strongest = repeat(np.float32(0))
    for direction in range(DIRECTIONS):
        before = load(sums, ((direction - 1) % DIRECTIONS, 0))
        after = load(sums, ((direction + 1) % DIRECTIONS, 0))
        strength = _KINK * (before + after - _SINUSOID * load(sums, (direction, 0)))
        store(tile, (direction, 0), strength)
        strongest = max(strongest, strength)
    across, down = load(sums, (_ACROSS, 0)), load(sums, (_DOWN, 0))
    bend, any_bend = load(sums, (_BEND, 0)), load(sums, (_ANY_BEND, 0))
    store(tile, (INSIDE, 0), repeat(np.float32(1)))
    store(tile, (VALLEY, 0), 0.5 * (any_bend + bend))
    store(tile, (RIDGE, 0), 0.5 * (any_bend - bend))
    store(tile, (STEP, 0), np.sqrt(across * across + down * down))
    store(tile, (STRAIGHT, 0), strongest)
