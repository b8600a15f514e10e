"""Fetch the images that an attached table's values stand for."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gcsearch.errors import InputError, UnreadableImageError
from gcsearch.imaging.decode import read_file
from gcsearch.records.attachments import Loader

TIMEOUT_SECONDS = 60

_SECRETS = re.compile(r"(?<=://)[^/\s]+@|(?<=\S)\?[^\s'\"]+")  # A URL's login, and its query.
_SEARCH_ONLY = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY


@dataclass(frozen=True)
class Loaded:
    """An image's bytes and, if they come from a file, its path."""

    content: bytes
    path: str | None = None


@dataclass(frozen=True)
class Setback:
    """Why a row has no image, and whether trying later may help."""

    cause: str
    passing: bool = False


Fetch = Callable[[str], Loaded | Setback]


def fetch_all(fetch: Fetch, references: Sequence[str]) -> list[Loaded | Setback]:
    """Fetch side by side. One that hangs is left behind, and keeps no process from exiting."""

    def run(reference: str, result: Future[Loaded | Setback]) -> None:
        try:
            result.set_result(fetch(reference))
        except BaseException as error:
            result.set_result(Setback(summary_of(error), not isinstance(error, InputError)))

    def outcome(result: Future[Loaded | Setback]) -> Loaded | Setback:
        try:
            return result.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            return Setback(f"no answer within {TIMEOUT_SECONDS} seconds", passing=True)

    deadline = time.monotonic() + TIMEOUT_SECONDS
    results: list[Future[Loaded | Setback]] = [Future() for _ in references]
    for pair in zip(references, results, strict=True):
        threading.Thread(target=run, args=pair, name="gcsearch loader", daemon=True).start()
    return [outcome(result) for result in results]


def through_loader(loader: Loader, reference: str) -> Loaded | Setback:
    content = loader(reference)
    if isinstance(content, bytes | bytearray | memoryview):
        return Loaded(bytes(content))
    return Setback(f"the loader returned {type(content).__name__}, not bytes")


def from_folders(folders: Sequence[str], reference: str) -> Loaded | Setback:
    """The file at a path, absolute or relative to a folder, if it really lies below one of them."""
    roots = [Path(os.path.realpath(folder)) for folder in folders]
    setback = Setback("the path leads outside the attached folders")
    for folder in folders:
        path = Path(folder, reference)
        real = Path(os.path.realpath(path))
        root = next((root for root in roots if real.is_relative_to(root)), None)
        if root is None:
            continue
        try:
            content = read_file(real, partial(_open_below, root))
        except UnreadableImageError as error:
            # Applications often commit the row a moment before the file is in place.
            setback = Setback(str(error), passing=isinstance(error.__cause__, OSError))
        else:
            return Loaded(content, str(real if ".." in path.parts else path))
    return setback


def summary_of(error: BaseException) -> str:
    """An error as text that may be stored for any reader to see."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return re.sub("[\0\ud800-\udfff]", "?", _SECRETS.sub("", text[:5000]))[:500]


def _open_below(root: Path, path: str, flags: int) -> int:
    """Follow no link on the way down, so that one put there after the check leads nowhere."""
    *folders, name = Path(path).relative_to(root).parts or (".",)
    with ExitStack() as stack:
        at = os.open(root, _SEARCH_ONLY)
        stack.callback(os.close, at)
        for folder in folders:
            at = os.open(folder, _SEARCH_ONLY | os.O_NOFOLLOW, dir_fd=at)
            stack.callback(os.close, at)
        return os.open(name, flags | os.O_NOFOLLOW, dir_fd=at)
