"""A table of images to add: path, and optionally key, label and box."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcsearch.errors import InputError
from gcsearch.imaging.folders import key_for
from gcsearch.imaging.regions import box_around, distinct, polygon_from
from gcsearch.imaging.tables import Table, parse_table
from gcsearch.imaging.text import as_path, label_name, located, name, number, read_text
from gcsearch.records.labels import Box, Label, Region
from gcsearch.records.names import absolute

_SIDES = ("x", "y", "width", "height")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = {
    "path": ("path", "imagepath", "filepath", "filename", "file", "image"),
    "key": ("key",),
    "label": ("label", "labels", "class"),
    "box": ("box", "bbox"),
    "x": ("x", "left"),
    "y": ("y", "top"),
    "width": ("width", "w"),
    "height": ("height", "h"),
} | {corner: (corner,) for corner in _CORNERS}

# What databases, R and spreadsheets write for an empty cell.
_NOTHING = frozenset({"NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "-"})
_ROUNDED_KEY = re.compile(r"\d[.,]\d+E\+\d+")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d?([.,])\d{3}")
_LAST_MARK = re.compile(r".*\d([.,])\d+")


@dataclass(frozen=True)
class ManifestRow:
    """One image: its key if given, its absolute path, and the labels from all its rows."""

    key: str | None
    path: Path
    labels: tuple[Label, ...]


def read_manifest(path: Path, label: str | None = None) -> list[ManifestRow]:
    """Read CSV or JSON Lines. Paths count from the manifest's folder; ``label`` fills empty labels.

    Boxes are as written: pass the labels through `regions.clipped` once the image's size is known.

    Raises
    ------
    InputError
        Naming the file, the line and the value.
    """
    with located(path):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError('this is a workbook; save its sheet as "CSV UTF-8"')
        table = parse_table(read_text(path), _COLUMNS)
        decimal_mark = _decimal_mark(table)
        _restore_whole_keys(table)
        labels: dict[tuple[str | None, Path], list[Label]] = {}
        owners: dict[str, Path] = {}
        for line, cells in table.rows:
            with located(f"line {line}"):
                key, image = _key(cells), _path(cells, path.parent)
                used = key or key_for(str(image))
                if (owner := owners.setdefault(used, image)) != image:
                    raise InputError(
                        f"the key {used!r} is already that of {owner}; give each image its own"
                    )
                labels.setdefault((key, image), []).extend(_labels(cells, label, decimal_mark))
        if not labels:
            raise InputError("no images are listed under the header")
    return [ManifestRow(key, image, distinct(found)) for (key, image), found in labels.items()]


def _given(cells: dict[str, Any], column: str) -> Any:
    value = cells.get(column)
    return None if isinstance(value, str | float) and str(value) in _NOTHING else value


def _restore_whole_keys(table: Table) -> None:
    """Given one empty cell, pandas writes a whole column of ids as 1001.0, 1002.0, ..."""
    keyed = [row.cells for row in table.rows if "key" in row.cells]
    if all(re.fullmatch(r"\d+[.,]0", str(cells["key"])) for cells in keyed):
        for cells in keyed:
            cells["key"] = str(cells["key"])[:-2]


def _key(cells: dict[str, Any]) -> str | None:
    if "key" not in cells:
        return None
    key = name(cells["key"])
    if _ROUNDED_KEY.fullmatch(key):
        raise InputError(
            f"the key {key!r} is a long number that a spreadsheet has rounded; "
            "format the column as text and enter the keys again"
        )
    return key


def _path(cells: dict[str, Any], folder: Path) -> Path:
    if _given(cells, "path") is None:
        raise InputError(f"the path is missing from the row {list(cells.values())!r:.100}")
    # Windows copies a path with quotes around it.
    stated = as_path(name(cells["path"]).strip('"'))
    if re.match(r"\w{2,}://", stated):
        raise InputError(f"{stated!r} is a URL; download the image and give its path")
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", stated):
        raise InputError(f"{stated} is a path on Windows; give it from the manifest's folder")
    if "\\" in stated and not os.path.lexists(folder / stated):
        stated = stated.replace("\\", "/")
    return Path(absolute(stated if stated.startswith("~/") else folder / stated))


def _labels(cells: dict[str, Any], default: str | None, decimal_mark: str | None) -> list[Label]:
    given = _given(cells, "label")
    if given is None:
        given = default
    names = [] if given is None else given if isinstance(given, list) else [given]
    box = _box(cells, decimal_mark)
    if box and len(names) != 1:
        raise InputError(f"the box {list(box)} needs one label, but has {len(names)}")
    return [Label(label_name(value), box and Region(box)) for value in names]


def _box(cells: dict[str, Any], decimal_mark: str | None) -> Box | None:
    columns, values = _box_values(cells)
    if not values:
        return None
    if len(values) != 4 or None in values:
        raise InputError(
            f"the box {cells.get('box', values)!r:.60} is not four numbers: {', '.join(columns)}"
        )
    numbers = [_coordinate(value, decimal_mark) for value in values]
    box = box_around(polygon_from(numbers)) if columns == _CORNERS else Box(*numbers)
    if min(box.width, box.height) <= 0:
        raise InputError(f"the box {values} has no area; give x, y, width and height")
    if max(numbers) <= 1:
        raise InputError(f"the box {values} is in shares of the image's size; give it in pixels")
    return box


def _box_values(cells: dict[str, Any]) -> tuple[tuple[str, ...], list[Any]]:
    """What a row's box is made of, and its values as written."""
    box = _given(cells, "box")
    if isinstance(box, dict):
        return _SIDES, [box.get(side, box.get(side[0])) for side in _SIDES]
    if isinstance(box, str):
        text = box.strip("[](){} ")
        # Commas separate the numbers only where nothing else does.
        values = [value.rstrip(",") for value in re.findall(r"[^\s;|]+", text)]
        return _SIDES, values if len(values) == 4 or not text else re.split(r"\s*,\s*", text)
    if box is not None:
        return _SIDES, box if isinstance(box, list) else [box]
    for columns in (_CORNERS, _SIDES):
        values = [_given(cells, column) for column in columns]
        if values[:2] != [None, None]:  # A width and height alone are the image's.
            return columns, values
    return _SIDES, []


def _decimal_mark(table: Table) -> str | None:
    """The mark that the table's unmistakable numbers use, if they agree."""
    values = [
        value for row in table.rows for value in _box_values(row.cells)[1] if isinstance(value, str)
    ]
    marks = {
        match[1]
        for value in values
        if not _THOUSANDS_OR_DECIMALS.fullmatch(value)
        if (match := _LAST_MARK.fullmatch(value))
    }
    # Where a point groups thousands, spreadsheets separate cells with semicolons.
    if not marks and table.separator != ";" and not any("," in value for value in values):
        return "."
    return marks.pop() if len(marks) == 1 else None


def _coordinate(value: object, decimal_mark: str | None) -> float:
    if not isinstance(value, str):
        return number(value)
    text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})|\s*px$", "", value).replace("\u2212", "-")
    if match := _THOUSANDS_OR_DECIMALS.fullmatch(text):
        if decimal_mark is None:
            raise InputError(
                f"{value!r} may have decimals or a thousands separator; write it as "
                f"{text.replace(match[1], '')} or {text}0"
            )
        if match[1] != decimal_mark:
            text = text.replace(match[1], "")
    elif "." in text and "," in text:
        text = text.replace(min(".,", key=text.index), "")
    return number(text)
