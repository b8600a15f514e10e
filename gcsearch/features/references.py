"""Choose the reference points that correlograms are centred on."""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from gcsearch.features.edges import DIRECTIONS
from gcsearch.features.lanes import LANES, find, greatest, load, repeat, store

_X, _Y, _MERIT, _CLAIM = range(4)
_FAR = np.float32(2**40)


def farthest_points(points: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """``count`` well-spread ones of (n_points, 2) ``points`` (Amores, Sebe and Radeva, III).

    Each is the farthest from those before it. They repeat once the points run out.
    """
    table, picks = _table(len(points)), np.empty((count, 2), np.int32)
    table[:_MERIT, : len(points)], table[_MERIT, : len(points)] = points.T, 1
    _pick(table, picks)
    return picks


@njit(inline="always")
def contour_points(sites: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """(x, y) of ``count`` well-spread sites, drawn to contours and kept from the border."""
    table, picks = _table(len(sites) * sites.shape[1]), np.empty((count, 2), np.int32)
    _weigh(sites, table)
    _pick(table, picks)
    return picks


@register_jitable
def _table(n_points: int) -> NDArray[np.float32]:
    """A column for each point. Those that fill the last `LANES` lie at (0, 0), with least merit."""
    return np.zeros((4, n_points + -n_points % LANES), np.float32)


@register_jitable(error_model="numpy")
def _weigh(sites: NDArray[np.int32], table: NDArray[np.float32]) -> None:
    height, width, _ = sites.shape
    total = 0
    for y in range(height):
        for x in range(width):
            energy, site = 0, np.uintp(y * width + x)
            for direction in range(DIRECTIONS):
                energy += sites[y, x, direction]
            table[_X, site], table[_Y, site], table[_MERIT, site] = x, y, energy
            total += energy
    usual, margin = total / (height * width) + 1, 0.1 * np.sqrt(height * width)
    for at in range(0, height * width, LANES):
        xs, ys, energies = load(table, (_X, at)), load(table, (_Y, at)), load(table, (_MERIT, at))
        across = min(1, min(xs + 0.5, width - 0.5 - xs) / margin)
        down = min(1, min(ys + 0.5, height - 0.5 - ys) / margin)
        share = energies / (energies + usual)
        store(table, (_MERIT, at), 1 + 254 * share * share * across * down)


@njit(cache=True, nogil=True)
def _pick(table: NDArray[np.float32], picks: NDArray[np.int32]) -> None:
    """Each pick has the greatest claim: merit times squared distance to the picks before it."""
    pick = 0
    for turn in range(len(picks)):
        x, y, best = table[_X, pick], table[_Y, pick], repeat(np.float32(0))
        for at in range(0, table.shape[1], LANES):
            merit = load(table, (_MERIT, at))
            if turn:
                across, down = load(table, (_X, at)) - x, load(table, (_Y, at)) - y
                claim = min(load(table, (_CLAIM, at)), merit * (across * across + down * down))
            else:
                claim = merit * _FAR
            store(table, (_CLAIM, at), claim)
            best = max(best, claim)
        top = greatest(best)
        for at in range(0, table.shape[1], LANES):
            pick = at + find(load(table, (_CLAIM, at)), top)
            if pick < at + LANES:
                break
        picks[turn, 0], picks[turn, 1] = table[_X, pick], table[_Y, pick]
