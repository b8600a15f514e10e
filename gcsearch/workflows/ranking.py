"""Run a model over the postings from Python, storing nothing."""

import os
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.locate import locate
from gcsearch.boosting.scan import votes
from gcsearch.db import segments
from gcsearch.db.segments import SegmentGoneError
from gcsearch.parallel import map_ahead
from gcsearch.records.descriptors import Segment
from gcsearch.records.labels import Box
from gcsearch.records.learning import Model
from gcsearch.records.results import Hit
from gcsearch.workflows.collections import Store

Result = TypeVar("Result")


def scan(store: Store, model: Model) -> dict[str, float]:
    """Every image's score, by key."""
    scores: dict[str, float] = {}
    for members, counted in over_segments(store, model, None, votes):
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
) -> Iterator[tuple[Any, Result]]:
    """Yield each segment's wanted members with its result. After a merge, some come twice."""
    wanted = None if keys is None else list(keys)
    done: set[int] = set()
    with store.connector.transaction() as tx:

        def fetched() -> Iterator[tuple[Any, Segment]]:
            for members in tx.rows("segments.members", collection=store.id, keys=wanted):
                if members.segment not in done:
                    yield members, segments.read(tx, members.segment, model.stumps).postings

        while True:
            try:
                for members, result in map_ahead(lambda m: (m[0], apply(m[1], model)), fetched()):
                    done.add(members.segment)
                    yield members, result
            except SegmentGoneError:
                continue
            return
