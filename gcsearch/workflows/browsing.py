"""Look at stored images, and at pictures that are not stored."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gcsearch.db import labels
from gcsearch.db.transaction import Transaction
from gcsearch.errors import NotFoundError, UnreadableImageError
from gcsearch.imaging.decode import decode, encode, read_file
from gcsearch.records.browsing import Preview, StoredImage
from gcsearch.workflows.arrivals import digest_of
from gcsearch.workflows.collections import Store

_SCREEN_AREA = 1600 * 1200


def page(store: Store, **selection: Any) -> list[StoredImage]:
    """``selection`` has the parameters of ``browsing.page``."""
    with store.connector.transaction() as tx:
        return _with_labels(tx, store, tx.rows("browsing.page", collection=store.id, **selection))


def by_keys(store: Store, keys: list[str]) -> dict[str, StoredImage]:
    with store.connector.transaction() as tx:
        rows = tx.rows("images.live_by_keys", collection=store.id, keys=keys)
        return {image.key: image for image in _with_labels(tx, store, rows)}


def by_id(store: Store, image_id: int) -> StoredImage:
    with store.connector.transaction() as tx:
        return _with_labels(tx, store, [_row(tx, store, image_id)])[0]


def picture(store: Store, image_id: int, large: bool) -> bytes:
    """The stored copy or, if ``large`` and its file still has the same content, a sharper one."""
    with store.connector.transaction() as tx:
        row = _row(tx, store, image_id)
        stored: bytes = tx.row("images.pictures", ids=[image_id]).jpeg
    if large and row.path:
        with suppress(UnreadableImageError):
            content = read_file(os.fsdecode(row.path))
            if digest_of(content) == row.digest:
                return preview(content).jpeg
    return stored


def preview(content: bytes) -> Preview:
    decoded = decode(content, _SCREEN_AREA)
    return Preview(encode(decoded.pixels), decoded.width, decoded.height)


def _row(tx: Transaction, store: Store, image_id: int) -> Any:
    row = tx.row("browsing.image", collection=store.id, id=image_id)
    if row is None:
        raise NotFoundError(f"Collection {store.name!r} has no image with the id {image_id}.")
    return row


def _with_labels(tx: Transaction, store: Store, rows: Sequence[Any]) -> list[StoredImage]:
    by_key = labels.read(tx, store.id, [row.key for row in rows])
    return [
        StoredImage(row.id, row.key, row.revision, row.width, row.height, by_key.get(row.key, []))
        for row in rows
    ]
