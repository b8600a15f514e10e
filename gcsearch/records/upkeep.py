"""What looking after a collection reports."""

from dataclasses import dataclass

from gcsearch.records.attachments import Attachment, Backlog
from gcsearch.records.network import NetworkSettings
from gcsearch.records.results import Failure


@dataclass(frozen=True)
class Sizes:
    """Bytes of one collection's data, and of the files that all collections share."""

    postings: int
    pictures: int
    scores: int
    on_disk: int


@dataclass(frozen=True)
class Status:
    """What a collection holds. ``features`` is None if it does not exist.

    ``removed`` counts the images whose postings wait for a compaction, ``labels`` the images that
    have each, and ``collections`` names all that the database has.
    """

    collection: str
    features: str | None
    network: NetworkSettings | None
    images: int
    removed: int
    segments: int
    models: int
    sizes: Sizes
    labels: dict[str, int]
    failures: list[Failure]
    collections: list[str]
    attachment: Attachment | None
    backlog: Backlog | None


@dataclass(frozen=True)
class Compaction:
    """Segments and bytes on disk, before and after. ``busy`` tables were left at their size."""

    segments_before: int
    segments_after: int
    bytes_before: int
    bytes_after: int
    busy: list[str]


@dataclass(frozen=True, order=True)
class Damage:
    """What is wrong with the stored data of one image."""

    key: str
    cause: str


@dataclass(frozen=True)
class Checkup:
    """How many images were checked, the damage that is left, and the damage that was repaired."""

    images: int
    damage: list[Damage]
    repaired: list[Damage]
