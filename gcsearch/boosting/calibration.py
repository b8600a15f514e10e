"""How well unseen examples stand out, and what that means for scores and unlabelled images."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.correspondence import Positives
from gcsearch.boosting.negatives import Background, Picks
from gcsearch.boosting.samples import Samples
from gcsearch.records.descriptors import Features, Segment
from gcsearch.records.learning import Model

FOLDS = 3

USUAL_LEAD = 4.0
"""The lead that is assumed of a lone example, which cannot be held out."""

PREVALENCE = 0.1
"""The share of images that a score assumes to hold the object."""

MOST_SUSPECTS = 0.4


class Outcome(NamedTuple):
    """How images score when they are held out, in deviations above the negatives' mean.

    ``standings`` are those of the negatives, and ``lead`` is that of a typical example.
    """

    standings: NDArray[np.float64]
    lead: float


@dataclass(frozen=True)
class Trial:
    """Cross-validation at the price of one fit, whose contexts are dealt out among the folds.

    Attributes
    ----------
    examples
        The image of each instance.
    folds : (n_instances,)
        Instances of one image share a fold.
    """

    examples: Segment
    folds: NDArray[np.intp]
    background: Background
    features: Features

    def run(
        self,
        positives: Positives,
        picks: Picks,
        boost: Callable[[Samples, Samples], NDArray[np.int8]],
        counted: NDArray[np.bool_],
    ) -> Outcome:
        """Score each image by contexts that never saw it. ``counted`` negatives set the scale."""
        n_contexts = len(positives.boxes)
        turns = np.arange(max(n_contexts, 2 * FOLDS), dtype=np.int32)
        contexts, folds = turns % n_contexts, turns // 2 % FOLDS
        several = self.folds.any()
        seen = (self.folds[positives.owners] != folds[:, None]) | (not several)
        negatives = self.background.samples(picks, len(turns))
        negatives.weights[:, :-1] *= picks[:, 0] % FOLDS != folds[:, None]
        votes = boost(
            Samples(positives.samples.fired, positives.samples.weights[contexts] * seen), negatives
        )
        model = assemble(votes, 2 * folds + turns % 2, positives.boxes[contexts], self.features)
        others, own = (
            scan.totals(responses, model).max(axis=1)
            for responses in (
                self.background.responses(model),
                scan.responses(self.examples, model),
            )
        )
        mean, deviation = others[:, counted].mean(axis=1), others[:, counted].std(axis=1) + 1

        def standings(totals: NDArray[np.int32], folds: NDArray[np.intp]) -> NDArray[np.float64]:
            by_view = ((totals.T - mean) / deviation).reshape(-1, FOLDS, 2)
            return np.asarray(by_view[np.arange(len(folds)), folds].max(axis=1))

        rest = standings(others, np.arange(len(counted)) % FOLDS)
        mean_rest, deviation_rest = rest[counted].mean(), rest[counted].std() + 1e-6
        lead = (np.median(standings(own, self.folds)) - mean_rest) / deviation_rest
        return Outcome((rest - mean_rest) / deviation_rest, float(lead) if several else USUAL_LEAD)


def trusted_negatives(
    votes: NDArray[Any],
    unlabelled: NDArray[np.bool_],
    lead: float,
    doubt: float = 0.01,
    ranking: NDArray[Any] | None = None,
) -> NDArray[np.bool_]:
    """Leave out the unlabelled images that may well hold the object, and a share ``doubt`` more.

    Half of those that do will have more ``votes`` than a typical unseen example, which tells their
    number. A ``ranking`` may tell better than the votes which they are.
    """
    above = votes[unlabelled] > votes.mean() + lead * votes.std()
    share = min(2 * above.mean() + doubt, MOST_SUSPECTS)
    order = np.argsort(-(votes if ranking is None else ranking), kind="stable")
    count = min(int(np.ceil(share * len(above))), len(votes) // 2)
    trusted = np.ones(len(votes), np.bool_)
    trusted[order[unlabelled[order]][:count]] = False
    return trusted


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
