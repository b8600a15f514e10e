"""Finding the images under a folder, and naming them with text keys."""

# Plain strings, since a Path for each file would cost more than its stat.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH114, PTH116, PTH123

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
# Sidecars can be as many as the photos: opening each would double the time of a rescan.
_SIDECAR_SUFFIXES = frozenset({"aae", "json", "txt", "xml", "xmp"})
_SKIPPED_SUFFIXES = _LOOKALIKE_SUFFIXES | _SIDECAR_SUFFIXES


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
    if suffix in _SKIPPED_SUFFIXES or not os.path.isfile(path):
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
    real_top = Path(top).resolve()
    entered: set[Path] = set()
    # A stack rather than recursion, which deep trees would overflow.
    pending: list[os.DirEntry[str]] = []

    def enter(folder: str) -> Iterator[Problem]:
        try:
            with os.scandir(folder) as entries:
                pending.extend(sorted(entries, key=attrgetter("name"), reverse=True))
        except OSError as error:
            yield Problem(folder, cause_of(error, folder))

    yield from enter(top)
    while pending:
        entry = pending.pop()
        if entry.name.startswith("."):
            continue
        try:
            is_folder = entry.is_dir()
        except OSError:
            is_folder = False
        if not is_folder:
            # A dangling link may stand for a whole folder on a drive that is not mounted.
            if wanted(entry.path) or (entry.is_symlink() and not os.path.exists(entry.path)):
                yield _examine(entry.path, entry.stat)
        elif entry.name.lower() not in _SKIPPED_FOLDERS:
            real = Path(entry.path).resolve()
            leads_back = entry.is_symlink() and (
                real.is_relative_to(real_top) or real_top.is_relative_to(real)
            )
            if not leads_back and real not in entered:
                entered.add(real)
                yield from enter(entry.path)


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
