"""Regions from corners, polygons and masks, and fitting them to an image."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.errors import InputError
from gcsearch.records.labels import Box, Label, Polygon, Region


def box_around(points: Iterable[tuple[float, float]]) -> Box:
    """The smallest box that holds the points, such as two opposite corners in any order."""
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def polygon_from(coordinates: Sequence[float]) -> Polygon:
    """The points of x, y, x, y, ..."""
    if len(coordinates) % 2:
        raise InputError(f"a polygon has {len(coordinates)} numbers, which are not (x, y) pairs")
    return tuple(zip(coordinates[::2], coordinates[1::2], strict=True))


def outlined(*polygons: Polygon) -> Region | None:
    """The region within the polygons, if any has three points."""
    outline = tuple(polygon for polygon in polygons if len(polygon) >= 3)
    if not outline:
        return None
    return Region(box_around(point for polygon in outline for point in polygon), outline)


def traced(mask: NDArray[np.bool_], left: int = 0, top: int = 0) -> Region | None:
    """The region that a (height, width) mask at (left, top) covers, if any. Holes are filled."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    x, y, width, height = cv2.boundingRect(pixels)
    if not width:
        return None
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Contours run through the centres of pixels, in steps that an outline has no use for.
    origin = np.array([left + 0.5, top + 0.5])
    rings = (cv2.approxPolyDP(contour, 0.75, closed=True) + origin for contour in contours)
    outline = tuple(polygon_from(ring.ravel().tolist()) for ring in rings if len(ring) >= 3)
    return Region(Box(left + x, top + y, width, height), outline)


def distinct(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Without repeats, nor a bare label that another with a region implies."""
    unique = dict.fromkeys(labels)
    placed = {label.name for label in unique if label.region}
    return tuple(label for label in unique if label.region or label.name not in placed)


def clipped(labels: Iterable[Label], width: int, height: int) -> tuple[Label, ...]:
    """Labels whose regions lie within an image, to a hundredth of a pixel.

    A box without area, as a stray click leaves, labels the image but marks no region.

    Raises
    ------
    InputError
        If a box lies wholly outside the image.
    """
    return distinct(_clipped(label, width, height) for label in labels)


def _clipped(label: Label, width: int, height: int) -> Label:
    if label.region is None:
        return label

    def within(x: float, y: float) -> tuple[float, float]:
        return round(float(min(max(x, 0), width)), 2), round(float(min(max(y, 0), height)), 2)

    x, y, across, down = label.region.box
    box = box_around([within(x, y), within(x + across, y + down)])
    if box.width and box.height:
        box = Box(*(round(value, 2) for value in box))
        outline = tuple(tuple(within(*point) for point in ring) for ring in label.region.outline)
        return Label(label.name, Region(box, outline), label.present)
    if min(abs(across), abs(down)) < 1:
        return Label(label.name, None, label.present)
    raise InputError(
        f"The box ({x:g}, {y:g}, {across:g}, {down:g}) of {label.name!r} lies outside the "
        f"{width} x {height} image. Boxes are x, y, width and height in the image's pixels."
    )
