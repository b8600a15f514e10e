"""LabelMe: a JSON file of shapes for each image."""

import math
from pathlib import Path
from typing import Any

from gcsearch.imaging.annotations.annotated import Annotated, stated_size
from gcsearch.imaging.annotations.documents import field, items, numbers
from gcsearch.imaging.regions import box_around, outlined, polygon_from
from gcsearch.imaging.text import label_name, located, name
from gcsearch.records.labels import Label, Region

_NOT_OBJECTS = frozenset({"__ignore__", "_background_"})
_CIRCLE_POINTS = 32


def is_labelme(document: dict[str, Any]) -> bool:
    return "shapes" in document and "imagePath" in document


def read_labelme(document: dict[str, Any], source: Path) -> list[Annotated]:
    """The file's one image. Shapes that share a label and a group are one object."""
    objects: dict[tuple[str, str | int], list[Region]] = {}
    for index, shape in enumerate(items(document["shapes"])):
        with located(f"shapes[{index}]"):
            label = label_name(field(shape, "label"))
            group = index if shape.get("group_id") in (None, "") else name(shape["group_id"])
            parts = objects.setdefault((label, group), [])
            if region := _region(shape):
                parts.append(region)
    labels = tuple(
        Label(label, _joined(parts))
        for (label, _), parts in objects.items()
        if label not in _NOT_OBJECTS
    )
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    image = name(document["imagePath"] or source.stem)
    return [Annotated(image, source, labels, size, sidecar=True)]


def _region(shape: dict[str, Any]) -> Region | None:
    pairs = items(field(shape, "points"))
    points = polygon_from([value for pair in pairs for value in numbers(pair, 2)])
    match shape.get("shape_type") or "polygon", points:
        case "rectangle" | "mask", [_, _, *_]:
            return Region(box_around(points))
        case "circle", [(x, y), rim]:
            radius = math.dist((x, y), rim)
            angles = (math.tau * step / _CIRCLE_POINTS for step in range(_CIRCLE_POINTS))
            return outlined(
                tuple((x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles)
            )
        case "polygon" | "rotation" | "oriented_rectangle", _:
            return outlined(points)
    return None  # Points and lines say that the object is there, but not how far it reaches.


def _joined(parts: list[Region]) -> Region | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    boxes = [part.box for part in parts]
    corners = [corner for x, y, w, h in boxes for corner in ((x, y), (x + w, y + h))]
    return Region(box_around(corners), tuple(ring for part in parts for ring in part.outline))
