"""The default features: soft Generalized Correlograms of edges, lines and colour."""

import math

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.features import attributes, edges
from gcsearch.features.correlogram import CHANNELS, Ring, log_polar_cells, pool
from gcsearch.features.lanes import LANES
from gcsearch.features.planes import padded, resized
from gcsearch.features.references import contour_points
from gcsearch.records.descriptors import Constellation, ModelShape, Pixels
from gcsearch.records.explanation import Cue

RADIUS = 10
"""A descriptor's radius in map sites, at every scale."""

CELLS = log_polar_cells([Ring(0, 1, 3), Ring(2.6, 8, 3), Ring(5.6, 12, 4), Ring(9.5, 14, 5)])
RADII = (0.115, 0.15, 0.195, 0.25, 0.325, 0.42)
POINTS = (104, 84, 76, 72, 64, 48)

BLANK = 4
"""An image whose greys span less than this shows nothing."""

_LARGEST = 512 * 512  # Pixels, beyond which the first scale would alias.

# glibc returns free memory beyond twice the largest block freed so far (see mallopt(3)). Without
# this block, faulting the same few megabytes in again doubles the time of every image.
np.empty(2**24, np.uint8)


class ContourFeatures:
    """See docs/method.md."""

    name = "contour"
    version = 5
    working_area = 256 * 256
    dims = len(CELLS) * attributes.COUNT
    levels = 1
    radii: tuple[float, ...] = RADII
    # With more rounds, an SQL scan is no longer ten times as fast as one over float vectors.
    model_shape = ModelShape(contexts=48, rounds=39, pooled=True)

    def describe(self, pixels: Pixels) -> Constellation:
        while pixels.size > 3 * _LARGEST:
            pixels = _halved(pixels)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        darkest, lightest, _, _ = cv2.minMaxLoc(grey)
        if lightest - darkest < BLANK:
            return Constellation.blank(self)
        colours = cv2.cvtColor(_halved(pixels), cv2.COLOR_RGB2YCrCb)
        means = np.empty((sum(POINTS), len(CELLS), CHANNELS), np.float32)
        positions = np.empty((sum(POINTS), 2), np.uint8)
        _pool_scales(padded(grey), padded(colours), means, positions)
        return Constellation(attributes.answers(means).reshape(self.dims, -1).T, positions, POINTS)

    def cues(self) -> list[Cue]:
        cells = CELLS / (RADIUS, RADIUS, 2 * RADIUS)
        return [cue for cell in cells.tolist() for cue in attributes.cues(*cell)]

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        strength = edges.edge_strength(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32))
        return np.asarray(np.minimum(strength / (np.quantile(strength, 0.98) + 1), 1), np.float32)


def _halved(pixels: Pixels) -> Pixels:
    height, width, _ = pixels.shape
    return np.asarray(cv2.resize(pixels, (-(-width // 2), -(-height // 2))), np.uint8)


@njit(cache=True, nogil=True, error_model="numpy")
def _pool_scales(
    luma: NDArray[np.float32],
    ycrcb: NDArray[np.float32],
    means: NDArray[np.float32],
    positions: NDArray[np.uint8],
) -> None:
    """One kernel for all the scales, since a thread may have to queue for the GIL after each.

    numba's cache watches this file alone: touch it after changing a function that this one calls.
    """
    original = grey = luma[:, :, :-LANES]
    colours, first = ycrcb[:, :, :-LANES], 0
    _, tall, wide = original.shape
    for scale, count in enumerate(POINTS):
        zoom = RADIUS / RADII[scale] / math.sqrt(original.size)
        height, width = max(1, round(tall * zoom)), max(1, round(wide * zoom))
        # Each scale is drawn from the one before, which is cheap and does not alias.
        source = grey if grey.size < original.size else original
        grey = resized(source, width * edges.SITE, height * edges.SITE)
        colours = resized(colours, width, height)
        sites = edges.attribute_map(grey, colours)
        references = contour_points(sites, count)
        pool(sites, references, CELLS, means[first : first + count])
        for at in range(count):
            positions[first + at, 0] = round((references[at, 0] + 0.5) / width * 255)
            positions[first + at, 1] = round((references[at, 1] + 0.5) / height * 255)
        first += count
