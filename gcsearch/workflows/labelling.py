"""Label images that are stored already."""

import os
from collections.abc import Sequence
from pathlib import Path

from gcsearch.db import labels
from gcsearch.errors import InputError
from gcsearch.imaging.annotations import read_annotations
from gcsearch.imaging.regions import clipped
from gcsearch.records.labels import Label
from gcsearch.records.results import Failure, LabelReport
from gcsearch.workflows.adding import annotation_labeller, pair_annotations
from gcsearch.workflows.collections import Store
from gcsearch.workflows.removal import resolve


def label(store: Store, images: Sequence[object], given: Sequence[Label]) -> int:
    """Give the same labels to images named by key, path or folder, and count those."""
    with store.connector.transaction() as tx:
        rows = resolve(tx, store, images)
        labels.write(
            tx, ((r.id, r.width, r.height, clipped(given, r.width, r.height)) for r in rows)
        )
    return len(rows)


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
