"""The features as Amores, Sebe and Radeva publish them (sections III and VII-A)."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.features import blobs
from gcsearch.features.histograms import RINGS, SECTORS, correlograms
from gcsearch.features.references import farthest_points
from gcsearch.records.descriptors import Constellation, ModelShape, Pixels
from gcsearch.records.explanation import Cue

SIDE = 256
"""Every image is resized to the area of a square with this side, in pixels."""

SCALES = tuple(np.geomspace(65, 140, 7).tolist())
TANGENTS = 4
COLOURS_KEPT = 5
FEWEST_REFERENCES = 100

THRESHOLDS = np.array([[0.2, 0.3, 0.4, 0.6, 1], [0.9, 1.2, 2, 4, 8]], np.float32) / 1000
"""The (levels, rings) share of an image's contour points above which a cell reaches a level.

They are near the first and the second third of the values that are not zero, in photos.
"""

_WINDOW = 5  # The side, in sites, of a local colour histogram.


@dataclass(frozen=True)
class Contours:
    """An image's (n, 2) contour ``points``, in a map of ``size`` sites.

    Their (n, TANGENTS + colours) ``attributes`` are two distributions, side by side.
    """

    points: NDArray[np.int32]
    attributes: NDArray[np.float32]
    size: tuple[int, int]


@dataclass(frozen=True)
class PaperFeatures:
    """See docs/paper.md. With ``grey``, every image is reduced to the L of its Luv."""

    grey: bool = False

    version = 1
    working_area = SIDE * SIDE
    levels = len(THRESHOLDS)
    radii = tuple(scale / SIDE for scale in SCALES)

    @property
    def name(self) -> str:
        return "paper-grey" if self.grey else "paper"

    @property
    def colour_bins(self) -> tuple[int, ...]:
        return (16,) if self.grey else (3, 2, 2)

    @property
    def dims(self) -> int:
        return len(RINGS) * SECTORS * (TANGENTS + len(self._palette()))

    @property
    def model_shape(self) -> ModelShape:
        return ModelShape(contexts=48, rounds=self.dims // 32)

    def describe(self, pixels: Pixels) -> Constellation:
        contours = self.trace(pixels)
        points = contours.points
        count = min(len(points), max(FEWEST_REFERENCES, len(points) // 10))
        if not count:
            return Constellation.blank(self)
        references = farthest_points(points, count)
        radii = tuple(scale / 2 for scale in SCALES)
        shares = correlograms(
            points, contours.attributes / np.float32(len(points)), references, radii
        )
        positions = np.rint((references + 1) / contours.size * 255).astype(np.uint8)
        return Constellation(
            self.quantise(shares).reshape(-1, self.dims),
            np.tile(positions, (len(SCALES), 1)),
            (count,) * len(SCALES),
        )

    def trace(self, pixels: Pixels) -> Contours:
        """Find the contours, and the tangent and the colours at each of their points."""
        zoom = SIDE / np.sqrt(pixels[..., 0].size)
        height, width = (max(1, round(side * zoom / 2)) for side in pixels.shape[:2])
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        resized = np.asarray(
            cv2.resize(pixels, (2 * width, 2 * height), interpolation=method), np.uint8
        )
        luv = np.asarray(cv2.cvtColor(resized, cv2.COLOR_RGB2Luv), np.uint8)
        if self.grey:
            luv[..., 1:] = 0
        channels = luv[..., :1] if self.grey else resized
        points, angles = blobs.boundaries(blobs.cluster(blobs.colour_and_texture(luv)))
        tangents = np.rint(angles / np.pi * TANGENTS)[:, None] % TANGENTS == np.arange(TANGENTS)
        colours = fuzzy_colours(channels[::2, ::2], self.colour_bins, points)
        return Contours(points, np.hstack([tangents, colours], dtype=np.float32), (width, height))

    def quantise(self, shares: NDArray[np.float32]) -> NDArray[np.uint8]:
        """The levels of `correlograms`."""
        levels = np.zeros(shares.shape, np.uint8)
        for thresholds in THRESHOLDS:
            levels += (shares > thresholds[:, None, None]).view(np.uint8)
        return levels

    def cues(self) -> list[Cue]:
        attributes = [
            *(Cue(0, 0, 0, "contour", np.pi * turn / TANGENTS) for turn in range(TANGENTS)),
            *(Cue(0, 0, 0, "colour", colour=colour) for colour in self._palette()),
        ]
        middles = np.add((0, *RINGS[:-1]), RINGS) / 2
        turns = np.exp(2j * np.pi * (np.arange(SECTORS) + 0.5) / SECTORS)
        return [
            cue._replace(x=centre.real, y=centre.imag, size=abs(centre) * np.pi / SECTORS)
            for centre in np.outer(middles, turns).ravel().tolist()
            for cue in attributes
        ]

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        contours = self.trace(pixels)
        drawn = np.zeros(contours.size[::-1], np.float32)
        drawn[contours.points[:, 1], contours.points[:, 0]] = 1
        return np.asarray(cv2.resize(drawn, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR))

    def _palette(self) -> list[tuple[int, int, int]]:
        """The RGB at the middle of each colour bin. A grey has one channel for all three."""
        middles = ([(256 * step + 128) // n for step in range(n)] for n in self.colour_bins)
        return [(one[0], one[len(one) // 2], one[-1]) for one in product(*middles)]


def fuzzy_colours(
    channels: NDArray[np.uint8], bins: tuple[int, ...], points: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Each (x, y) point's share in the `COLOURS_KEPT` commonest colour bins around it.

    ``channels`` is (height, width, len(bins)), and the result (n_points, prod(bins)).
    """
    steps = channels.transpose(2, 0, 1) * np.array(bins)[:, None, None] // 256
    colours = np.pad(np.ravel_multi_index(tuple(steps), bins), _WINDOW // 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(colours, (_WINDOW, _WINDOW))
    shape = len(points), int(np.prod(bins))
    cells = windows[points[:, 1], points[:, 0]] + shape[1] * np.arange(len(points))[:, None, None]
    counts = np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
    np.put_along_axis(counts, np.argsort(-counts, kind="stable")[:, COLOURS_KEPT:], 0, axis=1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
