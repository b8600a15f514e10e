"""Write images into a collection, a segment per transaction."""

import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from gcsearch.boosting.fingerprints import fingerprints
from gcsearch.boosting.postings import Squeezed, gather
from gcsearch.db import labels, segments
from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.db.transaction import Transaction
from gcsearch.imaging.folders import Found
from gcsearch.records.descriptors import Segment
from gcsearch.records.results import AddReport, Failure, Progress
from gcsearch.workflows.arrivals import Arrival, Described, Offer, arrivals
from gcsearch.workflows.collections import Store
from gcsearch.workflows.merging import merge_small_segments
from gcsearch.workflows.patching import describe_pictures, store_patches
from gcsearch.workflows.scoring import catch_up, hold_models, score_segment

_COMMIT_SECONDS = 30  # The most work that a crash can undo.


def index(store: Store, offers: Iterable[Offer | Failure], progress: Progress) -> AddReport:
    """Add images. Whatever stops this, the ones described so far are kept."""
    executor, total = store.connector.executor, None
    if isinstance(offers, Collection):
        total = len(offers)
        sources = (offer.source for offer in offers if isinstance(offer, Offer))
        if file := next((source for source in sources if isinstance(source, Found)), None):
            executor.check_reach(file.path)
    report, done = AddReport(), 0
    with closing(executor.run(partial(_write, store), offers, SEGMENT_IMAGES)) as steps:
        for written in steps:
            if written:
                report += written
            else:
                done += 1
                progress("Indexing", done, total)
    if report.added or report.updated:
        merge_small_segments(store)
    catch_up(store)
    return report


def _write(store: Store, offers: Iterable[Offer | Failure]) -> Iterator[AddReport | None]:
    """Yield None as each offer is described, and the report when all are stored."""
    report, batch = AddReport(), Batch(store)
    try:
        for item in arrivals(store, offers):
            if not batch.has_room_for(item):
                batch.commit(report)
                batch = Batch(store)
            batch.add(item)
            yield None
    finally:
        batch.commit(report)
    yield report


class Batch:
    """The images that are stored together."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._deadline = time.monotonic() + _COMMIT_SECONDS
        self._new: dict[str, Arrival] = {}
        self._known: dict[str, Arrival] = {}
        self._failures: list[Failure] = []
        self._postings: dict[str, Squeezed] = {}
        self._attempted = False

    def has_room_for(self, item: Described | Failure) -> bool:
        key = item.key if isinstance(item, Failure) else item[0].key
        return (
            key not in self._new
            and key not in self._known
            and max(len(self._new), len(self._known)) < SEGMENT_IMAGES
            and time.monotonic() < self._deadline
        )

    def add(self, item: Described | Failure) -> None:
        if isinstance(item, Failure):
            self._failures.append(item)
            return
        image, postings = item
        if postings is None:
            self._known[image.key] = image
        else:
            self._new[image.key], self._postings[image.key] = image, postings

    def commit(self, report: AddReport) -> None:
        """Store the batch and count it. Only an interrupted commit is tried again."""
        if self._attempted:
            return
        self._attempted = True
        try:
            fresh = self._write_new() if self._new else []
            self._write_rest()
        except KeyboardInterrupt:
            self._attempted = False
            raise
        updated = sum(self._new[key].replaces for key in fresh)
        report.added += len(fresh) - updated
        report.updated += updated
        report.unchanged += len(self._known) + len(self._new) - len(fresh)
        report.failures += self._failures

    def _write_new(self) -> list[str]:
        """Returns the keys that no other writer has stored in the meantime."""
        with self._store.connector.transaction() as tx:
            tx.run("collections.hold", collection=self._store.id)
            rows = self._write_images(tx, "images.upsert", self._new)
            fresh = {row.key: row for row in rows if row.fresh}
            if keys := [key for key in self._new if key in fresh]:
                segment = gather(
                    [self._postings[key] for key in keys],
                    [(self._new[key].width, self._new[key].height) for key in keys],
                    self._store.features.levels,
                )
                self._write_pictures(tx, {fresh[key].id: self._new[key] for key in keys}, segment)
                revisions = [fresh[key].revision for key in keys]
                stored = segments.write(tx, self._store.id, revisions, segment)
                score_segment(tx, stored, hold_models(tx, self._store))
        return keys

    def _write_rest(self) -> None:
        if self._known or self._failures:
            with self._store.connector.transaction() as tx:
                self._write_images(tx, "images.touch", self._known)
                record_failures(tx, self._store, self._failures)

    def _write_images(self, tx: Transaction, query: str, by_key: dict[str, Arrival]) -> list[Any]:
        images = by_key.values()
        rows = tx.rows(
            query,
            collection=self._store.id,
            keys=list(by_key),
            digests=[image.digest for image in images],
            widths=[image.width for image in images],
            heights=[image.height for image in images],
            blanks=[image.blank for image in images],
            paths=[image.file and os.fsencode(image.file.path) for image in images],
            sizes=[image.file and image.file.size for image in images],
            mtimes=[image.file and image.file.mtime_ns for image in images],
        )
        written = {row.id: by_key[row.key] for row in rows}
        labels.write(tx, ((at, i.width, i.height, i.labels) for at, i in written.items()))
        tx.run("images.clear_failures", collection=self._store.id, keys=list(by_key))
        return rows

    def _write_pictures(self, tx: Transaction, by_id: dict[int, Arrival], segment: Segment) -> None:
        jpegs = {at: image.jpeg for at, image in by_id.items() if image.jpeg}
        rows = (
            (at, jpeg, hashlib.sha256(jpeg).digest(), fingerprint)
            for (at, jpeg), fingerprint in zip(
                jpegs.items(), fingerprints(segment).tolist(), strict=True
            )
        )
        tx.run("images.drop_pictures", ids=list(by_id))
        tx.copy("images.copy_pictures", ["int8", "bytea", "bytea", "int8"], rows)
        if patches := {at: image.patches for at, image in by_id.items() if image.patches}:
            store_patches(tx, self._store, patches)
        else:
            describe_pictures(tx, self._store, jpegs)


def record_failures(tx: Transaction, store: Store, failures: list[Failure]) -> None:
    """Remember why images were skipped, for ``status``."""
    if failures:
        tx.run(
            "images.record_failures",
            collection=store.id,
            keys=[failure.key for failure in failures],
            causes=[failure.cause for failure in failures],
        )
