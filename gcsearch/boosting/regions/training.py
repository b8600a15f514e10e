"""Learn a context of many stumps, which fires on a region that holds the object."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import joint, mining, scan
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.calibration import FOLDS, MOST_SUSPECTS, trusted_negatives
from gcsearch.boosting.negatives import FEWEST, Background, Picks
from gcsearch.boosting.postings import pack
from gcsearch.boosting.regions.examples import Shown, marked, unmarked
from gcsearch.boosting.regions.whole import FEWEST_NEGATIVES, with_whole
from gcsearch.boosting.samples import Samples
from gcsearch.errors import InputError
from gcsearch.records.descriptors import Constellation, RegionFeatures
from gcsearch.records.learning import Evidence, Example, Model, Negatives
from gcsearch.settings import TrainingSettings

PACE = joint.Pace(negative_step=0.1, positive_step=0.05, stride=16)

_MINING_TURNS = 2
_HARDEST = 100
_COMPARED_NEGATIVES = 48
_PROMINENT = 0.5  # The share of its best region's votes that an image about the object has itself.
_UNSEEN_SHARE = 1 / 3  # Of its own votes, a lone example leaves this much to others of its kind.
_HEAVY_TAIL = 1.35  # Related objects lie far out among the negatives, so a match needs more votes.
_COMPANY, _ALIKE = 4, 0.6  # How many images may join it, from this share of the way up to those.

Votes = NDArray[np.int8]
"""One weight for each dimension."""


def train(
    examples: Sequence[Example],
    negatives: Negatives,
    features: RegionFeatures,
    settings: TrainingSettings,
) -> Model:
    """Find the regions that show the object, and learn those."""
    if settings.contexts not in (None, 1, 2):
        raise InputError(
            f"A model on the {features.name} features has at most two contexts: ask for 1 to score "
            "an image by its best region alone, or for 2 to let the whole image count too."
        )
    rng = np.random.default_rng(settings.seed)
    described = [(one, one.constellation or features.describe(one.pixels)) for one in examples]
    described = [(one, own) for one, own in described if any(own.points)]
    if not described:
        raise InputError("The examples are blank. Give pictures that show the object.")
    background = _filled_up(negatives, described[0][1], rng)
    others = _whole_images(background, rng.permutation(len(background))[:_COMPARED_NEGATIVES])

    shown = [marked(one, own, features) for one, own in described if one.regions]
    if bare := [own.levels for one, own in described if not one.regions]:
        shown += unmarked(bare, shown, others, features)
    usual = others.mean(axis=(0, 1), dtype=np.float32)
    learner = _Learner(shown, background, usual, features, settings)
    return mining.learn(learner, background, np.empty((0, 2), np.intp), _MINING_TURNS, _HARDEST)


class _Learner:
    """`mining.Learner`. The first draft is the examples' mean, which also says whom to trust."""

    def __init__(
        self,
        shown: Sequence[Shown],
        background: Background,
        usual: NDArray[np.float32],
        features: RegionFeatures,
        settings: TrainingSettings,
    ) -> None:
        self.shown, self.background, self.usual = shown, background, usual
        self.features, self.settings = features, settings
        self.taught = list(shown)
        if len(shown) == 1 and background.unlabelled.any():
            self.taught += self._company(self._mean(shown))
        others = self._votes_of_negatives(self._mean(self.taught))
        self.safe = ~background.unlabelled | (others <= np.quantile(others, 1 - MOST_SUSPECTS))

    def draft(self, turn: int, picks: Picks) -> mining.Draft:
        votes = self._boost(self.taught, picks) if turn else self._mean(self.taught)
        return mining.Draft(self._model(votes), lambda _: self.safe)

    def finish(self, picks: Picks, trusted: NDArray[np.bool_]) -> mining.Fit:
        votes, unlabelled = self._boost(self.taught, picks), self.background.unlabelled
        model, (others, unseen) = self._model(votes), self._cross_validate(votes, picks)
        if unlabelled.any():  # Mining spared far more of them than can hold the object.
            trusted = trusted_negatives(others, unlabelled, _lead(unseen, others))
        wholes = [one.regions[0] for one in self.shown if self._prominent(one, votes)]
        enough = 2 * len(wholes) >= len(self.shown) and trusted.sum() >= FEWEST_NEGATIVES
        if enough and self.settings.contexts != 1:
            booster = self.settings.booster
            model = with_whole(
                model, np.stack(wholes), self.background, trusted, self.features, booster
            )
        # The threshold is set for the best region alone, so that a small object can reach it.
        return mining.Fit(model, others[trusted], _HEAVY_TAIL * _lead(unseen, others[trusted]))

    def _prominent(self, example: Shown, votes: Votes) -> bool:
        whole = (example.regions[0] - self.usual) @ votes
        return bool(whole >= _PROMINENT * self._best(example, votes))

    def _company(self, votes: Votes) -> list[Shown]:
        """The few unlabelled regions that are so like a lone example that they join it."""
        others = self._votes_of_negatives(votes)
        low, unseen = np.quantile(others, 0.3), _UNSEEN_SHARE * self._best(self.shown[0], votes)
        alike = self.background.unlabelled & (others > low + _ALIKE * (unseen - low))
        images = np.flatnonzero(alike)[np.argsort(-others[alike], kind="stable")[:_COMPANY]]
        regions = self.background.matches(self._model(votes))[1][0, 0, images]
        fired = self.background.fired(images, regions.astype(np.intp))
        return [Shown(one, one) for one in fired[:, None]]

    def _cross_validate(self, votes: Votes, picks: Picks) -> tuple[NDArray[np.int32], float]:
        """The votes of each negative and of a typical example, from models that never saw them."""
        others = self._votes_of_negatives(votes)
        if len(self.shown) == 1:
            return others, _UNSEEN_SHARE * self._best(self.shown[0], votes)
        unseen = []
        for fold in range(min(FOLDS, len(self.shown))):
            seen = [one for at, one in enumerate(self.shown) if at % FOLDS != fold]
            own = self._boost(seen, picks[picks[:, 0] % FOLDS != fold])
            others[fold::FOLDS] = self._votes_of_negatives(own)[fold::FOLDS]
            unseen += [self._best(one, own) for one in self.shown[fold::FOLDS]]
        return others, float(np.median(unseen))

    def _mean(self, seen: Sequence[Shown]) -> Votes:
        """The stumps in which the examples differ most from the usual region."""
        lean = np.mean([one.positives.mean(axis=0) for one in seen], axis=0) - self.usual
        strongest = np.argsort(-np.abs(lean), kind="stable")[: self.features.model_shape.rounds]
        votes = np.zeros(len(lean), np.int8)
        votes[strongest] = np.where(lean[strongest] < 0, -1, 1)
        return votes

    def _boost(self, seen: Sequence[Shown], picks: Picks) -> Votes:
        counts = [len(one.positives) for one in seen]
        shares = np.repeat(np.reciprocal(counts, dtype=np.float32), counts)
        positives = Samples(np.concatenate([one.positives for one in seen]), shares[None])
        negatives = self.background.samples(picks, 1)
        rounds = self.settings.rounds or self.features.model_shape.rounds
        return np.asarray(
            mining.boost(self.settings.booster, positives, negatives, rounds, PACE)[0]
        )

    def _best(self, example: Shown, votes: Votes) -> float:
        return float(((example.regions - self.usual) @ votes).max())

    def _votes_of_negatives(self, votes: Votes) -> NDArray[np.int32]:
        model = self._model(votes)
        return scan.votes_from(self.background.responses(model), model)

    def _model(self, votes: Votes) -> Model:
        """Biased so that the usual region gets no votes, which lets folds be compared."""
        shapes = np.concatenate([one.shapes for one in self.shown])
        shape = np.median(shapes, axis=0) if len(shapes) else np.array([0, 0, 1, 1])
        boxes = shape[None].astype(np.float32)
        model = assemble(votes[None], np.zeros(1, np.int32), boxes, self.features)
        bias = np.full((1, 1), -round(float(self.usual @ votes)), np.int32)
        return replace(model, biases=bias)


def _lead(unseen: float, others: NDArray[np.int32]) -> float:
    return float((unseen - others.mean()) / (others.std() + 1))


def _whole_images(background: Background, images: NDArray[np.intp]) -> NDArray[np.uint8]:
    """(n_images, n_regions, dims)."""
    count = sum(background.negatives.segments[0].points)
    fired = background.fired(images.repeat(count), np.tile(np.arange(count), len(images)))
    return fired.reshape(len(images), count, -1)


def _filled_up(negatives: Negatives, like: Constellation, rng: np.random.Generator) -> Background:
    """Too few negatives are made up with noise: a network would know a jumbled example."""
    missing = FEWEST - len(negatives.slots)
    if missing <= 0:
        return Background(negatives)
    noise = rng.integers(2, size=(missing, *like.levels.shape), dtype=np.uint8)
    segment = pack([replace(like, levels=levels) for levels in noise], np.ones((missing, 2)), 1)
    slots = np.column_stack([np.full(missing, len(negatives.segments)), np.arange(missing)])
    evidence = np.full(missing, Evidence.OTHER_LABEL, np.uint8)
    return Background(
        replace(
            negatives,
            segments=[*negatives.segments, segment],
            slots=np.concatenate([negatives.slots, slots]),
            evidence=np.concatenate([negatives.evidence, evidence]),
        )
    )
