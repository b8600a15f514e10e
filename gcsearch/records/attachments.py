"""An application's table that a collection follows, and the work that this takes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gcsearch.records.results import Failure

Loader = Callable[[str], bytes]
"""Fetches the image that a column's value stands for. Called from several threads at once.

Whatever it raises is tried again later, apart from `InputError`, which fails the image for good.
"""


@dataclass(frozen=True)
class Attachment:
    """A table, its columns as they are named now, and the folders that its paths may lead to."""

    table: str
    key: str
    image: str
    label: str | None
    folders: list[str]
    needs_loader: bool


@dataclass(frozen=True)
class Backlog:
    """How far results are from the attached table, and from the trainings queued in SQL.

    ``queued``, ``retrying`` and ``failed`` count images. ``failed_training`` has the cause by
    model, and ``problem`` says why the table is no longer followed.
    """

    caught_up: bool
    queued: int
    retrying: int
    failed: int
    training: list[str]
    failed_training: dict[str, str]
    problem: str | None


@dataclass
class WorkReport:
    """What a worker did. ``failures`` has both images and trainings."""

    indexed: int = 0
    unchanged: int = 0
    removed: int = 0
    trained: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
