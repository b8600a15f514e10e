"""Taking values out of JSON whose shape is not yet known to be right."""

from typing import Any

from gcsearch.errors import InputError
from gcsearch.imaging.text import number


def field(entry: object, key: str) -> Any:
    """A value that must be there."""
    if not isinstance(entry, dict) or entry.get(key) is None:
        raise InputError(f"{key!r} is missing")
    return entry[key]


def items(value: object) -> list[Any]:
    """A value that must be a list."""
    if not isinstance(value, list):
        raise InputError(f"{value!r:.60} is not a list")
    return value


def numbers(value: object, count: int | None = None) -> list[float]:
    """A value that must be a list of numbers, of any length or of ``count``."""
    values = [number(item) for item in items(value)]
    if count not in (None, len(values)):
        raise InputError(f"{value!r:.60} is not {count} numbers")
    return values
