"""Mask images: black and white, or with a value or colour for each class or object."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gcsearch.errors import InputError, UnreadableImageError
from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.annotations.classes import Classes
from gcsearch.imaging.decode import decoding, read_file, upright
from gcsearch.imaging.formats import open_image
from gcsearch.imaging.regions import traced
from gcsearch.imaging.text import label_name
from gcsearch.records.labels import Label, Region

_MASK_SUFFIX = re.compile(r"(?<=.)[-_. ](mask|seg|segmentation|gt|label)$", re.IGNORECASE)
_NAMES_NO_CLASS = re.compile(
    r"(.*[-_ ])?(masks?|labels?|annotations?|segmentation.*|gt|ground.?truth"
    r"|train(ing)?|val(id|idation)?|test(ing)?)",
    re.IGNORECASE,
)
_NOT_A_MASK = (
    "this looks like a photo, not a mask. Give a folder that holds only masks, or annotations "
    "as COCO, Pascal VOC, YOLO or LabelMe."
)
_COLOUR = 1 << 24  # Added to colours, to keep them apart from class numbers.
_WHITE = _COLOUR + 0xFFFFFF
_MAX_VALUES = 1000
_VOID = 255  # Pascal VOC's value for borders and doubtful pixels.
_GAP = 0.02  # Patches closer than this share of the diagonal are parts of one object.
_SPECK = 0.01  # Patches under this share of the largest are slips of the brush.


def read_mask(source: Path, classes: Classes | None, label: str | None) -> list[Annotated]:
    """The mask's one image. Names come from ``classes``, else ``label``, else the folder."""
    with decoding():
        stored = open_image(read_file(source))
        image = upright(stored)
        values = _values(image, lossy=stored.format == "JPEG")
    present = [int(value) for value in np.unique(values) if value]
    is_binary = len(present) < 2 and (image.mode != "P" or present in ([1], [_WHITE]))
    in_class_folder = False
    names: dict[int, str | None]
    if classes and classes.starts_with_background and not _is_unlisted(present, classes):
        names = {value: _class_name(value, classes) for value in present}
    else:
        if label is None and present:
            label, in_class_folder = _folder_name(source, is_binary), True
        names = {value: label for value in present if value != _VOID}
    labels = tuple(
        Label(name, region)
        for value, name in names.items()
        if name
        for region in _objects(values == value)
    )
    stem = _MASK_SUFFIX.sub("", source.stem)
    return [
        Annotated(stem, source, labels, image.size, sidecar=True, in_class_folder=in_class_folder)
    ]


def _values(image: Image.Image, lossy: bool) -> NDArray[np.int32]:
    """Each pixel's class number or `_COLOUR` + 0xRRGGBB; `_WHITE` for a binary mask's object."""
    if image.mode.startswith("I"):
        values = np.asarray(image).astype(np.int32)
        return _flat(np.where(values == 65535, np.int32(_WHITE), values))
    if image.mode != "P" and image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if alpha.min() < 128:
            return (alpha >= 128) * np.int32(_WHITE)
    red, green, blue = (np.asarray(band) for band in image.convert("RGB").split())
    is_grey = max(cv2.absdiff(red, green).max(), cv2.absdiff(green, blue).max()) <= 32 * lossy
    if is_grey and _is_black_and_white(green, lossy):
        return (green >= 128) * np.int32(_WHITE)
    if lossy:
        raise UnreadableImageError(_NOT_A_MASK)
    if image.mode == "P":
        return _flat(np.asarray(image).astype(np.int32))
    if is_grey:
        return _flat(green.astype(np.int32))
    colours = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    return _flat(np.where(colours > 0, colours + _COLOUR, colours))


def _is_black_and_white(grey: NDArray[np.uint8], lossy: bool) -> bool:
    """Allowing for soft edges and JPEG noise, but not for dark class numbers beside white."""
    white, dark = grey >= 224, grey < 64
    if (white | dark).mean() < 0.9:
        return False
    rim = cv2.dilate(white.view(np.uint8), np.ones((3, 3), np.uint8)) > white
    has_soft_edges = (rim & ~dark).any()
    return bool(lossy or has_soft_edges or (white.any() and not grey[~white].any()))


def _flat(values: NDArray[np.int32]) -> NDArray[np.int32]:
    changes = np.count_nonzero(values[:, 1:] != values[:, :-1]) / values.size
    if changes > 0.25 or len(np.unique(values)) > _MAX_VALUES:
        raise UnreadableImageError(_NOT_A_MASK)
    return values


def _is_unlisted(present: list[int], classes: Classes) -> bool:
    """Whether a mask is black and white, and the list cannot tell which class white is."""
    return present == [_WHITE] and len(classes.names) > 2 and 0xFFFFFF not in classes.colours


def _class_name(value: int, classes: Classes) -> str | None:
    if value == _WHITE and len(classes.names) == 2:
        value = 1
    elif value >= _COLOUR:
        if (colour := value - _COLOUR) not in classes.colours:
            raise InputError(f"the colour #{colour:06x} is not listed in {classes.source}")
        value = classes.colours[colour]
    if value == 0 or (value == _VOID and value not in classes.names):
        return None
    return classes.name_of(value)


def _folder_name(source: Path, is_binary: bool) -> str:
    if not is_binary or _NAMES_NO_CLASS.fullmatch(source.parent.name):
        raise InputError(
            "nothing says what this mask shows. Give a label, keep binary masks in a folder "
            "named after the object, or name its values in a classes.txt, 'background' first."
        )
    return label_name(source.parent.name)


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
