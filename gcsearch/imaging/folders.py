"""Finding the images under a folder, and naming them with text keys."""

# Paths are plain strings here: making a Path for each file would cost more than its stat.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH114, PTH116, PTH118, PTH123

import os
import re
import stat
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from gcsearch.imaging.formats import HEAD_BYTES, SUFFIXES, format_of

NOT_A_FILE = "not a regular file, but a pipe, socket or device"

# Previews and deleted files that operating systems and NAS boxes keep among the photos.
_SKIPPED_FOLDERS = frozenset(
    {"@eadir", "@__thumb", "@recycle", "#recycle", "#snapshot", "@recently-snapshot"}
    | {"$recycle.bin", "system volume information", "lost+found", "__macosx"}
    | {"thumbs", "thumbnails", "_thumbs", "_thumbnails"}
)
# Camera raw files start as TIFFs do and video previews as JPEGs do, so content would mislead.
_LOOKALIKE_SUFFIXES = frozenset(
    {"3fr", "arw", "cr2", "dcr", "dng", "erf", "fff", "iiq", "kdc", "mef", "mos", "nef", "nrw"}
    | {"pef", "sr2", "srf", "srw", "thm"}
)


class Found(NamedTuple):
    """A file that holds an image, or whose name says that it should."""

    path: str
    size: int
    mtime_ns: int


class Problem(NamedTuple):
    """A file or folder that cannot be read."""

    path: str
    cause: str


def is_image(path: str) -> bool:
    """Whether a file's name or, failing that, its content says that it is an image."""
    suffix = path.rpartition(".")[2].lower()
    if suffix in SUFFIXES:
        return True
    if suffix in _LOOKALIKE_SUFFIXES or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            return format_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return False


def walk(root: Path, wanted: Callable[[str], bool] = is_image) -> Iterator[Found | Problem]:
    """The images at or under ``root``, with absolute paths, depth first and by name.

    A file given as ``root`` is found whatever it is called. Links are followed, except to a
    folder that the walk reaches anyway.
    """
    top = os.path.abspath(root)
    if os.path.isdir(top):
        yield from _descend(top, wanted)
    else:
        yield _examine(top, lambda: os.stat(top))


def _descend(top: str, wanted: Callable[[str], bool]) -> Iterator[Found | Problem]:
    real_top = os.path.realpath(top)
    entered: set[str] = set()
    # Each open folder's real path and remaining entries. Deep trees would overflow recursion.
    stack: list[tuple[str, Iterator[os.DirEntry[str]]]] = []

    def enter(folder: str, real: str) -> Iterator[Problem]:
        if real in entered:
            return
        entered.add(real)
        try:
            with os.scandir(folder) as entries:
                stack.append((real, iter(sorted(entries, key=attrgetter("name")))))
        except OSError as error:
            yield Problem(folder, cause_of(error, folder))

    yield from enter(top, real_top)
    while stack:
        real, entries = stack[-1]
        entry = next(entries, None)
        if entry is None:
            stack.pop()
        elif entry.name.startswith("."):
            continue
        elif entry.is_symlink() and not os.path.exists(entry.path):
            # Whatever its name, it may stand for a folder on a drive that is not mounted.
            yield _examine(entry.path, entry.stat)
        elif not entry.is_dir():
            if wanted(entry.path):
                yield _examine(entry.path, entry.stat)
        elif _is_skipped(entry.name):
            continue
        elif not entry.is_symlink():
            yield from enter(entry.path, os.path.join(real, entry.name))
        elif not _leads_back(target := os.path.realpath(entry.path), real_top):
            yield from enter(entry.path, target)


def _is_skipped(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name.lower() in _SKIPPED_FOLDERS


def _leads_back(target: str, top: str) -> bool:
    """Whether a link leads above the top, or to a folder that is walked under its own name."""
    if Path(target).is_relative_to(top):
        return not any(map(_is_skipped, Path(target).relative_to(top).parts))
    return Path(top).is_relative_to(target)


def _examine(path: str, status_of: Callable[[], os.stat_result]) -> Found | Problem:
    try:
        status = status_of()
    except OSError as error:
        return Problem(path, cause_of(error, path))
    if not stat.S_ISREG(status.st_mode):
        return Problem(path, NOT_A_FILE)
    return Found(path, status.st_size, status.st_mtime_ns)


def cause_of(error: OSError, path: str | Path) -> str:
    """Why a path cannot be read, without its name."""
    if isinstance(error, FileNotFoundError) and os.path.islink(path):
        return "a link to something that does not exist"
    return (error.strerror or str(error)).lower()


# A byte that is not UTF-8, or a backslash that would read as the escape of one or of a backslash.
_TO_ESCAPE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPED = re.compile(rb"\\x([89a-f][0-9a-f]|5c)")


def key_for(path: str) -> str:
    r"""The path as text that PostgreSQL accepts: a byte that is not UTF-8 becomes ``\xe9``."""
    if path.isascii() and "\\" not in path:
        return path
    text = os.fsencode(path).decode(errors="surrogateescape")
    return _TO_ESCAPE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def path_for(key: str) -> str:
    """The inverse of `key_for`."""
    return os.fsdecode(_ESCAPED.sub(lambda match: bytes([int(match[1], 16)]), key.encode()))
