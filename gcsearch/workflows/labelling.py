"""Label images that are stored already, or queued."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from psycopg.types.json import Jsonb

from gcsearch.db import labels
from gcsearch.db.transaction import Transaction
from gcsearch.errors import InputError
from gcsearch.imaging.annotations import read_annotations
from gcsearch.imaging.regions import clipped
from gcsearch.records.labels import Label
from gcsearch.records.results import Failure, LabelReport
from gcsearch.workflows.adding import annotation_labeller, pair_annotations
from gcsearch.workflows.collections import Store
from gcsearch.workflows.removal import queued_keys, resolve


def label(store: Store, images: Sequence[object], given: Sequence[Label]) -> int:
    """Give labels of one name to images named by key, path or folder, and count those."""
    with store.connector.transaction() as tx:
        regions = [one.region for one in given if one.region]
        request = {
            "name": given[0].name,
            "present": given[0].present,
            "boxes": [np.array(region.box).tolist() for region in regions],
            "outlines": [[np.array(ring).tolist() for ring in one.outline] for one in regions],
        }
        queued, rows = _request_or_resolve(tx, store, images, request)
        labels.write(
            tx, ((r.id, r.width, r.height, clipped(given, r.width, r.height)) for r in rows)
        )
    return queued + len(rows)


def unlabel(store: Store, images: Sequence[object], name: str) -> int:
    """Take a label off images, and count those that had it or are queued."""
    with store.connector.transaction() as tx:
        queued, rows = _request_or_resolve(tx, store, images, {"name": name})
        return queued + tx.run("labels.delete", name=name, ids=[row.id for row in rows])


def annotate(store: Store, source: Path, name: str | None) -> LabelReport:
    """Label stored images from an annotation file or folder, by their paths or else their keys."""
    annotations = read_annotations(source, name)
    with store.connector.transaction() as tx:
        rows = tx.rows("images.files", collection=store.id)
        named = [(os.fsdecode(row.path) if row.path else os.sep + row.key, row) for row in rows]
        by_path, failures = pair_annotations(annotations, source, {path for path, _ in named})
        labelled = []
        for path, row in named:
            try:
                if found := annotation_labeller(by_path.get(path, ()))(row.width, row.height):
                    labelled.append((row.id, row.width, row.height, found))
            except InputError as error:
                failures.append(Failure(row.key, str(error)))
        labels.write(tx, labelled)
    return LabelReport(len(labelled), failures)


def _request_or_resolve(
    tx: Transaction, store: Store, images: Sequence[object], request: dict[str, Any]
) -> tuple[int, list[Any]]:
    """Leave the request to the worker for queued keys. Gives their number, and the other images.

    What is stored under such a key may be another picture, and earlier requests may be waiting.
    """
    queued = set(queued_keys(tx, store, images))
    rows = resolve(tx, store, [image for image in images if str(image) not in queued])
    queued.update(queued_keys(tx, store, [row.key for row in rows]))  # Those named by path.
    if queued:
        tx.run("labels.request", collection=store.name, keys=sorted(queued), label=Jsonb(request))
    return len(queued), [row for row in rows if row.key not in queued]
