"""A second context, which lifts the images that are about the object over those that hold it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import joint, mining
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.negatives import Background
from gcsearch.boosting.samples import Samples
from gcsearch.records.descriptors import WHOLE_MARKS, Features
from gcsearch.records.learning import Model
from gcsearch.settings import Booster

FEWEST_NEGATIVES = 100
"""Fewer would be learned by heart, and leave the floor too low."""

_ROUNDS = 256
_PACE = joint.Pace(negative_step=0.2, positive_step=0.1, stride=16)
_GAIN = 2
_FLOOR = 3  # In deviations of the negatives. Under it, a small object is at no disadvantage.


def with_whole(
    model: Model,
    wholes: NDArray[np.uint8],
    background: Background,
    trusted: NDArray[np.bool_],
    features: Features,
    booster: Booster,
) -> Model:
    """Add a context that reads the whole image's region alone, and only ever adds votes.

    It tells the (n_examples, dims) descriptors ``wholes`` from those of the ``trusted`` images.
    """
    images = np.flatnonzero(trusted)
    positives = Samples(wholes, np.ones((1, len(wholes)), np.float32))
    negatives = background.samples(np.column_stack([images, np.zeros_like(images)]), 1)
    votes = np.zeros((2, features.dims), np.int8)
    votes[0, model.stumps[:, 0]] = model.weights[0]
    votes[1] = mining.boost(booster, positives, negatives, _ROUNDS, _PACE)[0]
    others = negatives.fired[:-1, :-WHOLE_MARKS] @ votes[1, :-WHOLE_MARKS].astype(np.float32)
    votes[1, -WHOLE_MARKS:] = _ROUNDS // WHOLE_MARKS  # More than another region can make up.
    floor = _ROUNDS + round(float(others.mean() + _FLOOR * others.std()))
    return replace(
        assemble(votes, np.zeros(2, np.int32), model.boxes[[0, 0]], features),
        floors=np.append(model.floors, np.int32(floor)),
        gains=np.array([1, _GAIN], np.int32),
        biases=model.biases - _GAIN * floor,
    )
