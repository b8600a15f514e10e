"""The lists that name the numbered classes of YOLO files and indexed masks."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from gcsearch.errors import InputError
from gcsearch.imaging.text import label_name, located, read_text

_LIST_NAME = re.compile(
    r"[^.].*\.(names|ya?ml)|_darknet\.labels|(classes|class_names|labels|labelmap)\.txt",
    re.IGNORECASE,
)
_WITH_COLOUR = re.compile(r"(.+?):(\d+),(\d+),(\d+):.*")
_BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed|void|none|other)_*", re.IGNORECASE)
_LEVELS_UP = 2  # From labels/train/ to data.yaml.


@dataclass(frozen=True)
class Classes:
    """Names by number and, from a CVAT label map, numbers by 0xRRGGBB colour."""

    source: Path
    names: dict[int, str]
    colours: dict[int, int] = field(default_factory=dict)
    has_keypoints: bool = False

    @property
    def starts_with_background(self) -> bool:
        """As a list for masks does, whose value 0 is no object; a list for YOLO does not."""
        return _BACKGROUND.fullmatch(self.names.get(0, "")) is not None

    def name_of(self, index: int) -> str:
        if index not in self.names:
            raise InputError(
                f"class {index} is not among the {len(self.names)} in {self.source}, "
                "which count from 0"
            )
        return self.names[index]


def is_class_list(path: Path) -> bool:
    """Whether a file is called what such lists are called."""
    return _LIST_NAME.fullmatch(path.name) is not None


def find_classes(folder: Path) -> Classes | None:
    """The nearest list, in a folder or just above it."""
    for place in [folder, *folder.parents][: _LEVELS_UP + 1]:
        paths = sorted(path for path in place.glob("*") if is_class_list(path) and path.is_file())
        lists = [classes for classes in map(read_classes, paths) if classes]
        for other in lists[1:]:
            if other.names != lists[0].names:
                raise InputError(
                    f"{lists[0].source} and {other.source} list different classes. "
                    "Give the right one as the annotations, or remove the other."
                )
        if lists:
            return lists[0]
    return None


def read_classes(path: Path) -> Classes | None:
    """The classes in a file, if it lists any."""
    with located(path):
        text = read_text(path)
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        return _from_yaml(text, path) if is_yaml else _from_lines(text, path)


def _from_yaml(text: str, source: Path) -> Classes | None:
    if not re.search(r"\bnames\b", text):
        return None  # Some other program's settings, which need not even parse.
    try:
        # BaseLoader keeps every value as text, so that classes called "no" or "007" stay so.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML ({' '.join(str(error).split())})") from error
    listed = document.get("names") if isinstance(document, dict) else None
    if isinstance(listed, list):
        names = {index: label_name(value) for index, value in enumerate(listed)}
    elif isinstance(listed, dict) and all(key.isdecimal() for key in listed):
        names = {int(key): label_name(value) for key, value in listed.items()}
    else:
        return None
    return Classes(source, names, has_keypoints="kpt_shape" in document)


def _from_lines(text: str, source: Path) -> Classes | None:
    lines = [line.strip() for line in text.strip().splitlines()]
    if "" in lines:
        raise InputError(
            f"the empty line after {lines[lines.index('') - 1]!r} may or may not count as a "
            "class; remove it, or give that class a name"
        )
    # labelme's lists begin with a class numbered -1.
    lines = [line for line in lines if not line.startswith("#") and line != "__ignore__"]
    names, colours = {}, {}
    for index, line in enumerate(lines):
        match = _WITH_COLOUR.fullmatch(line)
        names[index] = label_name(match[1] if match else line)
        if match:
            colours[int(match[2]) << 16 | int(match[3]) << 8 | int(match[4])] = index
    return Classes(source, names, colours) if names else None
