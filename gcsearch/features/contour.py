"""The default features: soft Generalized Correlograms of edges, lines and colour."""

import math
from itertools import accumulate

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from gcsearch.features import attributes, edges
from gcsearch.features.correlogram import CHANNELS, Ring, log_polar_cells, pool
from gcsearch.features.references import contour_points
from gcsearch.records.descriptors import Constellation, Pixels
from gcsearch.records.explanation import Cue

RADIUS = 10
"""A descriptor's radius in map sites, at every scale."""

CELLS = log_polar_cells([Ring(0, 1, 3), Ring(2.6, 8, 3), Ring(5.6, 12, 4), Ring(9.5, 14, 5)])
POINTS = (104, 84, 76, 72, 64, 48)

BLANK = 4
"""An image whose greys span less than this shows nothing."""

# glibc returns free memory beyond twice the largest block freed so far (see mallopt(3)). Without
# this block, faulting the same few megabytes in again doubles the time of every image.
np.empty(2**24, np.uint8)


class ContourFeatures:
    """See docs/method.md."""

    name = "contour"
    version = 4
    working_area = 256 * 256
    dims = len(CELLS) * attributes.COUNT
    levels = 1
    radii: tuple[float, ...] = (0.115, 0.15, 0.195, 0.25, 0.325, 0.42)

    def describe(self, pixels: Pixels) -> Constellation:
        grey: MatLike = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        darkest, lightest, _, _ = cv2.minMaxLoc(grey)
        if lightest - darkest < BLANK:
            return Constellation.blank(self)
        original, colours = grey, cv2.cvtColor(_halved(pixels), cv2.COLOR_RGB2YCrCb)
        means = np.empty((sum(POINTS), len(CELLS), CHANNELS), np.float32)
        references, shapes = [], []
        for radius, count, end in zip(self.radii, POINTS, accumulate(POINTS), strict=True):
            zoom = RADIUS / radius / math.sqrt(original.size)
            height, width = (max(1, round(side * zoom)) for side in original.shape)
            # Each scale is drawn from the one before, which is cheap and does not alias.
            source = grey if grey.size < original.size else original
            grey = _resize(source, width * edges.SITE, height * edges.SITE)
            colours = _resize(colours, width, height)
            sites = edges.attribute_map(grey, colours)
            references.append(contour_points(sites, count))
            pool(sites, references[-1], CELLS, means[end - count : end])
            shapes.append((width, height))
        positions = (np.concatenate(references) + 0.5) / np.repeat(shapes, POINTS, axis=0) * 255
        levels = attributes.answers(means).reshape(self.dims, -1).T
        return Constellation(levels, np.rint(positions).astype(np.uint8), POINTS)

    def cues(self) -> list[Cue]:
        cells = CELLS / (RADIUS, RADIUS, 2 * RADIUS)
        return [cue for cell in cells.tolist() for cue in attributes.cues(*cell)]

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        strength = edges.edge_strength(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32))
        return np.asarray(np.minimum(strength / (np.quantile(strength, 0.98) + 1), 1), np.float32)


def _resize(image: MatLike, width: int, height: int) -> MatLike:
    while image.shape[0] * image.shape[1] > 4 * width * height:
        image = _halved(image)
    return cv2.resize(image, (width, height))


def _halved(image: MatLike) -> MatLike:
    return cv2.resize(image, (-(-image.shape[1] // 2), -(-image.shape[0] // 2)))
