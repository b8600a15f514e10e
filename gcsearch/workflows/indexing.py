"""Write images into a collection, a segment per transaction."""

import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from gcsearch.boosting.fingerprints import fingerprints
from gcsearch.boosting.postings import merge, pack
from gcsearch.db import labels, segments
from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.db.transaction import Transaction
from gcsearch.imaging.folders import Found
from gcsearch.records.descriptors import Constellation, Segment
from gcsearch.records.patches import Patches
from gcsearch.records.results import AddReport, Failure, Progress
from gcsearch.workflows.arrivals import Arrival, Described, Offer, arrivals
from gcsearch.workflows.collections import Store
from gcsearch.workflows.merging import merge_small_segments
from gcsearch.workflows.patching import describe_pictures, store_patches
from gcsearch.workflows.scoring import catch_up, hold_models, score_segment

_PACK_IMAGES = 256  # Levels take several times the memory of their bits, so pack them early.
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
        self._unpacked: dict[str, Constellation] = {}
        self._patches: dict[str, Patches] = {}
        self._packed: list[tuple[list[str], Segment]] = []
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
        image, constellation = item
        if constellation is None:
            self._known[image.key] = image
        else:
            self._new[image.key], self._unpacked[image.key] = image, constellation
            if constellation.patches:
                self._patches[image.key] = constellation.patches
        if len(self._unpacked) == _PACK_IMAGES:
            self._pack()

    def commit(self, report: AddReport) -> None:
        """Store the batch and count it. Only an interrupted commit is tried again."""
        if self._attempted:
            return
        self._attempted = True
        try:
            self._pack()
            fresh = self._write_new() if self._new else {}
            self._write_rest()
        except KeyboardInterrupt:
            self._attempted = False
            raise
        updated = sum(self._new[key].replaces for key in fresh)
        report.added += len(fresh) - updated
        report.updated += updated
        report.unchanged += len(self._known) + len(self._new) - len(fresh)
        report.failures += self._failures

    def _pack(self) -> None:
        if keys := list(self._unpacked):
            sizes = [(self._new[key].width, self._new[key].height) for key in keys]
            segment = pack(list(self._unpacked.values()), sizes, self._store.features.levels)
            self._packed, self._unpacked = [*self._packed, (keys, segment)], {}

    def _write_new(self) -> dict[str, int]:
        """Returns the revision of each image that no other writer has stored in the meantime."""
        with self._store.connector.transaction() as tx:
            tx.run("collections.hold", collection=self._store.id)
            rows = self._write_images(tx, "images.upsert", self._new)
            fresh = {row.key: row.revision for row in rows if row.fresh}
            if fresh:
                self._write_pictures(tx, {row.key: row.id for row in rows if row.fresh})
                self._write_postings(tx, fresh)
        return fresh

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

    def _write_pictures(self, tx: Transaction, ids: dict[str, int]) -> None:
        rows = (
            (ids[key], jpeg, hashlib.sha256(jpeg).digest(), fingerprint)
            for keys, segment in self._packed
            for key, fingerprint in zip(keys, fingerprints(segment).tolist(), strict=True)
            if key in ids and (jpeg := self._new[key].jpeg)
        )
        tx.run("images.drop_pictures", ids=list(ids.values()))
        tx.copy("images.copy_pictures", ["int8", "bytea", "bytea", "int8"], rows)
        jpegs = {image: jpeg for key, image in ids.items() if (jpeg := self._new[key].jpeg)}
        if patches := {image: self._patches[key] for key, image in ids.items() if self._patches}:
            store_patches(tx, self._store, patches)
        else:
            describe_pictures(tx, self._store, jpegs)

    def _write_postings(self, tx: Transaction, fresh: dict[str, int]) -> None:
        segment = merge(
            [segment for _, segment in self._packed],
            [np.array([key in fresh for key in keys]) for keys, _ in self._packed],
        )
        revisions = [fresh[key] for keys, _ in self._packed for key in keys if key in fresh]
        stored = segments.write(tx, self._store.id, revisions, segment)
        score_segment(tx, stored, hold_models(tx, self._store))


def record_failures(tx: Transaction, store: Store, failures: list[Failure]) -> None:
    """Remember why images were skipped, for ``status``."""
    if failures:
        tx.run(
            "images.record_failures",
            collection=store.id,
            keys=[failure.key for failure in failures],
            causes=[failure.cause for failure in failures],
        )
