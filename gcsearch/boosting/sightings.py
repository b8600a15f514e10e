"""Describe each example object several times over: mirrored, and set against other scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.records.descriptors import Constellation, Features, Pixels
from gcsearch.records.labels import Box

REACH = 0.45
"""The radius of a context, as a share of its object's sqrt(width * height)."""

MARGIN = 0.1
SIZES = (0.4, 0.7)


@dataclass(frozen=True)
class Scene:
    """Pixels, and the box of one object in them."""

    pixels: Pixels
    box: Box

    def mirrored(self) -> "Scene":
        x = self.pixels.shape[1] - self.box.x - self.box.width
        return Scene(np.asarray(cv2.flip(self.pixels, 1)), self.box._replace(x=x))

    @property
    def size(self) -> float:
        """The object's sqrt(area) as a share of the image's."""
        height, width = self.pixels.shape[:2]
        return float(np.sqrt(self.box.width * self.box.height / (width * height)))


@dataclass(frozen=True)
class Sighting:
    """The descriptors of a scene at the scales that suit its object.

    Attributes
    ----------
    fired : (n, n_stumps)
    places : (n, 2)
        Reference points from the box's centre, in its widths and heights.
    misfits : (n,)
        The log of each descriptor's radius over the ideal one.
    boxes : (n, 4)
        As in `Model`.
    """

    fired: NDArray[np.uint8]
    places: NDArray[np.float64]
    misfits: NDArray[np.float64]
    boxes: NDArray[np.float64]


def fired_stumps(levels: NDArray[np.uint8], highest: int) -> NDArray[np.uint8]:
    """(n, dims) levels to (n, dims * highest) zeros and ones, in the order of `every_stump`."""
    fired = np.stack([levels > level for level in range(highest)], axis=2)
    return fired.reshape(len(levels), -1).view(np.uint8)


def sight(scene: Scene, constellation: Constellation, features: Features) -> Sighting:
    height, width = scene.pixels.shape[:2]
    radii = np.repeat(features.radii, constellation.points)
    misfits = np.log(radii / (REACH * scene.size))
    kept = np.abs(misfits) <= max(np.abs(misfits).min(), 0.27)
    corner, extent = np.array(scene.box).reshape(2, 2)
    offsets = constellation.positions[kept] / 255 * (width, height) - corner - extent / 2
    boxes = np.column_stack([-offsets, np.broadcast_to(extent, offsets.shape)])
    return Sighting(
        fired_stumps(constellation.levels[kept], features.levels),
        offsets / extent,
        misfits[kept],
        boxes / (radii[kept, None] * np.sqrt(width * height)),
    )


def transplant(
    scene: Scene, backdrops: Sequence[Pixels], area: int, rng: np.random.Generator
) -> Scene:
    """The object and a little of its surroundings, at another size and place in a backdrop."""
    x, y, width, height = scene.box
    left, top = (max(0, int(v)) for v in (x - MARGIN * width, y - MARGIN * height))
    right, bottom = (int(v) + 1 for v in (x + (1 + MARGIN) * width, y + (1 + MARGIN) * height))
    cutting = scene.pixels[top:bottom, left:right]
    zoom = rng.uniform(*SIZES) * np.sqrt(area / (width * height))
    aspect = np.clip(width / height, 1 / 4, 4) ** 0.5
    canvas_size = np.rint(np.sqrt(area * aspect ** np.array([1, -1]))).astype(int)
    size = np.clip(np.rint(zoom * np.array(cutting.shape[1::-1])).astype(int), 1, None)
    canvas_size = np.maximum(canvas_size, size)
    canvas = np.asarray(cv2.resize(backdrops[rng.integers(len(backdrops))], canvas_size.tolist()))
    across, down = rng.integers(canvas_size - size + 1)
    canvas[down : down + size[1], across : across + size[0]] = cv2.resize(
        cutting, size.tolist(), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    )
    zooms = np.tile(size / cutting.shape[1::-1], 2)
    return Scene(canvas, Box(*((x - left, y - top, width, height) * zooms + (across, down, 0, 0))))
