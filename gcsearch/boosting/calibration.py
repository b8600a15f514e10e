"""How well unseen examples stand out, and what that means for scores and unlabelled images."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.correspondence import Positives
from gcsearch.boosting.negatives import Background
from gcsearch.boosting.samples import Samples
from gcsearch.records.descriptors import Features, Segment
from gcsearch.records.learning import Model

FOLDS = 3

USUAL_LEAD = 4.0
"""The lead that is assumed before any example is held out. It counts as one example."""

PREVALENCE = 0.1
"""The share of images that a score assumes to hold the object."""

MOST_SUSPECTS = 0.4


@dataclass(frozen=True)
class Trial:
    """Cross-validation at the price of one view, whose contexts are dealt out among the folds.

    Attributes
    ----------
    examples
        The image of each instance, facing as the first view does.
    folds : (n_instances,)
        Instances of one image share a fold.
    """

    examples: Segment
    folds: NDArray[np.intp]
    background: Background
    features: Features

    def lead(
        self,
        positives: Positives,
        negatives: Samples,
        boost: Callable[[Samples, Samples], NDArray[np.int8]],
        trusted: NDArray[np.bool_],
    ) -> float:
        """By how many of their deviations an unseen example beats the ``trusted`` negatives."""
        n_folds = self.folds.max() + 1
        if n_folds == 1:
            return USUAL_LEAD
        first_view = np.arange(0, len(positives.boxes), 2)
        contexts = np.resize(first_view, max(len(first_view), n_folds))
        folds = (np.arange(len(contexts)) % n_folds).astype(np.int32)
        seen = positives.samples.weights[contexts] * (
            self.folds[positives.owners] != folds[:, None]
        )
        votes = boost(
            Samples(positives.samples.fired, seen),
            Samples(negatives.fired, negatives.weights[contexts]),
        )
        model = assemble(votes, folds, positives.boxes[contexts], self.features)
        others = scan.totals(self.background.matches(model)[0], model).max(axis=1)[:, trusted]
        own = scan.totals(scan.responses(self.examples, model), model).max(axis=1)
        leads = (own - others.mean(axis=1, keepdims=True)) / (others.std(axis=1, keepdims=True) + 1)
        unseen = leads[self.folds, np.arange(len(self.folds))]
        return float((unseen.sum() + USUAL_LEAD) / (len(unseen) + 1))


def trusted_negatives(
    votes: NDArray[np.int32], unlabelled: NDArray[np.bool_], lead: float, doubt: float = 0.01
) -> NDArray[np.bool_]:
    """Leave out the unlabelled images that may well hold the object, and a share ``doubt`` more.

    Half of those that do will score above a typical unseen example, which tells their number.
    """
    above = votes[unlabelled] > votes.mean() + lead * votes.std()
    share = min(2 * above.mean() + doubt, MOST_SUSPECTS)
    return ~unlabelled | (votes <= np.quantile(votes[unlabelled], 1 - share, method="lower"))


def calibrate(model: Model, others: NDArray[np.int32], lead: float) -> Model:
    """Make the score the posterior of two normal distributions of votes, ``lead`` apart."""
    lead = max(lead, 1)
    crossing = lead / 2 + np.log(1 / PREVALENCE - 1) / lead
    deviation = others.std() + 1
    return replace(
        model,
        midpoint=float(others.mean() + crossing * deviation),
        # Real tails are heavier than normal ones, so a long lead makes the rise no steeper.
        spread=float(max(1 / lead, lead / 7) * deviation),
    )
