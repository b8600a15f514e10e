"""Store and fetch labels. Regions are stored in fractions of their image."""

from collections.abc import Iterable, Sequence
from typing import Any

from psycopg.types.json import Jsonb

from gcsearch.db.transaction import Transaction
from gcsearch.records.labels import Box, Label, Region


def write(tx: Transaction, images: Iterable[tuple[int, int, int, Sequence[Label]]]) -> None:
    """Label images given as (id, width, height, labels). Their other labels stay."""
    rows: dict[tuple[int, str], dict[str, Any]] = {}
    for image_id, width, height, labels in images:
        for label in labels:
            row = rows.setdefault(
                (image_id, label.name), {"image_id": image_id, "name": label.name, "regions": []}
            )
            row["present"] = label.present
            if label.region is not None:
                region = label.region.scaled(1 / width, 1 / height)
                row["regions"].append({"box": region.box, "outline": region.outline})
    if rows:
        tx.run("labels.upsert", labels=Jsonb(list(rows.values())))


def read(tx: Transaction, collection: int, keys: Sequence[str] | None) -> dict[str, list[Label]]:
    """The labels of the given images, or of all, by key."""
    labels: dict[str, list[Label]] = {}
    wanted = None if keys is None else list(keys)
    for row in tx.rows("labels.of_images", collection=collection, keys=wanted):
        labels.setdefault(row.key, []).extend(
            Label(row.name, region, row.present)
            for region in regions_from(row.regions, row.width, row.height) or [None]
        )
    return labels


def regions_from(stored: list[dict[str, Any]], width: int, height: int) -> tuple[Region, ...]:
    """Stored regions, in the pixels of an image of the given size."""
    return tuple(
        Region(Box(*region["box"]), region["outline"]).scaled(width, height) for region in stored
    )
