"""Find stored images as users name them, and remove them."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from gcsearch.db.transaction import Transaction
from gcsearch.errors import InputError, NotFoundError
from gcsearch.records.names import absolute, is_text
from gcsearch.records.results import Removal
from gcsearch.workflows.collections import Store


def _prefix_of(folder: str) -> bytes:
    """What the stored paths under a folder start with."""
    return os.fsencode(folder.rstrip(os.sep) + os.sep)


def resolve(tx: Transaction, store: Store, names: Iterable[object]) -> list[Any]:
    """Rows of id, key, width and height for keys, paths of files, and folders."""
    texts = [str(name) for name in names]
    keys = [text for text in texts if is_text(text)]
    live = tx.rows("images.live_by_keys", collection=store.id, keys=keys)
    by_key = {row.key: row for row in live}
    found = {row.id: row for row in by_key.values()}
    for text in texts:
        if text not in by_key:
            path = absolute(text)
            rows = tx.rows(
                "images.at_or_under",
                collection=store.id,
                path=os.fsencode(path),
                prefix=_prefix_of(path),
            )
            if not rows:
                missing = f"Collection {store.name!r} has no image with the key or path {text!r}"
                if queued_keys(tx, store, [text]):
                    missing += ": its row has changed, and waits for `gcsearch worker`"
                raise NotFoundError(f"{missing}.")
            found |= {row.id: row for row in rows}
    return list(found.values())


def queued_keys(tx: Transaction, store: Store, names: Iterable[object]) -> list[str]:
    """The names that are keys of the attached table's rows which the worker has yet to read."""
    keys = [text for text in map(str, names) if is_text(text)]
    return tx.column("labels.queued_keys", collection=store.id, keys=keys)


def remove(store: Store, names: Sequence[object], dry_run: bool) -> Removal:
    """Remove images by key, path or folder. ``sync`` forgets the folders."""
    with store.connector.transaction() as tx:
        rows = resolve(tx, store, names)
        if attached := [row.key for row in rows if row.attached]:
            raise InputError(
                f"Image {attached[0]!r} follows a row of the attached table: delete the row, or "
                "set its image to NULL."
            )
        removal = remove_ids(tx, [row.id for row in rows], dry_run)
        if not dry_run:
            paths = set(map(str, names)) - {row.key for row in rows}
            prefixes = [_prefix_of(absolute(path)) for path in paths]
            tx.run("files.forget_folders", collection=store.id, prefixes=prefixes)
    return removal


def remove_ids(tx: Transaction, ids: list[int], dry_run: bool) -> Removal:
    """Remove images from every result at once. Their bits go when their segment is rewritten."""
    rows = tx.rows("images.removal", ids=ids)
    if ids and not dry_run:
        tx.run("images.delete", ids=ids)
    return Removal([row.key for row in rows], sum(row.labels for row in rows))
