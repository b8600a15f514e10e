"""Mask images: black and white, or with a value or colour for each class or object."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gcsearch.errors import InputError
from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.annotations.classes import Classes
from gcsearch.imaging.decode import decoding, read_file, upright
from gcsearch.imaging.formats import open_image
from gcsearch.imaging.regions import traced
from gcsearch.records.labels import Label, Region

_MASK_SUFFIX = re.compile(r"(?<=.)[-_. ](mask|seg|segmentation|gt|label)$", re.IGNORECASE)
_NAMES_NO_CLASS = re.compile(
    r"(.*[-_ ])?(masks?|labels?|annotations?|segmentation.*|gt|ground.?truth"
    r"|train(ing)?|val(id|idation)?|test(ing)?)",
    re.IGNORECASE,
)
_VOID = 255  # Pascal VOC's value for borders and doubtful pixels.
_GAP = 0.02  # Patches closer than this share of the diagonal are parts of one object.
_SPECK = 0.01  # Patches under this share of the largest are slips of the brush.


def read_mask(source: Path, classes: Classes | None, label: str | None) -> list[Annotated]:
    """The mask's one image. Names come from ``classes``, else ``label``, else the folder."""
    with decoding():
        image = upright(open_image(read_file(source)))
        values, is_binary = _values(image)
    present = [int(value) for value in np.unique(values) if value]
    if not is_binary:
        _check_flat(values, len(present))
    folder = None
    if classes and not is_binary:
        names = {value: _class_name(value, image.mode, classes) for value in present}
    else:
        if label is None and present:
            label, folder = _folder_name(source), source.parent.parent
        names = {value: label for value in present if value != _VOID}
    labels = tuple(
        Label(name, region)
        for value, name in names.items()
        if name
        for region in _objects(values == value)
    )
    stem = _MASK_SUFFIX.sub("", source.stem)
    return [Annotated(stem, source, labels, image.size, sidecar=True, folder=folder)]


def _values(image: Image.Image) -> tuple[NDArray[np.integer], bool]:
    """A number for each pixel, and whether the numbers only tell object (1) from ground (0)."""
    if image.mode.startswith("I"):
        values = np.asarray(image)
        return (values > 0).view(
            np.uint8
        ) if values.max() == 65535 else values, values.max() == 65535
    if image.mode != "P" and image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if alpha.min() < 128:
            return (alpha >= 128).view(np.uint8), True
    colours = np.asarray(image.convert("RGB"))
    if _is_black_and_white(colours, numbered=image.mode in ("L", "P") and image.format != "JPEG"):
        return (colours[:, :, 1] >= 128).view(np.uint8), True
    if image.mode in ("L", "P"):
        return np.asarray(image), False
    return colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32), False


def _is_black_and_white(colours: NDArray[np.uint8], numbered: bool) -> bool:
    """Allowing for soft edges and JPEG noise, but not for dark class numbers beside white."""
    white = colours.min(axis=2) >= 240
    brightest = colours.max(axis=2)
    if not white.any() or (white | (brightest < 64)).mean() < 0.9:
        return False
    rim = cv2.dilate(white.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_) & ~white
    has_soft_edges = (brightest[rim] >= 64).any()
    return not numbered or has_soft_edges or not brightest[~white].any()


def _check_flat(values: NDArray[np.integer], n_values: int) -> None:
    changes = np.count_nonzero(values[:, 1:] != values[:, :-1]) / values.size
    if changes > 0.25 or n_values > 1000:
        raise InputError(
            "this looks like a photo, not a mask. Give a folder that holds only masks, or "
            "annotations as COCO, Pascal VOC, YOLO or LabelMe."
        )


def _class_name(value: int, mode: str, classes: Classes) -> str | None:
    if mode in ("RGB", "RGBA"):
        if value not in classes.colours:
            raise InputError(f"the colour #{value:06x} is not listed in {classes.source}")
        value = classes.colours[value]
    if value == 0 or (value == _VOID and value not in classes.names):
        return None
    return classes.name_of(value)


def _folder_name(source: Path) -> str:
    if _NAMES_NO_CLASS.fullmatch(source.parent.name):
        raise InputError(
            "nothing says what this mask shows. Give a label, keep the masks in a folder named "
            "after the object, or list the names of its values in a classes.txt, background first."
        )
    return source.parent.name


def _objects(mask: NDArray[np.bool_]) -> Iterator[Region]:
    """A region for each group of nearby patches."""
    reach = round(_GAP * math.hypot(*mask.shape)) | 1
    grown = cv2.dilate(mask.view(np.uint8), np.ones((reach, reach), np.uint8))
    count, groups, bounds, _ = cv2.connectedComponentsWithStats(grown)
    areas = np.bincount(groups[mask], minlength=count)
    for group in np.flatnonzero(areas > _SPECK * areas.max()):
        left, top, width, height = bounds[group, :4].tolist()
        window = np.s_[top : top + height, left : left + width]
        if region := traced(mask[window] & (groups[window] == group), left, top):
            yield region
