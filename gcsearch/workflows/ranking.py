"""Run a model over the postings from Python, storing nothing."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from threading import BoundedSemaphore
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.locate import locate
from gcsearch.boosting.scan import votes
from gcsearch.db import segments
from gcsearch.db.connection import Connector
from gcsearch.db.segments import SegmentGoneError, StoredSegment
from gcsearch.parallel import map_ahead
from gcsearch.records.descriptors import Segment
from gcsearch.records.labels import Box
from gcsearch.records.learning import Model
from gcsearch.records.results import Hit
from gcsearch.workflows.collections import Store

Result = TypeVar("Result")

_MOST_CONNECTIONS = 4


def scan(store: Store, model: Model) -> dict[str, float]:
    """Every image's score, by key."""
    scores: dict[str, float] = {}
    for members, counted in over_segments(store, model, None, votes, positions=False):
        ranked = scores_of(model, counted[members.slots], members.blanks)
        scores.update(zip(members.keys, ranked, strict=True))
    return scores


def rank(store: Store, model: Model, keys: Collection[str] | None = None) -> list[Hit]:
    """The images with the given keys, or all of them, best first."""
    hits: dict[str, Hit] = {}
    for members, found in over_segments(store, model, keys, locate):
        best = np.searchsorted(found.images, members.slots)
        scores = scores_of(model, found.votes[best], members.blanks)
        boxes = found.boxes[best].round().astype(int).tolist()
        for key, path, score, box in zip(members.keys, members.paths, scores, boxes, strict=True):
            path = path and os.fsdecode(path)
            hits[key] = Hit(key, path, score, Box(*box), score >= model.threshold)
    return sorted(hits.values(), key=lambda hit: (-hit.score, hit.key))


def scores_of(model: Model, counted: NDArray[np.int32], blanks: list[bool]) -> list[float]:
    """The twin of ``gcsearch.score`` in SQL."""
    exponents = np.clip((model.midpoint - counted) / model.spread, -500, 500)
    scores: list[float] = np.where(blanks, 0, 1 / (1 + np.exp(exponents))).tolist()
    return scores


def over_segments(
    store: Store,
    model: Model,
    keys: Collection[str] | None,
    apply: Callable[[Segment, Model], Result],
    *,
    positions: bool = True,
) -> Iterator[tuple[Any, Result]]:
    """Yield each segment's wanted members with its result. After a merge, some come twice."""
    job = partial(_apply_to, store.connector, model, apply, positions)
    wanted = None if keys is None else list(keys)
    done: set[int] = set()
    while True:
        with store.connector.transaction() as tx:
            rows = tx.rows("segments.members", collection=store.id, keys=wanted)
        left = {members.segment: members for members in rows if members.segment not in done}
        with closing(store.connector.executor.run(job, left, share=1)) as results:
            for segment_id, result in results:
                done.add(segment_id)
                yield left[segment_id], result
        if done >= left.keys():
            return


def _apply_to(
    connector: Connector,
    model: Model,
    apply: Callable[[Segment, Model], Result],
    positions: bool,
    segment_ids: Iterable[int],
) -> Iterator[tuple[int, Result]]:
    """Leaves out the segments that were merged away."""
    readers = BoundedSemaphore(_MOST_CONNECTIONS)

    def read(segment_id: int) -> StoredSegment | None:
        with readers, suppress(SegmentGoneError), connector.transaction() as tx:
            return segments.read(tx, segment_id, model.stumps, positions=positions)
        return None

    def applied(stored: StoredSegment | None) -> tuple[int, Result] | None:
        return (stored.id, apply(stored.postings, model)) if stored else None

    if connector.serves_threads:
        return filter(None, map_ahead(lambda one: applied(read(one)), segment_ids))
    return filter(None, map_ahead(applied, map(read, segment_ids)))
