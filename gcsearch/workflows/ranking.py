"""Run a model over the postings from Python, storing nothing."""

import os
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.locate import locate
from gcsearch.boosting.scan import votes
from gcsearch.db import models
from gcsearch.db.connection import Connector
from gcsearch.records.labels import Box
from gcsearch.records.learning import Model
from gcsearch.records.results import Hit
from gcsearch.workflows.collections import Store, store_in
from gcsearch.workflows.sweeping import over_segments


def open_model(connector: Connector, collection: str, name: str) -> tuple[Store, Model]:
    """A collection, and the model that its searches use now."""
    with connector.transaction() as tx:
        model = models.read_current(tx, collection, name)
        return store_in(tx, connector, collection), model


def scan(store: Store, model: Model) -> dict[str, float]:
    """Every image's score, by key."""
    scores: dict[str, float] = {}
    for members, counted in over_segments(store, model, None, votes, brief=True):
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
