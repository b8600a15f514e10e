"""Give back the space of removed images and old models."""

from collections.abc import Iterable
from typing import Any

from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.errors import InputError
from gcsearch.records.results import Progress
from gcsearch.records.upkeep import Compaction
from gcsearch.workflows.collections import Store
from gcsearch.workflows.merging import rewrite
from gcsearch.workflows.scoring import catch_up
from gcsearch.workflows.shrinking import shrink_files


def compact(store: Store, shrink: bool, progress: Progress) -> Compaction:
    """Rewrite segments without their removed images and as full as they go, then shrink files."""
    if shrink and not store.connector.commits:
        raise InputError(
            "Files cannot shrink inside your transaction: connect by URL, engine or pool, "
            "or pass shrink=False."
        )
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        bytes_before = tx.value("upkeep.on_disk")
        before = tx.rows("upkeep.fill", collection=store.id)
    groups = _groups(before)
    for done, group in enumerate(groups, 1):
        with store.connector.transaction() as tx:
            tx.run("collections.hold", collection=store.id)
            if claimed := tx.column("upkeep.claim_segments", segments=group):
                rewrite(tx, store, claimed)
        progress("Compacting", done, len(groups))
    with store.connector.transaction() as tx:
        tx.run("models.delete_retired", collection=store.id)
        tx.run(
            "upkeep.delete_orphans", models=tx.column("models.hold_current", collection=store.id)
        )
    catch_up(store)
    busy = shrink_files(store.connector) if shrink else []
    with store.connector.transaction() as tx:
        after = tx.row("upkeep.counts", collection=store.id).segments
        return Compaction(len(before), after, bytes_before, tx.value("upkeep.on_disk"), busy)


def _groups(segments: Iterable[Any]) -> list[list[int]]:
    """The segments to rewrite together: the fullest first, each in the first group with room."""
    groups: list[list[Any]] = []
    room: dict[int, int] = {}
    for segment in sorted(segments, key=lambda segment: -segment.live):
        at = next((at for at, free in room.items() if free >= segment.live), len(groups))
        if at == len(groups):
            groups.append([])
        groups[at].append(segment)
        room[at] = room.get(at, SEGMENT_IMAGES) - segment.live
        if not room[at]:
            del room[at]
    return [
        [segment.id for segment in group]
        for group in groups
        if len(group) > 1 or group[0].live < group[0].slots
    ]
