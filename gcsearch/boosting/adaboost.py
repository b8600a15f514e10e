"""AdaBoost with decision stumps, for each context alone (Amores, Sebe and Radeva, table I)."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.samples import Samples

UNIT = 0.5
"""The alpha that a weight of one stands for."""

HEAVIEST = 4
"""The most that one round adds. A stump without errors would have an infinite alpha."""


def fit(positives: Samples, negatives: Samples, rounds: int) -> NDArray[np.int8]:
    """Give each context up to ``rounds`` stumps, as (n_contexts, n_stumps) whole weights.

    A weight's sign is its stump's polarity. Examples are reweighted by the rounded alpha, so later
    rounds make up for the rounding, and a context is done when its best alpha rounds to zero.
    """
    contexts = np.arange(len(positives.weights))
    votes = np.zeros((len(contexts), positives.fired.shape[1]), np.int8)
    balance = np.full((len(contexts), 1), 0.5, np.float32)  # The positives' share of all weight.
    for turn in range(rounds):
        hits, alarms = positives.firing_rates(), negatives.firing_rates()
        # One half less the error of saying "object" where the stump fires.
        edges = balance * (hits - 0.5) - (1 - balance) * (alarms - 0.5)
        # A stump that tells nothing apart would only shift every sum, and a full one overflow.
        edges *= (hits != alarms) & (np.abs(votes) <= 127 - HEAVIEST)
        stumps = np.abs(edges).argmax(axis=1)
        edge = edges[contexts, stumps]
        alpha = 2 * np.arctanh(np.minimum(2 * np.abs(edge), 0.999))
        steps = np.sign(edge) * np.clip(np.rint(alpha / UNIT), turn == 0, HEAVIEST)
        if not steps.any():
            break
        votes[contexts, stumps] += steps.astype(np.int8)
        positives, kept = _reweighted(positives, stumps, -UNIT * steps)
        negatives, kept_against = _reweighted(negatives, stumps, UNIT * steps)
        balance = balance * kept / (balance * kept + (1 - balance) * kept_against)
    return votes


def _reweighted(
    samples: Samples, stumps: NDArray[np.intp], alphas: NDArray[np.float32]
) -> tuple[Samples, NDArray[np.float32]]:
    """Apply one round and normalise. Also gives the (n_contexts, 1) growth of the total weight."""
    weights = samples.reweighted(stumps, np.exp(alphas)).weights
    totals = weights.sum(axis=1, keepdims=True)
    growth = totals / samples.weights.sum(axis=1, keepdims=True)
    return Samples(samples.fired, weights / totals), growth
