"""What an annotation file says about one image."""

from dataclasses import dataclass, replace
from pathlib import Path

from gcsearch.errors import InputError
from gcsearch.imaging.regions import clipped
from gcsearch.imaging.text import located, number
from gcsearch.records.labels import Label

Size = tuple[float, float]


@dataclass(frozen=True)
class Annotated:
    """The labels of one image, in the annotation's own coordinates.

    Attributes
    ----------
    image
        Its name or path as stated; without an extension for YOLO and masks.
    source
        The annotation file.
    size
        The image's width and height, if stated.
    in_fractions
        Whether coordinates are shares of the width and height, rather than pixels.
    sidecar
        Whether ``source`` is about this image alone, and so is usually named after it.
    in_class_folder
        Whether the folder of ``source`` names the object, so that its siblings may hold others.
    """

    image: str
    source: Path
    labels: tuple[Label, ...]
    size: Size | None = None
    in_fractions: bool = False
    sidecar: bool = False
    in_class_folder: bool = False

    def labels_for(self, width: int, height: int) -> tuple[Label, ...]:
        """The labels in pixels of the real, upright image, clipped to it.

        Raises
        ------
        InputError
            If the stated size has other proportions, or a box lies outside the image.
        """
        with located(self.source):
            across, down = self._scale(width, height)
            scaled = (
                replace(label, region=label.region and label.region.scaled(across, down))
                for label in self.labels
            )
            return clipped(scaled, width, height)

    def _scale(self, width: int, height: int) -> tuple[float, float]:
        if self.in_fractions:
            return width, height
        if self.size is None:
            return 1, 1
        if _same_proportions(self.size, (width, height)):
            return width / self.size[0], height / self.size[1]
        fix = (
            "It may have been annotated on its side, by a tool that ignores EXIF orientation: "
            "annotate it upright."
            if _same_proportions(self.size, (height, width))
            else "Use the image that was annotated, or a resized copy of the whole of it."
        )
        raise InputError(
            f"{self.image!r} is stated to be {self.size[0]:g} x {self.size[1]:g}, but the image "
            f"is {width} x {height}, which has other proportions. {fix}"
        )


def stated_size(width: object, height: object) -> Size | None:
    """A width and height, unless left out or zero, as tools write when they do not know."""
    size = number(width or 0), number(height or 0)
    return size if min(size) > 0 else None


def _same_proportions(one: Size, other: Size) -> bool:
    # Resizing rounds each side of the smaller image by up to a pixel.
    tolerance = max(0.01, 1 / min(*one, *other))
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= tolerance
