"""The default features: soft Generalized Correlograms of edges and colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.features import edges
from gcsearch.features.correlogram import Ring, log_polar_cells, pool
from gcsearch.features.references import farthest_points
from gcsearch.records.descriptors import Constellation, Pixels
from gcsearch.records.explanation import Cue

REACH = 10
"""A descriptor's radius in map sites, at every scale."""

CELLS = log_polar_cells([Ring(0, 1, 3), Ring(2.6, 8, 3), Ring(5.6, 12, 4), Ring(9.5, 14, 5)])
POINTS = (104, 80, 64, 56, 48, 48)


class ContourFeatures:
    """See docs/method.md."""

    name = "contour"
    version = 1
    working_area = 256 * 256
    dims = len(CELLS) * 32
    levels = 1
    radii = (0.16, 0.21, 0.275, 0.36, 0.47, 0.6)

    def describe(self, pixels: Pixels) -> Constellation:
        colours = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
        grey = colours[..., 0].astype(np.float32)
        if np.ptp(grey) < 4:
            nothing = np.empty((0, self.dims), np.uint8), np.empty((0, 2), np.uint8)
            return Constellation(*nothing, (0,) * len(POINTS))
        means, positions = [], []
        for radius, count in zip(self.radii, POINTS, strict=True):
            zoom = REACH / radius / np.sqrt(grey.size)
            height, width = (max(1, round(side * zoom)) for side in grey.shape)
            sites = edges.attribute_map(grey, colours, width, height)
            references = _references(sites, count)
            means.append(pool(sites, references, CELLS))
            positions.append(np.rint((references + 0.5) / (width, height) * 255))
        levels = _tests(np.concatenate(means))
        return Constellation(levels, np.concatenate(positions).astype(np.uint8), POINTS)

    def cues(self) -> list[Cue]:
        tangents = (np.pi * (np.arange(edges.DIRECTIONS) / edges.DIRECTIONS + 0.5) % np.pi).tolist()
        edge_tests = "dominant edge", "distinctive edge", "strong edge"
        tints = {
            "light": (255, 255, 255),
            "dark": (0, 0, 0),
            "red": (220, 50, 50),
            "blue": (90, 150, 255),
            "yellow": (230, 210, 60),
        }
        # In the order of `_tests`.
        return [
            cue
            for x, y, size in (CELLS / (REACH, REACH, 2 * REACH)).tolist()
            for cue in (
                *(Cue(x, y, size, test, angle) for test in edge_tests for angle in tangents),
                *(Cue(x, y, size, f"{amount} contrast") for amount in ("some", "fair", "high")),
                *(Cue(x, y, size, tint, colour=colour) for tint, colour in tints.items()),
            )
        ]

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        strength, _ = edges.gradient(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32))
        return np.minimum(strength / (np.quantile(strength, 0.98) + 1), 1, dtype=np.float32)


def _references(sites: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    height, width, _ = sites.shape
    energy = np.einsum("ijk->ij", sites[..., : edges.DIRECTIONS])
    ys, xs = np.indices((height, width), np.int32)
    inset = np.minimum(np.minimum(xs, width - 1 - xs), np.minimum(ys, height - 1 - ys)) + 0.5
    merits = (energy / (energy + energy.mean() + 1)) ** 2
    merits *= np.minimum(1, inset / (0.1 * np.sqrt(energy.size)))
    picks = farthest_points(
        xs.ravel(), ys.ravel(), (1 + 254 * merits).astype(np.int32).ravel(), count
    )
    return np.column_stack([xs.ravel()[picks], ys.ravel()[picks]])


def _tests(means: NDArray[np.float32]) -> NDArray[np.uint8]:
    strengths = np.ascontiguousarray(means[..., : edges.DIRECTIONS])
    energy = np.sqrt(np.einsum("ijk,ijk->ij", strengths, strengths))[..., None]
    contrast = energy.mean(axis=1, keepdims=True) + 5
    shares = strengths / (energy + 0.3 * contrast)
    inside = means[..., edges.INSIDE, None]
    luma, red, blue = (
        means[..., channel, None] / (inside + 1e-3)
        for channel in (edges.LUMA, edges.RED, edges.BLUE)
    )
    usual = (luma * inside).sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True)
    tints = [luma > usual + 15, luma < usual - 15, red > 137, blue > 134, blue < 116]
    tests = [
        shares > 0.32,
        shares > 1.3 * shares.mean(axis=1, keepdims=True) + 0.02,
        strengths > 0.4 * contrast,
        energy > contrast * np.array([0.25, 0.7, 1.3], np.float32),
        np.concatenate(tints, axis=-1) & (inside > 0.3),
    ]
    return np.concatenate(tests, axis=-1).reshape(len(means), -1).view(np.uint8)
