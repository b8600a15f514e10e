"""The default features: soft Generalized Correlograms of edges, lines and colour."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.features import attributes, edges
from gcsearch.features.correlogram import CHANNELS, Ring, log_polar_cells, pool
from gcsearch.features.references import farthest_points
from gcsearch.records.descriptors import Constellation, Pixels
from gcsearch.records.explanation import Cue

RADIUS = 10
"""A descriptor's radius in map sites, at every scale."""

CELLS = log_polar_cells([Ring(0, 1, 3), Ring(2.6, 8, 3), Ring(5.6, 12, 4), Ring(9.5, 14, 5)])
POINTS = (104, 84, 76, 72, 64, 48)

BLANK = 4
"""An image whose greys span less than this shows nothing."""


class ContourFeatures:
    """See docs/method.md."""

    name = "contour"
    version = 4
    working_area = 256 * 256
    dims = len(CELLS) * attributes.COUNT
    levels = 1
    radii: tuple[float, ...] = (0.115, 0.15, 0.195, 0.25, 0.325, 0.42)

    def describe(self, pixels: Pixels) -> Constellation:
        colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
        original = grey = cv2.extractChannel(colours, 0).astype(np.float32)
        if np.ptp(original) < BLANK:
            return Constellation.blank(self)
        means, positions = [], []
        for radius, count in zip(self.radii, POINTS, strict=True):
            zoom = RADIUS / radius / np.sqrt(original.size)
            height, width = (max(1, round(side * zoom)) for side in original.shape)
            # Each scale is drawn from the one before, which is cheap and does not alias.
            source = grey if grey.size < original.size else original
            grey = _resize(source, width * edges.SITE, height * edges.SITE)
            colours = _resize(colours, width, height)
            sites = edges.attribute_map(grey, colours)
            references = _references(sites, count)
            means.append(pool(sites, references, CELLS))
            positions.append(np.rint((references + 0.5) / (width, height) * 255))
        by_channel = _transpose(np.concatenate(means).reshape(sum(POINTS), -1))
        answers = attributes.answers(by_channel.reshape(len(CELLS), CHANNELS, -1).swapaxes(0, 1))
        levels = _transpose(answers.view(np.uint8).reshape(self.dims, -1))
        return Constellation(levels, np.concatenate(positions).astype(np.uint8), POINTS)

    def cues(self) -> list[Cue]:
        cells = CELLS / (RADIUS, RADIUS, 2 * RADIUS)
        return [cue for cell in cells.tolist() for cue in attributes.cues(*cell)]

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        strength = edges.edge_strength(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32))
        return np.asarray(np.minimum(strength / (np.quantile(strength, 0.98) + 1), 1), np.float32)


def _transpose(table: NDArray[Any]) -> NDArray[Any]:
    return cv2.transpose(table)  # Several times faster than a NumPy copy.


def _resize(image: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    far = image.shape[0] * image.shape[1] > 4 * width * height
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if far else cv2.INTER_LINEAR
    )


def _references(sites: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """(x, y) of well-spread sites, drawn to contours and kept from the border."""
    height, width, _ = sites.shape
    energy = np.einsum("ijk->ij", sites[..., : edges.DIRECTIONS])
    ys, xs = np.indices((height, width), np.int32)
    insets = (np.minimum(axis, axis[::-1]) + 0.5 for axis in (ys[:, 0], xs[0]))
    merits = (energy / (energy + energy.mean() + 1)) ** 2
    merits *= np.minimum.outer(*(np.minimum(1, d / (0.1 * np.sqrt(energy.size))) for d in insets))
    xs, ys = xs.ravel(), ys.ravel()
    picks = farthest_points(xs, ys, (1 + 254 * merits).astype(np.int32).ravel(), count)
    return np.column_stack([xs[picks], ys[picks]])
