"""Reading users' text files, with errors that say where."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from gcsearch.errors import InputError
from gcsearch.imaging.decode import read_file

_NOT_PRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file, line or entry before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def read_text(path: Path) -> str:
    """A file in UTF-8, or as its byte-order mark says."""
    try:
        text: str = webencodings.decode(read_file(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: the byte {error.object[error.start]:#x} is not UTF-8; "
            'save the file as UTF-8 text ("CSV UTF-8" in Excel)'
        ) from error
    return text


def number(value: object) -> float:
    """A finite number, given as one or as text with a decimal point or comma."""
    if type(value) is float and math.isfinite(value):
        return value
    try:
        result = float(unicodedata.normalize("NFKC", str(value)).replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        raise InputError(f"{value!r:.60} is not a number")
    return result


def name(value: object) -> str:
    """An id or file name, given as text or as a number, without space around it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip() if type(value) in (str, int, float) else ""
    if not text:
        raise InputError(f"{value!r:.60} is not a name")
    if character := _NOT_PRINTABLE.search(text):
        raise InputError(f"{value!r:.60} holds the unprintable {character[0]!r}; remove it")
    return text


def label_name(value: object) -> str:
    """A label, spelt one way whichever spaces and form of accents it was typed with."""
    if isinstance(value, str):
        value = unicodedata.normalize("NFC", " ".join(value.split()))
    return name(value)


def as_path(text: str) -> str:
    """A path from a text file as the file system has it, even under a locale that is not UTF-8."""
    return os.fsdecode(text.encode(errors="surrogateescape"))
