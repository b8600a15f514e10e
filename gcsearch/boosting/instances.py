"""Example objects and their descriptors: as given, mirrored, and set against other scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.postings import pack
from gcsearch.parallel import map_ahead
from gcsearch.records.descriptors import Constellation, Features, Pixels, Segment
from gcsearch.records.labels import Box, Region

MARGIN = 0.3
"""The surroundings that a transplanted object takes along, as a share of its box."""

SIZES = (0.3, 0.6)
"""The range of a transplanted object's `Instance.size`."""


@dataclass(frozen=True)
class Shot:
    """An image, with its descriptors and those of its mirror image."""

    pixels: Pixels
    sides: tuple[Constellation, Constellation]

    @property
    def frame(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def blank(self) -> bool:
        return not all(any(side.points) for side in self.sides)


@dataclass(frozen=True)
class Instance:
    """One object in a shot. It is ``marked`` if the user gave its region."""

    shot: Shot
    region: Region
    marked: bool = False

    @property
    def size(self) -> float:
        """The object's sqrt(area) as a share of the image's."""
        return float(np.sqrt(np.prod(np.divide(self.region.box[2:], self.shot.frame))))


def describe_all(images: Sequence[Pixels], features: Features) -> list[Constellation]:
    return list(map_ahead(features.describe, images))


def index(images: Sequence[Pixels], features: Features) -> Segment:
    sizes = [image.shape[1::-1] for image in images]
    return pack(describe_all(images, features), sizes, features.levels)


def shoot(images: Sequence[Pixels], features: Features) -> list[Shot]:
    mirrored = [np.asarray(cv2.flip(image, 1), np.uint8) for image in images]
    sides = describe_all([*images, *mirrored], features)
    return [Shot(image, (sides[at], sides[len(images) + at])) for at, image in enumerate(images)]


def transplant(
    instances: Sequence[Instance],
    backdrops: Sequence[Pixels],
    features: Features,
    rng: np.random.Generator,
) -> list[Instance]:
    """Each object at another size and place in a backdrop.

    Without these, a model takes the empty space beyond a tight crop for part of the object.
    """
    scenes = [
        _paste(instance, backdrops[int(rng.integers(len(backdrops)))], features.working_area, rng)
        for instance in instances
    ]
    shots = shoot([pixels for pixels, _ in scenes], features)
    return [Instance(shot, Region(box)) for shot, (_, box) in zip(shots, scenes, strict=True)]


def _paste(
    instance: Instance, backdrop: Pixels, area: int, rng: np.random.Generator
) -> tuple[Pixels, Box]:
    corner, extent = np.reshape(instance.region.box, (2, 2))
    start = np.maximum(corner - MARGIN * extent, 0).astype(int)
    stop = np.ceil(corner + (1 + MARGIN) * extent).astype(int)
    cutting = instance.shot.pixels[start[1] : stop[1], start[0] : stop[0]]
    aspect = (extent[0] / extent[1]) ** np.array([0.5, -0.5])
    frame = _whole(np.sqrt(area * aspect))
    zoom = rng.uniform(*SIZES) * np.sqrt(area / extent.prod())
    zoom = min(zoom, *(frame / cutting.shape[1::-1]))
    size = _whole(zoom * np.array(cutting.shape[1::-1]))
    canvas = np.asarray(cv2.resize(backdrop, frame.tolist()), np.uint8)
    x, y = place = rng.integers(frame - size + 1)
    canvas[y : y + size[1], x : x + size[0]] = cv2.resize(
        cutting, size.tolist(), interpolation=cv2.INTER_AREA if zoom < 0.5 else cv2.INTER_LINEAR
    )
    zooms = size / cutting.shape[1::-1]
    return canvas, Box(*(place + (corner - start) * zooms), *(extent * zooms))


def _whole(lengths: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.maximum(lengths.astype(np.intp), 1)
