"""Joint Boosting: contexts that share stumps (Amores, Sebe and Radeva, section V-B)."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting.samples import Samples

NEGATIVE_STEP = 0.7
"""How far a vote moves the log weight of a negative."""

POSITIVE_STEP = 0.1
"""The same for a positive. Small, since a few examples are soon learned by heart."""

SMOOTHING = 0.04
"""Added to a stump's variance, so that rare stumps do not win by chance."""

SHARING = 0.9
"""A context joins a shared stump that gains it this much of what its own best would."""


class Pace(NamedTuple):
    """The two steps, and the rounds for which one measurement of the gains serves.

    With a ``pool``, contexts choose among the same few stumps: one for each round so far, and
    ``pool`` times the square root of the votes cast. A scan fetches one list for each.
    """

    negative_step: float = NEGATIVE_STEP
    positive_step: float = POSITIVE_STEP
    stride: int = 1
    pool: float | None = None


USUAL_PACE = Pace()


def fit(
    positives: Samples, negatives: Samples, rounds: int, pace: Pace = USUAL_PACE
) -> NDArray[np.int8]:
    """Give each context up to ``rounds`` stumps, as (n_contexts, n_stumps) weights of -1, 0, 1."""
    contexts = np.arange(len(positives.weights))
    votes = np.zeros((len(contexts), positives.fired.shape[1]), np.int8)
    for turn in range(rounds):
        if turn % pace.stride == 0:
            hits, alarms = positives.firing_rates(), negatives.firing_rates()
            slopes, rates = hits - alarms, (hits + alarms) / 2
            # The fall in squared error that each regression stump gives, signed like its slope.
            gains = slopes * np.abs(slopes) / (rates * (1 - rates) + SMOOTHING) * (votes == 0)
        if pace.pool is None:
            stumps = share_stumps(gains, SHARING)
        else:
            size = turn + int(pace.pool * np.sqrt((turn + 1) * len(contexts)))
            stumps = pool_stumps(gains, np.asarray(votes.any(axis=0)), size)
        signs = np.sign(gains[contexts, stumps])
        votes[contexts, stumps] += signs.astype(np.int8)
        gains[contexts, stumps] = 0
        positives = positives.reweighted(stumps, np.exp(-pace.positive_step * signs))
        negatives = negatives.reweighted(stumps, np.exp(pace.negative_step * signs))
    return votes


def pool_stumps(gains: NDArray[np.float32], pool: NDArray[np.bool_], size: int) -> NDArray[np.intp]:
    """Each context's best stump in the ``pool``, once that has been widened to at most ``size``.

    Greedy: the stump that adds most to what the contexts can gain, against their best, goes first.
    """
    worth, pool = np.abs(gains), pool.copy()
    worth /= worth.max(axis=1, keepdims=True) + np.float32(1e-12)
    extra = np.maximum(worth - (worth * pool).max(axis=1, keepdims=True), 0)
    for _ in range(size - pool.sum()):
        stump = extra.sum(axis=0).argmax()
        pool[stump] = True
        extra = np.maximum(extra - extra[:, stump, None], 0)
    return np.asarray(np.where(pool, worth, -1).argmax(axis=1))


@njit(cache=True, nogil=True)
def share_stumps(gains: NDArray[np.float32], sharing: float) -> NDArray[np.intp]:
    """One stump per context, from (n_contexts, n_stumps) gains that carry their vote's sign.

    Greedy: the stump with the greatest gain over the contexts that would join it goes first.
    """
    n_contexts, n_stumps = gains.shape
    offers = np.zeros((n_contexts, 2 * n_stumps), np.int32)
    totals = np.zeros(2 * n_stumps, np.int32)
    for context in range(n_contexts):
        best = 1e-12
        for gain in gains[context]:
            best = max(best, abs(gain))
        for stump, gain in enumerate(gains[context]):
            if abs(gain) >= sharing * best:
                choice = 2 * stump + (gain < 0)
                offers[context, choice] = 1000 * abs(gain) / best
                totals[choice] += offers[context, choice]
    chosen = np.zeros(n_contexts, np.intp)
    while True:
        choice = totals.argmax()
        if totals[choice] == 0:
            return chosen
        for context in range(n_contexts):
            if offers[context, choice]:
                chosen[context] = choice // 2
                for other in range(len(totals)):
                    totals[other] -= offers[context, other]
                    offers[context, other] = 0
