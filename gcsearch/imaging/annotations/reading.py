"""Finding the annotations in a file or folder, whatever their format."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from gcsearch.errors import InputError
from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.annotations.classes import (
    Classes,
    find_classes,
    is_class_list,
    read_classes,
)
from gcsearch.imaging.annotations.coco import is_coco, read_coco
from gcsearch.imaging.annotations.labelme import is_labelme, read_labelme
from gcsearch.imaging.annotations.masks import read_mask
from gcsearch.imaging.annotations.voc import read_voc
from gcsearch.imaging.annotations.yolo import is_yolo, read_yolo
from gcsearch.imaging.folders import Problem, is_image, walk
from gcsearch.imaging.text import located, read_text
from gcsearch.records.names import absolute

ClassFinder = Callable[[Path], Classes | None]


def read_annotations(source: Path, label: str | None = None) -> list[Annotated]:
    """Read COCO, Pascal VOC, YOLO, LabelMe or mask images, from a file or under a folder.

    A list of classes, such as ``data.yaml``, stands for its folder. ``label`` names the objects
    in masks and YOLO files that have no such list.

    Raises
    ------
    InputError
        Naming the file, the place in it and the value.
    """
    source = Path(absolute(source))
    given = None
    if source.is_file() and is_class_list(source):
        given, source = read_classes(source), source.parent

    @cache
    def classes_for(folder: Path) -> Classes | None:
        return given or find_classes(folder)

    found = _read_text_formats(source, classes_for, label)
    if not found:
        for path in _files(source, is_image):
            with located(path):
                found += read_mask(path, classes_for(path.parent), label)
    if not found:
        raise InputError(
            f"{source} holds no annotations: COCO or LabelMe (.json), Pascal VOC (.xml), "
            "YOLO (.txt) or mask images."
        )
    return found


def _read_text_formats(
    source: Path, classes_for: ClassFinder, label: str | None
) -> list[Annotated]:
    by_format: dict[str, list[Annotated]] = {}
    for path in _files(source, lambda path: path.lower().endswith((".json", ".xml", ".txt"))):
        with located(path):
            kind, found = _read_text_format(path, classes_for, label)
        if found:
            by_format.setdefault(kind, []).extend(found)
    if len(by_format) > 1:
        kinds = ", ".join(f"{kind} ({found[0].source})" for kind, found in by_format.items())
        raise InputError(
            f"{source} holds annotations in several formats: {kinds}. "
            "Give the file or folder of one."
        )
    return next(iter(by_format.values()), [])


def _files(source: Path, wanted: Callable[[str], bool]) -> list[Path]:
    paths = []
    for entry in walk(source, wanted):
        path = Path(entry.path)
        if isinstance(entry, Problem) and (wanted(entry.path) or path.is_dir() or path == source):
            raise InputError(f"{path}: {entry.cause}")
        if wanted(entry.path):
            paths.append(path)
    return paths


def _read_text_format(
    path: Path, classes_for: ClassFinder, label: str | None
) -> tuple[str, list[Annotated]]:
    """A file's format and annotations; none for the other files that data sets come with."""
    match path.suffix.lower():
        case ".xml":
            return "Pascal VOC", read_voc(path)
        case ".txt" if not is_class_list(path) and is_yolo(path):
            return "YOLO", read_yolo(path, classes_for(path.parent), label)
        case ".json":
            text = read_text(path)
            try:
                document = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise InputError(f"not valid JSON ({error})") from error
            if isinstance(document, dict) and is_coco(document):
                return "COCO", read_coco(document, path)
            if isinstance(document, dict) and is_labelme(document):
                return "LabelMe", read_labelme(document, path)
    return "", []
