"""Work off a batch of an attached table's queue.

A worker notes every entry for its keys, and only then reads their rows. It stores the outcome in
the transaction that deletes those entries, and only for keys that still have one of them. So a
later change keeps an entry of its own, which hides the image, and a slow worker never undoes a
quicker one. Leases only save work.
"""

import threading
import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from gcsearch.errors import InputError
from gcsearch.parallel import batched
from gcsearch.records.attachments import WorkReport
from gcsearch.records.names import MAX_KEY_BYTES, check_name
from gcsearch.records.results import Failure
from gcsearch.workflows import leases
from gcsearch.workflows.arrivals import Offer, arrivals
from gcsearch.workflows.collections import Store
from gcsearch.workflows.loading import Fetch, Loaded, Setback, fetch_all
from gcsearch.workflows.merging import merge_small_segments
from gcsearch.workflows.scoring import catch_up
from gcsearch.workflows.settling import Reading, settle

# By the number of workers that died holding an entry. One that kills them ends up alone, and fails.
_BATCH_SIZES = (256, 256, 16, 1, 1)
_BATCH_SECONDS = 20
_ROWS_AT_ONCE = 8


def follow(store: Store, fetch: Fetch, stop: threading.Event) -> WorkReport | None:
    """Bring the images of some queued rows up to date. None if no entry is due."""
    entries = _claim(store)
    if not entries:
        return None
    leased = [entry.id for entry in entries if entry.leased]
    with leases.Lease(store.connector, "queue", store.id, leased).held():
        readings = _read(store, entries, fetch, stop)
        report = settle(store, [entry.id for entry in entries if entry.key in readings], readings)
    if report.indexed:
        merge_small_segments(store)
        catch_up(store)
    return report


def _claim(store: Store) -> list[Any]:
    with store.connector.transaction() as tx:
        tx.run("queue.spread", collection=store.id)
    with store.connector.transaction() as tx:
        keys: dict[str, None] = {}
        room = _BATCH_SIZES[0]
        for key, claims in tx.rows("queue.due", collection=store.id, limit=room):
            room = min(room, _BATCH_SIZES[min(claims, len(_BATCH_SIZES) - 1)])
            if len(keys) >= room:
                break
            keys[key] = None
        return tx.rows("queue.claim", collection=store.id, keys=list(keys), lease=leases.LENGTH)


def _read(
    store: Store, entries: list[Any], fetch: Fetch, stop: threading.Event
) -> dict[str, Reading]:
    """What the rows hold now, for as many of the keys as there is time for."""
    readings: dict[str, Reading] = {}
    for key, entry in {entry.key: entry for entry in entries}.items():  # the latest of each
        if entry.change == "oversized":
            cause = f"the key is longer than {MAX_KEY_BYTES:,} bytes"
            readings[key] = Reading(setback=Setback(cause))
        elif entry.claims >= len(_BATCH_SIZES):
            cause = "every worker that took it up has crashed or been killed"
            readings[key] = Reading(setback=Setback(cause))
    unread = list(dict.fromkeys(entry.key for entry in entries if entry.key not in readings))

    def offers() -> Iterator[Offer]:
        deadline = time.monotonic() + _BATCH_SECONDS
        for keys in batched(unread, _ROWS_AT_ONCE):
            if stop.is_set() or time.monotonic() > deadline:
                return
            readings.update((key, Reading()) for key in keys)
            for row, image in _images_of(store, keys, fetch):
                reading = readings[row.key]
                if isinstance(image, Setback):
                    reading.setback = image
                else:
                    reading.path = image.path
                    reading.labels, reading.remark = _usable_labels(row.labels)
                    yield Offer(row.key, image.content, from_table=True)

    for item in arrivals(store, offers()):
        if isinstance(item, Failure):
            readings[item.key].setback = Setback(item.cause)
        else:
            readings[item[0].key].image = item
    return readings


def _images_of(
    store: Store, keys: list[str], fetch: Fetch
) -> Iterator[tuple[Any, Loaded | Setback]]:
    with store.connector.transaction() as tx:
        found = tx.rows("queue.read_rows", collection=store.id, keys=keys)
    elsewhere = []
    for key, (row, *namesakes) in groupby(found, lambda row: row.key):
        if not row.content and not row.reference:
            continue  # Many frameworks write an empty value where there is no image.
        if namesakes:
            yield row, Setback("several rows have this key")
        elif not key.strip():
            yield row, Setback("the key is empty")
        elif row.content:
            yield row, Loaded(row.content)
        else:
            elsewhere.append(row)
    yield from zip(elsewhere, fetch_all(fetch, [row.reference for row in elsewhere]), strict=True)


def _usable_labels(values: list[str | None]) -> tuple[list[str], str | None]:
    """The label column's names, and why any was left out."""
    names, remark = [], None
    for value in values:
        try:
            if value and value.strip():
                names.append(check_name("label", value))
        except InputError as error:
            remark = f"indexed without a label. {error}"
    return list(dict.fromkeys(names)), remark
