"""Read stored scores. Light to import, so that a search starts quickly."""

import os
from typing import Any

from gcsearch.db.connection import Connector
from gcsearch.records.labels import Box
from gcsearch.records.results import Hit, Location, Part


def search(connector: Connector, collection: str, model: str, **selection: Any) -> list[Hit]:
    """A page of the ranking. ``selection`` has the other parameters of ``scores.search``."""
    with connector.transaction() as tx:
        rows = tx.rows("scores.search", collection=collection, model=model, **selection)
    boxes = {row.key: Box(*row.box) for row in rows if row.box}
    if len(boxes) < len(rows):
        from gcsearch.workflows.unstored import boxes_now

        boxes |= boxes_now(connector, collection, model, {row.key for row in rows} - set(boxes))
    return [
        Hit(row.key, row.path and os.fsdecode(row.path), row.score, boxes[row.key], row.match)
        for row in rows
        if row.key in boxes
    ]


def locate(connector: Connector, collection: str, model: str, key: str) -> list[Location]:
    """The objects in one image, best first."""
    with connector.transaction() as tx:
        rows = tx.rows("scores.locate", collection=collection, model=model, key=key)
    if rows and rows[0].box is None:
        from gcsearch.workflows.unstored import locate_now

        return locate_now(connector, collection, model, key)
    return [
        Location(
            row.score,
            Box(*row.box),
            row.match,
            tuple(Part(part["context"], int(part["x"]), int(part["y"])) for part in row.parts),
        )
        for row in rows
    ]
