"""Keys, names and paths as users give them."""

import io
import os
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from gcsearch.errors import InputError

AnyPath = str | os.PathLike[str]

# Both fit, with their neighbours, in the 2,704 bytes that PostgreSQL allows a B-tree entry.
MAX_KEY_BYTES = 2400
MAX_NAME_BYTES = 800

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def is_text(value: str) -> bool:
    """Whether PostgreSQL can hold it as text."""
    return not _NOT_TEXT.search(value)


def check_name(kind: str, name: str) -> str:
    """The name of a collection, label or model, with its accents in one form however typed."""
    return unicodedata.normalize("NFC", _indexable(kind, name, MAX_NAME_BYTES))


def check_key(key: object) -> str:
    """An application's id, such as a number or a UUID, as the text that it is stored under."""
    return _indexable("key", str(key), MAX_KEY_BYTES)


def _indexable(kind: str, text: str, limit: int) -> str:
    if not isinstance(text, str):
        raise InputError(f"A {kind} must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError(f"A {kind} cannot be empty.")
    if not is_text(text):
        raise InputError(f"The {kind} {text!r} holds a NUL or bytes that are not UTF-8.")
    if len(text.encode()) > limit:
        raise InputError(f"The {kind} {text[:40]!r}... is longer than {limit:,} bytes.")
    return text


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def absolute(path: AnyPath) -> str:
    """A path as it is stored: absolute, with ``~`` expanded and links left as they are."""
    if not is_path(path):
        raise InputError(f"A path must be text or a Path, not {type(path).__name__}.")
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r} is not a path.")
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111


def several(value: Any) -> Iterable[Any]:
    """The items of a list or the like, or else the value as the only one."""
    is_one = isinstance(value, str | bytes | bytearray | memoryview | io.IOBase)
    return value if isinstance(value, Iterable) and not is_one else [value]
