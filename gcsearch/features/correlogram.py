"""Pool maps of local attributes over a log-polar grid of soft cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from gcsearch.features.lanes import LANES, load, repeat, store

CHANNELS = LANES
"""Attributes per map site. Fixed, so that a site is one machine vector."""


class Ring(NamedTuple):
    """Evenly spaced cells around a reference point. Lengths are in map sites."""

    radius: float
    sectors: int
    softness: int
    """The distance from a cell's centre at which its weight has fallen to zero."""


def log_polar_cells(rings: Sequence[Ring]) -> NDArray[np.intp]:
    """Each cell's (x, y, softness), ring after ring, turning from the +x axis toward +y."""
    cells = []
    for radius, sectors, softness in rings:
        angles = 2 * np.pi * np.arange(sectors) / sectors
        centres = np.rint(radius * np.column_stack([np.cos(angles), np.sin(angles)]))
        cells.append(np.column_stack([centres, np.full(sectors, softness)]))
    return np.concatenate(cells).astype(np.intp)


@njit(inline="always")
def pool(
    sites: NDArray[np.int32],
    references: NDArray[np.int32],
    cells: NDArray[np.intp],
    means: NDArray[np.float32],
) -> None:
    """Average a map under a triangular window per cell. Beyond its border the map is zero.

    Parameters
    ----------
    sites : (height, width, CHANNELS)
    references : (n_references, 2)
        (x, y) inside the map.
    cells : (n_cells, 3)
        From `log_polar_cells`.
    means : (n_references, n_cells, CHANNELS)
        Takes the result.
    """
    height, width, _ = sites.shape
    reach = 0
    for cell in range(len(cells)):
        reach = max(reach, max(cells[cell, 0], cells[cell, 1]) + cells[cell, 2])
    integral = np.empty((height + reach, width + reach, CHANNELS), np.int32)
    _integrate_twice(sites, integral)
    _take_differences(integral, references, cells, means)


@register_jitable
def _integrate_twice(sites: NDArray[np.int32], integral: NDArray[np.int32]) -> None:
    """Running sums of running sums of what lies above and to the left.

    They overflow, which differences undo.
    """
    height, width, _ = sites.shape
    zero = repeat(np.int32(0))
    for y in range(len(integral)):
        once = twice = zero
        for x in range(integral.shape[1]):
            above = load(integral, (y - 1, x, 0)) if y > 0 else zero
            higher = load(integral, (y - 2, x, 0)) if y > 1 else zero
            store(integral, (y, x, 0), twice + above + (above - higher))
            if 0 < y <= height and x < width:
                once += load(sites, (y - 1, x, 0))
            twice += once


@register_jitable(error_model="numpy")
def _take_differences(
    integral: NDArray[np.int32],
    references: NDArray[np.int32],
    cells: NDArray[np.intp],
    means: NDArray[np.float32],
) -> None:
    for cell in range(len(cells)):
        across, down, softness = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        for reference in range(len(references)):
            x, y = references[reference, 0] + across, references[reference, 1] + down
            total = repeat(np.int32(0))
            for step in range(-1, 2):
                row = max(y + step * softness, 0)  # The first row and column are zero.
                left = load(integral, (row, max(x - softness, 0), 0))
                middle = load(integral, (row, max(x, 0), 0))
                right = load(integral, (row, max(x + softness, 0), 0))
                total += (1 if step else -2) * (left + right - 2 * middle)
            at = reference, cell, 0
            store(means, at, total)
            store(means, at, load(means, at) * (1 / softness**4))
