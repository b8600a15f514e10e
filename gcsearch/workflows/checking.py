"""Verify what is stored about each image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from gcsearch.boosting.fingerprints import fingerprints
from gcsearch.boosting.postings import every_stump
from gcsearch.boosting.scan import votes
from gcsearch.db import models, segments
from gcsearch.db.segments import SegmentDamagedError, SegmentGoneError, StoredSegment
from gcsearch.db.transaction import Transaction
from gcsearch.errors import ServerError
from gcsearch.records.results import Progress
from gcsearch.records.upkeep import Damage
from gcsearch.workflows.collections import Store


class Part(Enum):
    PICTURE = auto()
    POSTINGS = auto()
    SCORES = auto()


@dataclass(frozen=True)
class Fault:
    """The part of an image that is damaged."""

    part: Part
    revision: int
    damage: Damage


@dataclass
class Diagnosis:
    """``broken`` segments cannot be read at all, and stop every scan."""

    images: int
    faults: list[Fault] = field(default_factory=list)
    broken: list[int] = field(default_factory=list)

    def note(self, part: Part, image: Any, cause: str) -> None:
        self.faults.append(Fault(part, image.revision, Damage(image.key, cause)))

    def revisions(self, part: Part) -> list[int]:
        return sorted({fault.revision for fault in self.faults if fault.part is part})

    def damage(self) -> list[Damage]:
        return sorted({fault.damage for fault in self.faults})


def diagnose(store: Store, progress: Progress) -> Diagnosis:
    """Read every picture, posting and score. Takes no lock, and writers may go on meanwhile."""
    with store.connector.transaction() as tx:
        if tx.value("check.sees_only_some", collection=store.id):
            raise ServerError(
                "Row-level security hides images from this role, so it cannot check them all: "
                "connect as the owner of gcsearch's tables."
            )
        counts = tx.row("upkeep.counts", collection=store.id)
        found = Diagnosis(counts.images)
        for image in tx.rows("check.misplaced", collection=store.id):
            found.note(Part.POSTINGS, image, f"it is in {image.slots} segments instead of one")
    for done, header in enumerate(_each_segment(store), 1):
        with store.connector.transaction() as tx:
            _check_segment(tx, store, header, found)
        progress("Checking", done, max(done, counts.segments))
    return found


def _each_segment(store: Store) -> Iterator[Any]:
    """In the order of their ids, so that one which a merge makes meanwhile is still to come."""
    after = 0
    while True:
        with store.connector.transaction() as tx:
            header = tx.row("check.next_segment", collection=store.id, after=after)
        if header is None:
            return
        yield header
        after = header.id


def _check_segment(tx: Transaction, store: Store, header: Any, found: Diagnosis) -> None:
    members = tx.rows("check.members", revisions=header.revisions)
    for image in members:
        if not image.pictured:
            found.note(Part.PICTURE, image, "its stored picture is damaged: add it again")
    stumps = every_stump(store.features.dims, store.features.levels)
    try:
        segment = segments.read(tx, header.id, stumps)
    except SegmentGoneError:
        return
    except SegmentDamagedError:
        found.broken.append(header.id)
        for image in members:
            found.note(Part.POSTINGS, image, "its segment is incomplete")
        return
    actual = dict(zip(header.revisions, fingerprints(segment.postings).tolist(), strict=True))
    altered = {i.revision: i for i in members if i.fingerprint not in (None, actual[i.revision])}
    for image in altered.values():
        found.note(Part.POSTINGS, image, "its postings are not those of its picture")
    for model, image in _misscored(tx, store, segment):
        if image.revision not in altered:
            found.note(Part.SCORES, image, f"its score for {model!r} is missing or wrong")


def _misscored(tx: Transaction, store: Store, segment: StoredSegment) -> Iterator[tuple[str, Any]]:
    for model in tx.rows("check.current_models", collection=store.id):
        for image in tx.rows(
            "check.misscored",
            model=model.id,
            segment=segment.roster.segment,
            revisions=list(segment.roster.revisions),
            votes=votes(segment.postings, models.from_row(model)).tolist(),
        ):
            yield model.name, image
