"""Put boosted contexts together as a model, and weigh them against one another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.postings import every_stump
from gcsearch.boosting.samples import Samples
from gcsearch.boosting.sightings import REACH
from gcsearch.records.descriptors import Features
from gcsearch.records.learning import Model

MEAN_GAIN = 8
FLOOR = 0.02
"""The quantile of the negatives' responses below which a context counts as simply missing."""

SCALE_PENALTY = 1.0
"""Per log ratio between a scale and the nearest example's, in deviations of the negatives."""

MIRROR_PENALTY = 1.0
"""For the mirrored view when every example faces the same way, in the same unit."""


def assemble(
    votes: NDArray[np.int8],
    views: NDArray[np.int32],
    boxes: NDArray[np.float32],
    features: Features,
) -> Model:
    """Contexts of equal say at every scale, from their (n_contexts, all stumps) ``votes``."""
    used = votes.any(axis=0)
    return Model(
        stumps=every_stump(features.dims, features.levels)[used],
        weights=np.ascontiguousarray(votes[:, used]),
        floors=np.minimum(votes, 0).sum(axis=1, dtype=np.int32),
        gains=np.ones(len(votes), np.int32),
        views=views,
        biases=np.zeros((views.max() + 1, len(features.radii)), np.int32),
        radii=np.array(features.radii, np.float32),
        boxes=boxes,
        midpoint=float(2**30),
        spread=1.0,
        threshold=0.5,
    )


def weigh_contexts(
    model: Model, votes: NDArray[np.int8], positives: Samples, others: scan.Sums
) -> Model:
    """Give each context Fisher's weight, from its positives and the negatives' responses."""
    best = others.max(axis=1)
    margins = (votes * positives.firing_rates()).sum(axis=1) - best.mean(axis=1)
    merits = np.maximum(margins, 0.1) / (best.var(axis=1) + 1)
    return replace(
        model,
        gains=np.ceil(MEAN_GAIN * merits / merits.mean()).astype(np.int32),
        floors=np.quantile(best, FLOOR, axis=1).astype(np.int32),
    )


def weigh_views(
    model: Model, others: scan.Sums, sizes: Sequence[float], flipped: NDArray[np.bool_]
) -> Model:
    """Level the views on the negatives, then favour the examples' scales and their direction."""
    best = scan.totals(others, model).max(axis=1)
    remoteness = np.abs(np.log(np.divide.outer(model.radii, REACH * np.array(sizes)))).min(axis=1)
    one_sidedness = abs(1 - 2 * flipped.mean()) * len(flipped) / (len(flipped) + 2)
    penalties = np.add.outer(
        MIRROR_PENALTY * one_sidedness * np.arange(len(best)), SCALE_PENALTY * remoteness
    )
    biases = -best.mean(axis=1, keepdims=True) - penalties * best.std(axis=1).mean()
    return replace(model, biases=np.rint(biases).astype(np.int32))
