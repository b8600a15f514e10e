"""Count contour points in the hard cells of a log-polar grid (Amores, Sebe and Radeva, eq. 1)."""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

SECTORS = 12

RINGS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
"""The outer edge of each ring, in radii."""


def correlograms(
    points: NDArray[np.int32],
    attributes: NDArray[np.float32],
    references: NDArray[np.int32],
    radii: tuple[float, ...],
) -> NDArray[np.float32]:
    """Sum the attributes of the points in each cell around each reference, at every scale.

    Parameters
    ----------
    points : (n_points, 2)
    attributes : (n_points, n_attributes)
    references : (n_references, 2)
    radii : (n_scales,)
        In the units of the points. A point on the edge between two rings is in the inner one.

    Returns
    -------
    sums : (n_scales, n_references, len(RINGS), SECTORS, n_attributes)
        Sectors turn from the +x axis toward +y.
    """
    sums: NDArray[np.float32] = _sum_cells(points, attributes, references, *_grid(radii))
    return sums


@cache
def _grid(radii: tuple[float, ...]) -> tuple[NDArray[np.int16], NDArray[np.intp]]:
    """The ring edges of all scales cut the plane into bands, so each point is counted only once.

    Returns each offset's ``band * SECTORS + sector``, and how many bands each ring edge encloses.
    """
    edges = np.outer(radii, RINGS)
    bands, reach = np.unique(edges), int(max(radii))
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    sector = np.floor(np.arctan2(y, x) / np.pi * (SECTORS / 2)) % SECTORS
    cells = np.searchsorted(bands, np.hypot(x, y)) * SECTORS + sector
    return cells.astype(np.int16), np.searchsorted(bands, edges) + 1


@njit(cache=True, nogil=True)
def _sum_cells(
    points: NDArray[np.int32],
    attributes: NDArray[np.float32],
    references: NDArray[np.int32],
    cells: NDArray[np.int16],
    enclosed: NDArray[np.intp],
) -> NDArray[np.float32]:
    reach, width = len(cells) // 2, attributes.shape[1]
    n_scales, n_rings = enclosed.shape
    sums = np.zeros((n_scales, len(references), n_rings, SECTORS * width), np.float32)
    bands = np.empty((enclosed.max() + 1, SECTORS * width), np.float32)
    by_cell = bands.reshape(-1, width)
    for reference, (left, top) in enumerate(references):
        bands[:] = 0
        for point in range(len(points)):
            x, y = points[point, 0] - left, points[point, 1] - top
            if max(abs(x), abs(y)) <= reach:
                cell = np.uintp(cells[y + reach, x + reach])
                for attribute in range(width):
                    by_cell[cell, attribute] += attributes[point, attribute]
        for scale in range(n_scales):
            for ring in range(n_rings):
                total = sums[scale, reference, ring]
                for band in range(enclosed[scale, ring - 1] if ring else 0, enclosed[scale, ring]):
                    for at in range(len(total)):
                        total[at] += bands[band, at]
    return sums.reshape(n_scales, len(references), n_rings, SECTORS, width)
