"""Learn a context that fires on a region with the object, and one for an image all about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import adaboost, joint
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.calibration import FOLDS, MOST_SUSPECTS, calibrate, trusted_negatives
from gcsearch.boosting.negatives import FEWEST, Background, Picks
from gcsearch.boosting.postings import pack
from gcsearch.boosting.regions.examples import Shown, marked, unmarked
from gcsearch.boosting.samples import Samples
from gcsearch.errors import InputError
from gcsearch.records.descriptors import WHOLE_MARKS, Constellation, RegionFeatures
from gcsearch.records.learning import Evidence, Example, Model, Negatives
from gcsearch.settings import TrainingSettings

ROUNDS = 768
PACE = joint.Pace(negative_step=0.1, positive_step=0.05, stride=16)

_WHOLE_ROUNDS = 256
_WHOLE_PACE = joint.Pace(negative_step=0.2, positive_step=0.1, stride=16)
_WHOLE_GAIN = 2
_WHOLE_FLOOR = 3  # In deviations of the negatives: under it, a small object is at no disadvantage.
_WHOLE_NEGATIVES = 100  # Fewer would be learned by heart, and leave the floor too low.
_PROMINENT = 0.5  # The share of its best region's votes that an image about the object has itself.

_MINING_TURNS = 2
_HARDEST = 100
_COMPARED_NEGATIVES = 48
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
    """Start from the examples' mean, then mine hard negatives and boost, and again."""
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
    return _Learner(shown, background, usual, features, settings).learn()


@dataclass(frozen=True)
class _Learner:
    shown: Sequence[Shown]
    background: Background
    usual: NDArray[np.float32]
    features: RegionFeatures
    settings: TrainingSettings

    def learn(self) -> Model:
        unlabelled = self.background.unlabelled
        votes, found = self._mean(self.shown), []
        if len(self.shown) == 1 and unlabelled.any():
            found = self._company(votes)
            votes = self._mean([*self.shown, *found])
        others = self._votes_of_negatives(votes)
        safe = ~unlabelled | (others <= np.quantile(others, 1 - MOST_SUSPECTS))
        picks = np.empty((0, 2), np.intp)
        for _ in range(_MINING_TURNS):
            draft = self._model(votes)
            hardest = self.background.hardest(
                draft, *self.background.matches(draft), safe, _HARDEST
            )
            picks = np.concatenate([picks, hardest])
            votes = self._boost([*self.shown, *found], picks)

        others, unseen = self._cross_validate(votes, picks)
        trusted = np.arange(len(others))
        if unlabelled.any():
            trusted = trusted[trusted_negatives(others, unlabelled, _lead(unseen, others))]
        lead = _HEAVY_TAIL * _lead(unseen, others[trusted])
        model = calibrate(self._model(votes), others[trusted], lead)
        prominent = [one for one in self.shown if self._prominent(one, votes)]
        enough = 2 * len(prominent) >= len(self.shown) and len(trusted) >= _WHOLE_NEGATIVES
        if self.settings.contexts == 1 or not enough:
            return model
        return self._with_whole(model, votes, prominent, trusted)

    def _prominent(self, example: Shown, votes: Votes) -> bool:
        whole = (example.regions[0] - self.usual) @ votes
        return bool(whole >= _PROMINENT * self._best(example, votes))

    def _with_whole(
        self, model: Model, votes: Votes, prominent: Sequence[Shown], trusted: NDArray[np.intp]
    ) -> Model:
        """Add a context that reads the whole image alone, and only ever adds votes."""
        wholes = np.stack([one.regions[0] for one in prominent])
        positives = Samples(wholes, np.ones((1, len(wholes)), np.float32))
        negatives = self.background.samples(np.column_stack([trusted, 0 * trusted]), 1)
        own = self._fit(positives, negatives, _WHOLE_ROUNDS, _WHOLE_PACE)
        others = negatives.fired[:-1, :-WHOLE_MARKS] @ own[:-WHOLE_MARKS].astype(np.float32)
        own[-WHOLE_MARKS:] = _WHOLE_ROUNDS // WHOLE_MARKS  # More than another region can make up.
        floor = _WHOLE_ROUNDS + round(float(others.mean() + _WHOLE_FLOOR * others.std()))
        both = assemble(
            np.stack([votes, own]), np.zeros(2, np.int32), model.boxes[[0, 0]], self.features
        )
        return replace(
            both,
            floors=np.append(model.floors, np.int32(floor)),
            gains=np.array([1, _WHOLE_GAIN], np.int32),
            biases=model.biases - _WHOLE_GAIN * floor,
            midpoint=model.midpoint,
            spread=model.spread,
        )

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
        strongest = np.argsort(-np.abs(lean), kind="stable")[:ROUNDS]
        votes = np.zeros(len(lean), np.int8)
        votes[strongest] = np.where(lean[strongest] < 0, -1, 1)
        return votes

    def _boost(self, seen: Sequence[Shown], picks: Picks) -> Votes:
        counts = [len(one.positives) for one in seen]
        shares = np.repeat(np.reciprocal(counts, dtype=np.float32), counts)
        samples = (
            Samples(np.concatenate([one.positives for one in seen]), shares[None]),
            self.background.samples(picks, 1),
        )
        return self._fit(*samples, self.settings.rounds or ROUNDS, PACE)

    def _fit(self, positives: Samples, negatives: Samples, rounds: int, pace: joint.Pace) -> Votes:
        if self.settings.booster == "adaboost":
            return np.asarray(adaboost.fit(positives, negatives, rounds)[0])
        return np.asarray(joint.fit(positives, negatives, rounds, pace)[0])

    def _best(self, example: Shown, votes: Votes) -> float:
        return float(((example.regions - self.usual) @ votes).max())

    def _votes_of_negatives(self, votes: Votes) -> NDArray[np.int32]:
        model = self._model(votes)
        sums = self.background.matches(model)[0][0, 0].astype(np.int32)
        return np.asarray(sums + model.biases[0, 0])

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
