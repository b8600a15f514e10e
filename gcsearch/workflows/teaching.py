"""Correct a model, and choose where to cut its ranking."""

import os
from collections.abc import Sequence

from psycopg.sql import SQL

from gcsearch.db import labels
from gcsearch.db.sql import query
from gcsearch.imaging.regions import clipped
from gcsearch.records.labels import Box, Label
from gcsearch.records.results import Hit
from gcsearch.workflows.collections import Store


def relabel(store: Store, key: str, name: str, given: Sequence[Label]) -> list[Label]:
    """Replace an image's labels of one name, and return those that it had."""
    with store.connector.transaction() as tx:
        image = tx.row("browsing.hold_image", collection=store.name, key=key)
        before = labels.read(tx, store.id, [key]).get(key, [])
        tx.run("labels.delete", name=name, ids=[image.id])
        size = image.width, image.height
        labels.write(tx, [(image.id, *size, clipped(given, *size))])
    return [label for label in before if label.name == name]


def unsure(store: Store, name: str, limit: int) -> list[Hit]:
    with store.connector.transaction() as tx:
        rows = tx.rows("browsing.unsure", collection=store.name, model=name, limit=limit)
    return [
        Hit(row.key, row.path and os.fsdecode(row.path), row.score, Box(*row.box), row.match)
        for row in rows
    ]


def application_query(collection: str, name: str, min_score: float | None) -> str:
    condition = SQL("match") if min_score is None else SQL("score >= {}").format(min_score)
    template = SQL(query("browsing.for_applications").decode().strip())
    return template.format(model=name, collection=collection, condition=condition).as_string()
