"""What users say about an image."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from gcsearch.errors import InputError

Polygon = tuple[tuple[float, float], ...]


class Box(NamedTuple):
    """A rectangle in pixels, from the top left of the image as a viewer shows it."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Region:
    """Where one object is: its box and, if known, the polygons of its outline."""

    box: Box
    outline: tuple[Polygon, ...] = ()

    @classmethod
    def from_box(cls, box: Iterable[float]) -> "Region":
        """The region of a user's (x, y, width, height)."""
        try:
            checked = Box(*map(float, box))
            if all(map(math.isfinite, checked)) and min(checked.width, checked.height) > 0:
                return cls(checked)
        except (TypeError, ValueError):
            pass
        raise InputError(f"A box is x, y and a positive width and height, not {box!r}.")

    def scaled(self, across: float, down: float) -> "Region":
        """The same region in a resized image."""
        x, y, width, height = self.box
        return Region(
            Box(x * across, y * down, width * across, height * down),
            tuple(tuple((x * across, y * down) for x, y in ring) for ring in self.outline),
        )


@dataclass(frozen=True)
class Label:
    """An object that an image holds or, with ``present`` false, is known not to hold."""

    name: str
    region: Region | None = None
    present: bool = True
