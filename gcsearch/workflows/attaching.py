"""Attach a collection to an application's table, and detach it."""

import os
from collections.abc import Sequence
from pathlib import Path

from gcsearch.db.connection import CallersConnection, Connector
from gcsearch.db.transaction import Transaction
from gcsearch.errors import InputError, NotFoundError
from gcsearch.records.attachments import Attachment, Backlog
from gcsearch.records.results import Removal
from gcsearch.workflows.collections import Store, ensure_store
from gcsearch.workflows.removal import remove_ids


def attach(
    connector: Connector, collection: str, folders: Sequence[str], **names: str | None
) -> Attachment:
    """Put the triggers on a table and queue its rows. ``names``: table, key, image and label."""
    check_folders(folders)
    with connector.transaction() as tx:
        store = ensure_store(CallersConnection(tx.connection), collection)
        paths = [os.fsencode(folder) for folder in folders]
        tx.run("attachments.attach", collection=store.id, folders=paths, **names)
    # Apart from the first, whose lock on the table holds up its writers.
    with connector.transaction() as tx:
        tx.run("attachments.backfill", collection=store.id)
        attachment = attachment_in(tx, store.id)
    if attachment is None:
        raise _not_attached(store)
    return attachment


def detach(store: Store, dry_run: bool) -> Removal:
    """Take the triggers off, and remove the table's images with their labels."""
    with store.connector.transaction() as tx:
        if tx.row("attachments.describe", collection=store.id) is None:
            raise _not_attached(store)
        ids = tx.column("attachments.images", collection=store.id)
        removal = remove_ids(tx, ids, dry_run=True)
        if not dry_run:
            tx.run("attachments.detach", collection=store.id)
    return removal


def attachment_in(tx: Transaction, collection: int) -> Attachment | None:
    """What the collection follows, if anything."""
    row = tx.row("attachments.describe", collection=collection)
    if row is None or row.table is None:
        return None
    folders = [os.fsdecode(folder) for folder in row.folders]
    needs_loader = not row.is_bytea and not folders
    return Attachment(
        row.table, row.key_column, row.image_column, row.label_column, folders, needs_loader
    )


def backlog_in(tx: Transaction, collection: str) -> Backlog:
    return Backlog(*tx.row("attachments.backlog", collection=collection))


def check_folders(folders: Sequence[str]) -> None:
    for folder in folders:
        if not Path(folder).is_dir():
            raise InputError(f"There is no folder {folder!r} to read the table's images from.")


def _not_attached(store: Store) -> NotFoundError:
    return NotFoundError(f"Collection {store.name!r} is not attached to a table.")
