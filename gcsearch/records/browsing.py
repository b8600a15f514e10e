"""What it takes to show a collection."""

from dataclasses import dataclass

from gcsearch.records.labels import Label


@dataclass(frozen=True)
class StoredImage:
    """An image with its labels. ``id`` never changes; ``revision`` does with the content or key."""

    id: int
    key: str
    revision: int
    width: int
    height: int
    labels: list[Label]


@dataclass(frozen=True)
class Preview:
    """An upright, reduced JPEG without metadata, and the size of its upright original."""

    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Tally:
    """How many images are labelled as holding an object, and as not holding it."""

    name: str
    present: int
    absent: int
