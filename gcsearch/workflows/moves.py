"""Recognise files that were moved or renamed, so that they keep their labels and postings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from gcsearch.db.renaming import renew
from gcsearch.errors import InputError
from gcsearch.imaging.decode import read_file
from gcsearch.imaging.folders import Found, key_for
from gcsearch.parallel import map_ahead
from gcsearch.records.names import check_key
from gcsearch.workflows.arrivals import digest_of
from gcsearch.workflows.collections import Store


class Move(NamedTuple):
    """A stored image, its key from now on, and the file that now holds it."""

    id: int
    key: str
    file: Found


def find_moves(store: Store, unsettled: Sequence[int], files: Iterable[Found]) -> list[Move]:
    """Pair new or changed files with the stored images whose content they now hold.

    ``unsettled`` are the ids of images whose own file is gone or changed. A key follows the path
    unless the user chose it.
    """
    if not unsettled:
        return []
    with store.connector.transaction() as tx:
        rows = tx.rows("files.identities", ids=list(unsettled))
    sizes = {row.file_size for row in rows}
    candidates = [file for file in dict.fromkeys(files) if file.size in sizes]
    holders, former = defaultdict(list), defaultdict(list)
    for file, digest in zip(candidates, map_ahead(_digest, candidates), strict=True):
        holders[digest].append(file)
    for row in rows:
        former[row.digest].append(os.fsdecode(row.path))
    pairs = {digest: _pair(paths, holders[digest]) for digest, paths in former.items()}
    moves = []
    for row in rows:
        path = os.fsdecode(row.path)
        if (new := pairs[row.digest].get(path)) and new.path != path:
            key = key_for(new.path) if row.key == key_for(path) else row.key
            moves.append(Move(row.id, key, new))
    return moves


def overwritten_by(store: Store, moves: Sequence[Move]) -> list[int]:
    """The ids of the images whose keys ``moves`` take."""
    with store.connector.transaction() as tx:
        rows = tx.rows("images.by_keys", collection=store.id, keys=[move.key for move in moves])
    return sorted({row.id for row in rows} - {move.id for move in moves})


def apply_moves(store: Store, moves: Sequence[Move]) -> None:
    """Point images at their new files. Those overwritten stay, as if their files were deleted."""
    if not moves:
        return
    ids, keys, files = map(list, zip(*moves, strict=True))
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        renamed = dict(tx.rows("files.park", ids=ids, keys=keys))
        aside = tx.column("files.set_aside", collection=store.id, keys=list(renamed.values()))
        tx.run(
            "files.move",
            ids=ids,
            keys=keys,
            paths=[os.fsencode(file.path) for file in files],
            sizes=[file.size for file in files],
            mtimes=[file.mtime_ns for file in files],
        )
        renew(tx, store.id, [*renamed, *aside])


def _pair(paths: list[str], files: list[Found]) -> dict[str, Found]:
    """Among copies of one picture, prefer the same path, then the same name, then their order."""
    pairs: dict[str, Found] = {}
    for likeness in (str, lambda path: PurePath(path).name, lambda path: ""):
        taken, free = set(pairs.values()), defaultdict(list)
        for file in reversed(files):
            if file not in taken:
                free[likeness(file.path)].append(file)
        for path in paths:
            if path not in pairs and (alike := free[likeness(path)]):
                pairs[path] = alike.pop()
    return pairs


def _digest(file: Found) -> bytes | None:
    with suppress(InputError):  # Indexing will report it.
        check_key(key_for(file.path))
        return digest_of(read_file(file.path))
    return None
