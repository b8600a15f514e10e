"""Pool maps of local attributes over a log-polar grid of soft cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

CHANNELS = 16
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


@njit(cache=True, nogil=True)
def pool(
    sites: NDArray[np.int32], references: NDArray[np.int32], cells: NDArray[np.intp]
) -> NDArray[np.float32]:
    """Average a map under a triangular window per cell. Beyond its border the map is zero.

    Parameters
    ----------
    sites : (height, width, CHANNELS)
    references : (n_references, 2)
        (x, y) inside the map.
    cells : (n_cells, 3)
        From `log_polar_cells`.

    Returns
    -------
    means : (n_references, n_cells, CHANNELS)
    """
    margin = np.abs(cells[:, :2]).max() + cells[:, 2].max() + 1
    integral = _integrate_twice(sites, margin)
    stride = integral.shape[1]
    flat = integral.reshape(-1)
    means = np.empty((len(references), len(cells), CHANNELS), np.float32)
    for reference in range(len(references)):
        for cell in range(len(cells)):
            x = references[reference, 0] + cells[cell, 0] + margin - 1
            y = references[reference, 1] + cells[cell, 1] + margin - 1
            softness = cells[cell, 2]
            across, down = softness * CHANNELS, softness * stride
            centre, scale = y * stride + x * CHANNELS, np.float32(1 / softness**4)
            for channel in range(CHANNELS):
                at = centre + channel
                total = (
                    _second_difference(flat, at - down, across)
                    - 2 * _second_difference(flat, at, across)
                    + _second_difference(flat, at + down, across)
                )
                means[reference, cell, channel] = np.float32(np.int32(total)) * scale
    return means


@njit(cache=True, nogil=True, inline="always")
def _second_difference(values: NDArray[np.int32], at: int, step: int) -> int:
    # Unsigned indices spare numba's check for negative ones.
    before, after = values[np.uintp(at - step)], values[np.uintp(at + step)]
    return int(before + after - 2 * values[np.uintp(at)])


@njit(cache=True, nogil=True)
def _integrate_twice(sites: NDArray[np.int32], margin: int) -> NDArray[np.int32]:
    """Running sums of running sums along both axes. They overflow, which differences undo."""
    height, width, _ = sites.shape
    length = (width + 2 * margin) * CHANNELS
    integral = np.zeros((height + 2 * margin, length), np.int32)
    rows = sites.reshape(height, -1)
    line, once = np.zeros(length, np.int32), np.zeros(length, np.int32)
    for y in range(margin, len(integral)):
        if y - margin < height:
            line[:] = 0
            inside, source = line[margin * CHANNELS :], rows[y - margin]
            for at in range(len(source)):
                inside[at] = source[at]
            for _ in range(2):
                for at in range(length - CHANNELS):
                    line[at + CHANNELS] += line[at]
            once += line
        above, row = integral[y - 1], integral[y]
        for at in range(length):
            row[at] = above[at] + once[at]
    return integral
