"""Recognise files that were moved or renamed, so that they keep their labels and postings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from gcsearch.errors import InputError
from gcsearch.imaging.decode import read_file
from gcsearch.imaging.folders import Found, key_for
from gcsearch.records.names import check_key
from gcsearch.workflows.arrivals import digest_of
from gcsearch.workflows.collections import Store
from gcsearch.workflows.parallel import map_ahead


def find_moves(store: Store, unsettled: Sequence[int], files: Iterable[Found]) -> dict[Found, Any]:
    """Pair new or changed files with the stored images whose content they now hold.

    ``unsettled`` are the ids of images whose own file is gone or changed.
    """
    if not unsettled:
        return {}
    with store.connector.transaction() as tx:
        rows = tx.rows("files.identities", ids=list(unsettled))
    sizes = {row.file_size for row in rows}
    candidates = [file for file in files if file.size in sizes]
    files_by_digest, rows_by_digest = defaultdict(list), defaultdict(list)
    for file, digest in zip(candidates, map_ahead(_digest, candidates), strict=True):
        files_by_digest[digest].append(file)
    for row in rows:
        rows_by_digest[row.digest].append(row)
    moves: dict[Found, Any] = {}
    for digest, same in rows_by_digest.items():
        moves |= _pair(files_by_digest[digest], same)
    return {file: row for file, row in moves.items() if os.fsencode(file.path) != row.path}


def apply_moves(store: Store, moves: dict[Found, Any]) -> None:
    """Point images at their new files. A key follows the path unless the user chose it."""
    if not moves:
        return
    ids = [row.id for row in moves.values()]
    keys = [
        key_for(file.path) if row.key == key_for(os.fsdecode(row.path)) else row.key
        for file, row in moves.items()
    ]
    with store.connector.transaction() as tx:
        tx.run("files.park", ids=ids)
        tx.run("files.displace", collection=store.id, keys=keys)  # Overwritten by the move.
        tx.run(
            "files.move",
            ids=ids,
            keys=keys,
            paths=[os.fsencode(file.path) for file in moves],
            sizes=[file.size for file in moves],
            mtimes=[file.mtime_ns for file in moves],
        )


def _pair(files: list[Found], rows: list[Any]) -> dict[Found, Any]:
    """Among copies of one picture, prefer the same path, then the same name, then their order."""
    pairs: dict[Found, Any] = {}
    for likeness in (str, lambda path: PurePath(path).name, lambda path: ""):
        taken = {row.id for row in pairs.values()}
        free = defaultdict(list)
        for row in reversed(rows):
            if row.id not in taken:
                free[likeness(os.fsdecode(row.path))].append(row)
        for file in files:
            if file not in pairs and (alike := free[likeness(file.path)]):
                pairs[file] = alike.pop()
    return pairs


def _digest(file: Found) -> bytes | None:
    with suppress(InputError):  # Indexing will report it.
        check_key(key_for(file.path))
        return digest_of(read_file(file.path))
    return None
