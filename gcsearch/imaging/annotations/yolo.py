"""YOLO: a text file for each image, with a class number and a box or polygon on each line."""

import re
from pathlib import Path

from gcsearch.errors import InputError
from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.annotations.classes import Classes
from gcsearch.imaging.decode import read_file
from gcsearch.imaging.regions import outlined, polygon_from
from gcsearch.imaging.text import located, number, read_text
from gcsearch.records.labels import Box, Label, Region

# A class number, then a fraction or three more numbers.
_ROW_OF_NUMBERS = re.compile(
    rb"(?:^|\r)\W*\d+(?:\.0*)?(?:[ \t,;]+-?0?[.,]\d|(?:[ \t,;]+-?\d[\d.e+-]*){3})", re.MULTILINE
)
_FURTHEST = 1.5  # Boxes may stick out of the image, but further than this they are in pixels.


def is_yolo(path: Path) -> bool:
    """Whether a text file has rows of numbers, unlike the notes and image lists beside it."""
    # Without its zero bytes, UTF-16 shows its digits too.
    return _ROW_OF_NUMBERS.search(read_file(path)[:4096].replace(b"\0", b"")) is not None


def read_yolo(source: Path, classes: Classes | None, label: str | None) -> list[Annotated]:
    """The file's one image. Without a list of classes, ``label`` names class 0."""
    labels = []
    for line_number, line in enumerate(read_text(source).splitlines(), 1):
        if cells := _cells(line):
            with located(f"line {line_number}"):
                index, *values = map(number, cells)
                if classes and classes.has_keypoints:
                    values = values[:4]
                labels.append(Label(_class_name(index, classes, label), _region(values)))
    return [Annotated(source.stem, source, tuple(labels), in_fractions=True, sidecar=True)]


def _cells(line: str) -> list[str]:
    """Commas separate cells only where nothing else does; otherwise they are decimal commas."""
    cells = line.partition("#")[0].replace(";", " ").split()
    return cells[0].split(",") if len(cells) == 1 else [cell.rstrip(",") for cell in cells]


def _class_name(index: float, classes: Classes | None, label: str | None) -> str:
    if not index.is_integer():
        raise InputError(f"{index:g} is not a class number")
    if classes:
        return classes.name_of(int(index))
    if label and index == 0:
        return label
    raise InputError(
        f"class {index:g} has no name. Put a classes.txt (one name a line), obj.names or "
        "data.yaml beside the file, or up to two folders above it."
    )


def _region(values: list[float]) -> Region | None:
    if len(values) < 4:
        raise InputError(
            f"expected a class and then a box's centre x, centre y, width and height, "
            f"but found {len(values) + 1} numbers"
        )
    values = values[: len(values) // 2 * 2]  # An odd one at the end is a detector's confidence.
    if (furthest := max(map(abs, values))) > _FURTHEST:
        raise InputError(
            f"{furthest:g} is not a share of the image's size; YOLO's coordinates run from 0 to 1"
        )
    if len(values) > 4:
        return outlined(polygon_from(values))
    x, y, width, height = values
    return Region(Box(x - width / 2, y - height / 2, width, height))
