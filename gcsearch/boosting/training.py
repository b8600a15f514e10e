"""Learn a constellation of contexts from examples (Amores, Sebe and Radeva, section IV)."""

import threading
from collections.abc import Sequence, Sized
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gcsearch.boosting import joint, mining, scan
from gcsearch.boosting.assembly import assemble, weigh_contexts, weigh_views
from gcsearch.boosting.calibration import FOLDS, Outcome, Trial, trusted_negatives
from gcsearch.boosting.correspondence import Correspondence
from gcsearch.boosting.discovery import discover, found_in, whole_frames
from gcsearch.boosting.instances import Instance, Shot, index, shoot, transplant
from gcsearch.boosting.negatives import Background, Picks, gather
from gcsearch.boosting.postings import pack
from gcsearch.boosting.regions import training as regions_training
from gcsearch.boosting.samples import Samples
from gcsearch.errors import InputError
from gcsearch.parallel import aside
from gcsearch.records.descriptors import Features, RegionFeatures
from gcsearch.records.labels import Box, Region
from gcsearch.records.learning import Example, Model, Negatives
from gcsearch.settings import TrainingSettings


class _Markable(Protocol):
    @property
    def regions(self) -> Sized: ...


Item = TypeVar("Item")
Markable = TypeVar("Markable", bound=_Markable)

DRAFTS = ((16, 0.2), (24, 0.05), (32, 0.01))
"""The models that only serve to re-match and to mine hard negatives: their rounds, and the share
of unlabelled images that each spares for the next one to judge."""

HARDEST = 25
"""The images from which each context takes its best match, at each turn of mining."""

MOST_EXAMPLES = 500
MOST_INSTANCES = 96
"""Features at points take fewer examples, since each is described anew, and mirrored."""

MOST_COPIES = 32
RANDOM_NEGATIVES = 400
FEWEST_TO_DISCOVER = 3

_ONE_AT_A_TIME = threading.Lock()  # Overlapping limits on BLAS would not be undone in order.


def train(
    examples: Sequence[Example],
    negatives: Negatives,
    features: Features,
    settings: TrainingSettings,
) -> Model:
    """Learn the object that ``examples`` share. The same arguments give the same model."""
    examples = most_telling(examples, features)
    # The products are small, and more BLAS threads would spin on the cores that the kernels need.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        if isinstance(features, RegionFeatures):
            return regions_training.train(examples, negatives, features, settings)
        return _train_on_points(examples, negatives, features, settings)


def most_telling(examples: Sequence[Markable], features: Features) -> list[Markable]:
    """As many as are worth learning from, in their order: marked ones first, each kind evenly."""
    most = MOST_EXAMPLES if isinstance(features, RegionFeatures) else MOST_INSTANCES
    taken: list[int] = []
    for marked in (True, False):
        kind = [at for at, one in enumerate(examples) if bool(one.regions) == marked]
        taken += _evenly(kind, most - len(taken))
    return [examples[at] for at in sorted(taken)]


def _train_on_points(
    examples: Sequence[Example],
    negatives: Negatives,
    features: Features,
    settings: TrainingSettings,
) -> Model:
    rng = np.random.default_rng(settings.seed)
    marked, unmarked = _describe(examples, features)
    shots = [*(instance.shot for instance in marked), *unmarked]
    background = gather(negatives, [shot.pixels for shot in shots], features, rng)

    def learn(instances: Sequence[Instance], in_colour: bool) -> Model:
        return _Learner(instances, in_colour, background, features, settings, rng).learn()

    if not unmarked:
        found: list[Instance] = []
    elif marked:
        found, _ = found_in(unmarked, learn(marked, in_colour=False), features)
    elif len(unmarked) >= FEWEST_TO_DISCOVER:
        random = background.fired(*background.draw(RANDOM_NEGATIVES // 2, rng).T)
        others = index(background.negatives.backdrops, features)
        found = discover(unmarked, others, random, features, bool(background.unlabelled.any()))
    else:
        found = whole_frames(unmarked)
    return learn([*marked, *found], in_colour=True)


def _describe(examples: Sequence[Example], features: Features) -> tuple[list[Instance], list[Shot]]:
    """The marked objects, as many as are worth learning from, and the unmarked images."""
    shots = shoot([one.pixels for one in examples], features)
    pairs = zip(shots, examples, strict=True)
    shown = [(shot, _visible_regions(one)) for shot, one in pairs if not shot.blank]
    if not shown:
        raise InputError("The examples are blank. Give pictures that show the object.")
    instances = [Instance(shot, one, marked=True) for shot, regions in shown for one in regions]
    return _evenly(instances, MOST_INSTANCES), [shot for shot, regions in shown if not regions]


def _visible_regions(example: Example) -> list[Region]:
    """The regions, cut to the image, that still cover a pixel."""
    regions = []
    for region in example.regions:
        corner, extent = np.reshape(region.box, (2, 2))
        start, stop = np.clip([corner, corner + extent], 0, example.pixels.shape[1::-1])
        if (stop - start >= 1).all():
            regions.append(replace(region, box=Box(*start, *(stop - start))))
    return regions


def _evenly(items: Sequence[Item], most: int) -> list[Item]:
    count = min(len(items), most)
    return [items[at * len(items) // count] for at in range(count)]


class _Learner:
    """`mining.Learner`. Each draft re-matches the contexts, and judges the unlabelled images."""

    def __init__(
        self,
        instances: Sequence[Instance],
        in_colour: bool,
        background: Background,
        features: Features,
        settings: TrainingSettings,
        rng: np.random.Generator,
    ) -> None:
        self.instances, self.in_colour, self.background = instances, in_colour, background
        self.features, self.settings = features, settings
        self.n_contexts = settings.contexts or features.model_shape.contexts
        self.random = background.draw(RANDOM_NEGATIVES, rng)
        copies = transplant(instances[:MOST_COPIES], background.negatives.backdrops, features, rng)
        fired = background.fired(*self.random.T)
        self.parts = Correspondence(instances, copies, self.n_contexts, fired, features)
        self.trial, self.positives = self._trial(), self.parts.match()

    def learn(self) -> Model:
        return mining.learn(self, self.background, self.random, len(DRAFTS), HARDEST)

    def draft(self, turn: int, picks: Picks) -> mining.Draft:
        (rounds, doubt), unlabelled = DRAFTS[turn], self.background.unlabelled
        everyone = np.ones(len(self.background), np.bool_)
        judged = self._held_out(picks, rounds, everyone) if unlabelled.any() else None
        votes, model = self._fit(picks, rounds, joint.USUAL_PACE)
        self.positives = self.parts.match(votes)

        def trust(responses: scan.Sums) -> NDArray[np.bool_]:
            if not judged:
                return everyone
            # The draft is the better judge, but has learned some of these images by heart.
            (standings, lead), drafted = judged.result(), scan.votes_from(responses, model)
            ranking = standings + drafted / (drafted.std() + 1)
            return trusted_negatives(standings, unlabelled, lead, doubt, ranking)

        return mining.Draft(model, trust)

    def finish(self, picks: Picks, trusted: NDArray[np.bool_]) -> mining.Fit:
        held_out = self._held_out(picks, DRAFTS[-1][0], trusted)
        shape = self.features.model_shape
        pace = _pooled(len(self.instances)) if shape.pooled else joint.USUAL_PACE
        votes, model = self._fit(picks, self.settings.rounds or shape.rounds, pace)
        others = self.background.responses(model)[..., trusted]
        model = weigh_contexts(model, votes, self.positives.samples, others)
        model = weigh_views(model, others, [one.size for one in self.instances], self.parts.flipped)
        return mining.Fit(model, scan.votes_from(others, model), held_out.result().lead)

    def _fit(self, picks: Picks, rounds: int, pace: joint.Pace) -> tuple[NDArray[np.int8], Model]:
        negatives = self.background.samples(picks, self.n_contexts)
        votes = self._boost(self.positives.samples, negatives, rounds, pace)
        return votes, assemble(votes, self.parts.views, self.positives.boxes, self.features)

    def _held_out(self, picks: Picks, rounds: int, counted: NDArray[np.bool_]) -> Future[Outcome]:
        boost = partial(self._boost, rounds=rounds, pace=joint.USUAL_PACE)
        return aside(partial(self.trial.run, self.positives, picks, boost, counted))

    def _boost(
        self, positives: Samples, negatives: Samples, rounds: int, pace: joint.Pace
    ) -> NDArray[np.int8]:
        if not self.in_colour:
            grey = np.repeat(
                [cue.colour is None for cue in self.features.cues()], self.features.levels
            )
            positives = replace(positives, fired=positives.fired * grey)
            negatives = replace(negatives, fired=negatives.fired * grey)
        return mining.boost(self.settings.booster, positives, negatives, rounds, pace)

    def _trial(self) -> Trial:
        shots = [instance.shot for instance in self.instances]
        images = np.cumsum([0, *(one is not other for one, other in pairwise(shots))])
        sides, frames = [shot.sides[0] for shot in shots], [shot.frame for shot in shots]
        examples = pack(sides, frames, self.features.levels)
        return Trial(examples, images % FOLDS, self.background, self.features)


def _pooled(n_instances: int) -> joint.Pace:
    """Halves the lists that a scan fetches. The fewer the instances, the sooner learned by heart.

    Drafts go without a pool, as they would tell worse which unlabelled images hold the object.
    """
    return joint.Pace(negative_step=0.85, positive_step=0.002 * n_instances, pool=8)
