"""A marked object as a set of points, and the shape contexts that compare two such sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gcsearch.records.descriptors import Pixels
from gcsearch.records.labels import Region

POINTS = 100

Points = NDArray[np.float64]
"""(n, 2), as (x, y) from the centre of an object's box, in its widths and heights."""

_SIDE, _MARGIN = 64, 3  # Of the square that a box is stretched to, in pixels.
_FAINTEST = 16  # The gradient of a step of about six grey levels.
_SECTORS, _RINGS = 12, 5


@dataclass(frozen=True)
class Shape:
    """Up to `POINTS` points on an object's contours, and the (n,) angles of their normals."""

    points: Points
    normals: NDArray[np.float64]
    outlined: bool = False

    def mirrored(self) -> "Shape":
        return Shape(self.points * (-1, 1), -self.normals, self.outlined)


def shape_of(pixels: Pixels, region: Region) -> Shape:
    """Sample the region's outline or, if it has none, the strongest edges in its box."""
    corner, extent = np.reshape(region.box, (2, 2))
    zoom, size = _SIDE / extent, (_SIDE + 2 * _MARGIN,) * 2
    if region.outline:
        picture = np.zeros(size, np.uint8)
        for ring in region.outline:
            corners = np.rint((ring - corner) * zoom + _MARGIN - 0.5)
            cv2.fillPoly(picture, [corners.astype(np.int32)], 255)
    else:
        # Twice the size at first, since the warp does not average what it reduces.
        stretch = 2 * np.column_stack([np.diag(zoom), _MARGIN - (corner - 0.5) * zoom - 0.5])
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        double = 2 * size[0], 2 * size[1]
        picture = np.asarray(
            cv2.pyrDown(cv2.warpAffine(grey, stretch, double, borderMode=cv2.BORDER_REPLICATE))
        )
    across, down = cv2.spatialGradient(cv2.GaussianBlur(picture, (0, 0), 1))
    strength = np.hypot(across, down)
    strong = float(max(np.quantile(strength, 0.8), strength.max() / 5, _FAINTEST))
    y, x = np.nonzero(cv2.Canny(across, down, 0.7 * strong, strong, L2gradient=True))
    points = (np.column_stack([x, y]) + 0.5 - _MARGIN) / _SIDE - 0.5
    picks = _spread_out(points)
    normals = np.arctan2(down[y, x], across[y, x], dtype=np.float64)
    return Shape(points[picks], normals[picks], bool(region.outline))


def _spread_out(points: Points) -> list[int]:
    """The most central point, then again and again the one furthest from those before it."""
    plane = points @ [1, 1j]
    picks, room = [], np.full(len(plane), np.inf)
    for turn in range(min(POINTS, len(plane))):
        picks.append(int(room.argmax() if turn else np.abs(plane).argmin()))
        room = np.minimum(room, np.abs(plane - plane[picks[-1]]))
    return picks


def chamfer_distances(one: Shape, others: Sequence[Shape]) -> NDArray[np.float64]:
    """The mean distance from a point to the other shape's nearest, summed over both directions."""
    tables = (cdist(one.points, other.points) for other in others)
    return np.array([table.min(axis=0).mean() + table.min(axis=1).mean() for table in tables])


def shape_contexts(points: Points) -> NDArray[np.float32]:
    """Each point's log-polar histogram of the others, as (n, 60) shares.

    The rings end at 1/8, 1/4, 1/2, 1 and 2 times the mean distance between two points.
    """
    x, y = (np.subtract.outer(axis, axis) for axis in points.T.astype(np.float32))
    distances = np.sqrt(x * x + y * y)
    rings = np.ceil(np.log2(np.maximum(8 * distances / distances.mean(), 1)))
    sectors = np.floor(np.arctan2(y, x) / np.pi * (_SECTORS / 2)).astype(np.intp) % _SECTORS
    cells = (np.arange(len(points))[:, None] * _RINGS + rings.astype(np.intp)) * _SECTORS + sectors
    counted = cells[(rings < _RINGS) & (distances > 0)]
    counts = np.bincount(counted, minlength=len(points) * _RINGS * _SECTORS)
    return (counts.reshape(len(points), -1) / len(points)).astype(np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def chi_squared(ones: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """The (n, m) distances, in 0..1, between (n, bins) and (m, bins) histograms."""
    distances = np.zeros((len(ones), len(others)), np.float32)
    columns = np.ascontiguousarray(others.T)
    for one in range(len(ones)):
        row = distances[one]
        for cell in range(len(columns)):
            share, column = ones[one, cell], columns[cell]
            for other in range(len(row)):
                gap = share - column[other]
                row[other] += gap * gap / (share + column[other] + np.float32(1e-9))
    return distances / np.float32(2)
