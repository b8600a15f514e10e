"""COCO: one JSON file of images, categories and their boxes, polygons or run-length masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gcsearch.errors import InputError
from gcsearch.imaging.annotations.annotated import Annotated, Size, stated_size
from gcsearch.imaging.annotations.documents import field, items, numbers
from gcsearch.imaging.formats import MAX_PHOTO_PIXELS, check_size
from gcsearch.imaging.regions import box_around, outlined, polygon_from, traced
from gcsearch.imaging.text import label_name, located, name
from gcsearch.records.labels import Label, Region


def is_coco(document: dict[str, Any]) -> bool:
    """Whether this lists objects, unlike the captions that come in the same layout."""
    entries = document.get("annotations")
    if "images" not in document or not isinstance(entries, list):
        return False
    return not any(isinstance(entry, dict) and "caption" in entry for entry in entries[:1])


def read_coco(document: dict[str, Any], source: Path) -> list[Annotated]:
    """Every image that the file lists, with or without objects."""
    classes = _by_id(document, "categories", "name")
    images = _by_id(document, "images", "file_name")
    sizes = {}
    for key, (image, entry) in images.items():
        with located(f"image {image!r}"):
            sizes[key] = stated_size(entry.get("width"), entry.get("height"))
    labels: dict[str, list[Label]] = {key: [] for key in images}
    for index, entry in enumerate(document["annotations"]):
        with located(f"annotations[{index}]"):
            image = _reference(entry, "image_id", images)
            # A panoptic file holds all of an image's objects in one entry.
            for part in items(entry.get("segments_info", [entry])):
                category, _ = classes[_reference(part, "category_id", classes)]
                labels[image].append(Label(label_name(category), _region(part, sizes[image])))
    return [
        Annotated(image, source, tuple(labels[key]), sizes[key])
        for key, (image, _) in images.items()
    ]


def _by_id(
    document: dict[str, Any], section: str, title: str
) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each entry of a section, after its name. Ids are text, since tools mix 7 with "7"."""
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for index, entry in enumerate(items(field(document, section))):
        with located(f"{section}[{index}]"):
            key, text = name(field(entry, "id")), name(field(entry, title))
            if (first := found.setdefault(key, (text, entry))[0]) != text:
                raise InputError(f"{first!r} and {text!r} both have the id {key}")
    return found


def _reference(entry: object, key: str, known: dict[str, Any]) -> str:
    value = name(field(entry, key))
    if value not in known:
        raise InputError(f"nothing in the file has the {key} {value}")
    return value


def _region(entry: dict[str, Any], size: Size | None) -> Region | None:
    if entry.get("iscrowd") in (1, "1"):
        return None  # The image holds such objects, but a crowd's outline is not one's shape.
    shape = _segmentation(entry.get("segmentation") or [], size)
    if not entry.get("bbox"):
        return shape
    x, y, width, height = numbers(entry["bbox"], 4)
    if not (width and height):
        return shape
    return Region(box_around([(x, y), (x + width, y + height)]), shape.outline if shape else ())


def _segmentation(segmentation: object, size: Size | None) -> Region | None:
    if isinstance(segmentation, dict):
        return _run_length_region(segmentation, size)
    rings = items(segmentation)
    if rings and not isinstance(rings[0], list):
        rings = [rings]
    return outlined(*(polygon_from(numbers(ring)) for ring in rings))


def _run_length_region(encoded: dict[str, Any], size: Size | None) -> Region | None:
    """Runs of background and object in turn, down each column."""
    height, width = map(int, numbers(field(encoded, "size"), 2))
    check_size(width, height, MAX_PHOTO_PIXELS)
    counts = field(encoded, "counts")
    runs = list(_expand(counts) if isinstance(counts, str) else map(int, numbers(counts)))
    if sum(runs) != width * height or min(runs) < 0:
        raise InputError(f"the mask's run lengths do not add up to its {width} x {height} pixels")
    region = traced(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T)
    return region.scaled(size[0] / width, size[1] / height) if region and size else region


def _expand(text: str) -> Iterator[int]:
    """Compressed runs: signed, five bits a character, low bits first, a sixth bit for "more".

    From the fourth on, a run is stored as its difference from the last run of its kind.
    """
    last = [0, 0]
    index = value = shift = 0
    for character in text:
        bits = ord(character) - 48
        if not 0 <= bits < 64 or shift > 32:
            raise InputError(f"{text!r:.60} is not a compressed COCO mask")
        value |= (bits & 0x1F) << shift
        shift += 5
        if bits & 0x20:
            continue
        if bits & 0x10:
            value -= 1 << shift
        last[index % 2] = value + (last[index % 2] if index > 2 else 0)
        yield last[index % 2]
        index, value, shift = index + 1, 0, 0
