"""The loop that every model goes through: draft, mine hard negatives, boost again, calibrate."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import adaboost, joint, scan
from gcsearch.boosting.calibration import calibrate
from gcsearch.boosting.negatives import Background, Picks
from gcsearch.boosting.samples import Samples
from gcsearch.records.learning import Model
from gcsearch.settings import Booster


class Draft(NamedTuple):
    """A model that only serves to find hard negatives.

    Given its responses to the background, ``trust`` tells which images surely lack the object.
    """

    model: Model
    trust: Callable[[scan.Sums], NDArray[np.bool_]]


class Fit(NamedTuple):
    """A model, and the negatives' votes and the examples' lead that it is calibrated by."""

    model: Model
    others: NDArray[np.int32]
    lead: float


class Learner(Protocol):
    """What differs with the kind of descriptors: the positives, and how a fit is validated."""

    def draft(self, turn: int, picks: Picks) -> Draft: ...

    def finish(self, picks: Picks, trusted: NDArray[np.bool_]) -> Fit: ...


def learn(learner: Learner, background: Background, picks: Picks, turns: int, count: int) -> Model:
    """Start against ``picks``. At each turn, each context takes its ``count`` hardest negatives."""
    mined, trusted = picks[:0], np.ones(len(background), np.bool_)
    for turn in range(turns):
        draft, trust = learner.draft(turn, picks)
        best, where = background.matches(draft)
        trusted = trust(best)
        hardest = background.hardest(draft, best, where, trusted, count)
        mined = np.unique(np.concatenate([mined, hardest]), axis=0)
        picks = mined[trusted[mined[:, 0]]]
    return calibrate(*learner.finish(picks, trusted))


def boost(
    booster: Booster, positives: Samples, negatives: Samples, rounds: int, pace: joint.Pace
) -> NDArray[np.int8]:
    """The (n_contexts, n_stumps) weights. AdaBoost sets its own pace."""
    if booster == "adaboost":
        return adaboost.fit(positives, negatives, rounds)
    return joint.fit(positives, negatives, rounds, pace)
