"""Store what a worker read of some rows, and take their entries off the queue."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from psycopg.types.json import Jsonb

from gcsearch.db.connection import CallersConnection
from gcsearch.db.transaction import Transaction
from gcsearch.records.attachments import WorkReport
from gcsearch.records.results import AddReport, Failure
from gcsearch.workflows.arrivals import Described
from gcsearch.workflows.collections import Store
from gcsearch.workflows.indexing import Batch, record_failures
from gcsearch.workflows.loading import Setback

_MOST_RETRIES = 12  # After 1, 2, 4... seconds: a little over an hour in all.


@dataclass
class Reading:
    """What one key's row holds. With neither an image nor a setback, it is gone or has no image."""

    image: Described | None = None
    setback: Setback | None = None
    path: str | None = None
    labels: list[str] = field(default_factory=list)
    remark: str | None = None


def settle(store: Store, entry_ids: Sequence[int], readings: dict[str, Reading]) -> WorkReport:
    """All in one transaction, and only for the keys that no other worker has settled meanwhile."""
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        if not tx.rows("queue.hold_attachment", collection=store.id):
            return WorkReport()
        entries = tx.rows("queue.hold", collection=store.id, ids=list(entry_ids))
        latest = {entry.key: entry for entry in entries}
        readings = {key: readings[key] for key in latest}
        setbacks = {key: reading.setback for key, reading in readings.items() if reading.setback}
        again = {
            key
            for key, setback in setbacks.items()
            if setback.passing and latest[key].retries < _MOST_RETRIES
        }
        ready = [entry for entry in entries if entry.key not in again]

        tx.run("queue.pass_on_labels", collection=store.id, ids=[entry.id for entry in ready])
        removed = _delete_images(tx, store, ready, readings)
        tx.run("images.clear_failures", collection=store.id, keys=list(readings))
        stored, overtaken = _store_images(tx, store, readings)
        finished = [entry.id for entry in ready if entry.key not in overtaken]
        labelled = tx.rows("queue.put_labels", collection=store.id, ids=finished)
        tx.run("queue.finish", collection=store.id, ids=finished)
        tx.run("queue.retry", collection=store.id, ids=[e.id for e in entries if e.key in again])

        failures = _failures(readings, again, [row.key for row in labelled if not row.fits])
        record_failures(tx, store, failures)
    return WorkReport(stored.added + stored.updated, stored.unchanged, removed, failures=failures)


def _delete_images(
    tx: Transaction, store: Store, entries: list[Any], readings: dict[str, Reading]
) -> int:
    """Count the images that go for good.

    One whose row merely had a second look stays if that fails: its disk may be out of reach. One
    whose key now stands for another row and picture goes, so that its labels do.
    """
    doomed: dict[str, bytes | None] = {}
    for entry in entries:
        reading = readings[entry.key]
        if reading.image is None:
            if reading.setback is None or entry.change in ("written", "removed"):
                doomed[entry.key] = None
        elif entry.change == "removed":
            doomed[entry.key] = reading.image[0].digest
    deleted = tx.column(
        "queue.delete_images", collection=store.id, keys=list(doomed), digests=[*doomed.values()]
    )
    return sum(doomed[key] is None for key in deleted)


def _store_images(
    tx: Transaction, store: Store, readings: dict[str, Reading]
) -> tuple[AddReport, set[str]]:
    """Also gives the keys whose images seemed stored already, but have gone or changed since."""
    images = {key: reading.image for key, reading in readings.items() if reading.image}
    report, batch = AddReport(), Batch(replace(store, connector=CallersConnection(tx.connection)))
    for image in images.values():
        batch.add(image)
    batch.commit(report)
    adopted = tx.column(
        "queue.adopt",
        collection=store.id,
        keys=list(images),
        digests=[arrival.digest for arrival, _ in images.values()],
        paths=[(path := readings[key].path) and os.fsencode(path) for key in images],
        labels=[Jsonb(readings[key].labels) for key in images],
    )
    return report, set(images) - set(adopted)


def _failures(
    readings: dict[str, Reading], again: Collection[str], misplaced: list[str]
) -> list[Failure]:
    causes = dict.fromkeys(misplaced, "indexed without a label, whose box lies outside the image")
    for key, reading in readings.items():
        if reading.setback:
            causes[key] = reading.setback.cause + ("; will be tried again" if key in again else "")
        elif reading.remark:
            causes[key] = reading.remark
    return [Failure(key, cause) for key, cause in causes.items()]
