"""What the Python interface returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime

from gcsearch.records.labels import Box

Progress = Callable[[str, int, int | None], None]
"""Hears what is being done, how many steps are done and, if known, how many there are."""


def no_progress(task: str, done: int, total: int | None) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Hit:
    """One image in a ranking, with the box of its best object.

    ``match`` says whether the score reaches the model's threshold.
    """

    key: str
    path: str | None
    score: float
    box: Box
    match: bool


@dataclass(frozen=True)
class Part:
    """Where one of a model's contexts matched, in pixels."""

    context: int
    x: int
    y: int


@dataclass(frozen=True)
class Location:
    """One object in an image."""

    score: float
    box: Box
    match: bool
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Failure:
    """An image or folder that was skipped, and why."""

    key: str
    cause: str


@dataclass
class AddReport:
    """How many images were new, had other content than before, were stored already, or moved."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    moved: int = 0
    failures: list[Failure] = field(default_factory=list)

    def __add__(self, other: "AddReport") -> "AddReport":
        names = [part.name for part in fields(AddReport)]
        return AddReport(*(getattr(self, name) + getattr(other, name) for name in names))


@dataclass(frozen=True)
class LabelReport:
    """How many images were labelled, and the annotations that could not be used."""

    images: int
    failures: list[Failure]


@dataclass(frozen=True)
class Removal:
    """The images that a removal took or, in a dry run, would take, and how many labels."""

    keys: list[str]
    labels: int


@dataclass
class SyncReport(AddReport):
    """``missing`` has the images whose files are gone; they are removed only if ``pruned``."""

    missing: Removal = field(default_factory=lambda: Removal([], 0))
    pruned: bool = False


@dataclass(frozen=True)
class Findings:
    """The ranking of a folder, and the files that could not be read.

    ``collection`` holds the index, and ``examples`` has the keys of the examples in it.
    """

    hits: list[Hit]
    failures: list[Failure]
    collection: str
    examples: list[str]


@dataclass(frozen=True)
class ModelSummary:
    """A trained model. ``lists`` counts the posting lists that a scan reads."""

    name: str
    examples: int
    negatives: int
    booster: str
    contexts: int
    lists: int
    threshold: float
    trained_at: datetime
