"""Merge small segments into large ones, which scan faster and take less space."""

from collections.abc import Sequence

import numpy as np

from gcsearch.boosting.postings import every_stump, merge
from gcsearch.db import segments
from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.db.transaction import Transaction
from gcsearch.records.descriptors import Segment
from gcsearch.workflows.collections import Store
from gcsearch.workflows.scoring import hold_models, score_segment

# Segments merge with others of their size class once there is a crowd of them, so an image is
# rewritten about three times in its life, however it arrived.
_SIZE_CLASSES = ((1, 8), (8, 64), (64, SEGMENT_IMAGES // 2))
_CROWD = 8


def merge_small_segments(store: Store) -> None:
    """Merge where a size class is crowded. Never waits for another writer."""
    for least, below in _SIZE_CLASSES:
        with store.connector.transaction() as tx:
            tx.run("collections.hold", collection=store.id)
            small = tx.rows(
                "segments.claim_small", collection=store.id, least=least, below=below, crowd=_CROWD
            )
            fitting = np.cumsum([row.images for row in small]) <= SEGMENT_IMAGES
            if fitting.sum() > 1:
                rewrite(tx, store, [row.id for row in small[: fitting.sum()]])


def rewrite(tx: Transaction, store: Store, segment_ids: Sequence[int]) -> None:
    """Replace segments, which the caller has locked, by one without their removed images."""
    held = hold_models(tx, store)
    stumps = every_stump(store.features.dims, store.features.levels)
    parts: list[Segment] = []
    kept: list[int] = []
    removed: list[int] = []
    for segment_id in segment_ids:
        slots = tx.rows("segments.slots", segment=segment_id)
        live = np.array([slot.live for slot in slots])
        if live.any():  # Thinned one by one, since the removed images may outweigh the others.
            parts.append(merge([segments.read(tx, segment_id, stumps).postings], [live]))
        kept += [slot.revision for slot in slots if slot.live]
        removed += [slot.revision for slot in slots if not slot.live]
    tx.run("segments.delete", segments=list(segment_ids))
    tx.run("scores.delete", models=list(held), segments=list(segment_ids), revisions=removed)
    if kept:
        score_segment(tx, segments.write(tx, store.id, kept, merge(parts)), held)
