"""Learn the weights of labelled images."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from gcsearch.distances import voting
from gcsearch.distances.matching import Targets
from gcsearch.distances.scales import fair_nearness, leading, reaches
from gcsearch.distances.solver import Floats, solve
from gcsearch.distances.triplets import Spread, Triplets, choose_triplets
from gcsearch.errors import InputError
from gcsearch.records.patches import Patches, Recipe, Tuning, Weights
from gcsearch.records.results import Progress

Labels = Sequence[Collection[str]]
"""Each image's labels. Two images are of the same class if they share one."""

GROUP_IMAGES = 4096
"""The most images that are learned together, which bounds the memory."""
_CLASSMATES = 16
_PROBES = 64

_COSTS = 0.025, 0.0015, 0.006, 0.1, 0.4
_CLEAR_GAIN = 1.02  # The first C stands unless another does this much better.
_HELD_OUT = 0.2
_TRIAL_PASSES, _MOST_PASSES = 2, 12
_TOLERANCE = 0.03


@dataclass(frozen=True)
class Learned:
    """The weights of a group of images, and how they came about."""

    weights: Weights
    tuning: Tuning
    triplets: int
    passes: int


def check_labels(labels: Labels) -> None:
    """Refuse labels from which no triplet can be made."""
    members = _members(labels)
    if not labels:
        raise InputError("No image has a label: label examples of at least two classes.")
    if all(len(images) == len(labels) for images in members.values()):
        raise InputError(
            f"Every labelled image is a {min(members)!r}, so there is nothing to tell it from: "
            "label examples of a second class."
        )
    if all(len(images) == 1 for images in members.values()):
        raise InputError("No two images share a label: label a second example of some class.")


def choose_probes(n_images: int) -> NDArray[np.intp]:
    """The images that stand for the whole collection."""
    return np.sort(np.random.default_rng(0).permutation(n_images)[:_PROBES])


def split_into_groups(labels: Labels) -> list[NDArray[np.intp]]:
    """As few groups as memory allows, each with many classes and every image among classmates."""
    n_groups = -(-len(labels) // (GROUP_IMAGES - 2 * _CLASSMATES))
    rng = np.random.default_rng(0)
    groups: list[list[int]] = [[] for _ in range(n_groups)]
    for images in _members([[min(names)] for names in labels]).values():
        for hand in np.array_split(rng.permutation(images), max(1, len(images) // _CLASSMATES)):
            min(groups, key=len).extend(hand)
    return [np.sort(group) for group in groups]


def learn(
    patches: Patches,
    counts: tuple[int, ...],
    labels: Labels,
    probes: Targets,
    tuning: Tuning | None,
    spread: Spread,
    progress: Progress,
    recipe: Recipe,
) -> Learned:
    """Learn one group's weights. Without a ``tuning`` from an earlier group, find one too."""
    features, every = patches.features, np.ones((1, sum(counts)), np.uint8)

    def probed(image: int) -> NDArray[np.float16]:
        return np.asarray(probes.distances_from(features[image, None], every)[0], np.float16)

    gaps = np.array(list(spread("Probing", probed, len(features))))
    totals = gaps.sum(axis=2, dtype=np.float64)
    n_apart = np.count_nonzero(totals, axis=1)
    if not n_apart.all():
        raise InputError("The labelled images are copies of one picture: label different ones.")
    usual = (np.maximum(gaps.sum(axis=1, dtype=np.float32) / n_apart[:, None], 1)).astype(
        np.float32
    )
    deviation = np.std((totals / usual.sum(axis=1, keepdims=True))[totals > 0])
    budget, voters = 1 / (recipe.margin * np.clip(deviation, 0.02, 0.2)), recipe.voters

    triplets = choose_triplets(patches, counts, _alike(labels), usual, spread)
    references = np.flatnonzero(triplets.counts)
    if tuning is None:
        costs = [recipe.cost_scale * cost for cost in _COSTS]
        cost, temperature = _validate(
            triplets, usual, references, budget, costs, labels, voters, spread
        )
    else:
        cost, temperature = tuning.cost, tuning.temperature
    steps = solve(triplets, usual, references, budget, cost, _TOLERANCE)
    for passes, shares in enumerate(islice(steps, _MOST_PASSES), 1):  # noqa: B007
        progress("Learning weights", passes, _MOST_PASSES)
    weights = _quantised(shares / usual / budget)
    if tuning is None:
        learned = np.einsum("ipm,im->ip", gaps, weights.levels, dtype=np.float32)
        equal = np.einsum("ipm,m->ip", gaps, leading(counts), dtype=np.float64)
        near = fair_nearness(learned * weights.scales[:, None], equal)
        tuning = Tuning(cost, temperature, voters, near, near / float(np.median(reaches(totals))))
    return Learned(weights, tuning, int(triplets.counts.sum()), passes)


def _validate(
    triplets: Triplets,
    usual: Floats,
    references: NDArray[np.intp],
    budget: float,
    costs: Sequence[float],
    labels: Labels,
    voters: int,
    spread: Spread,
) -> tuple[float, float]:
    """The C that best ranks the sources of held-out references, and the temperature there."""
    shuffled = np.random.default_rng(0).permutation(references)
    held_out, rest = np.split(shuffled, [int(_HELD_OUT * len(shuffled))])

    def trial(number: int) -> tuple[float, float]:
        steps = solve(triplets, usual, rest, budget, costs[number], _TOLERANCE)
        weights = deque(islice(steps, _TRIAL_PASSES), maxlen=1)[0] / usual / budget
        precision, cases = 0.0, []
        for reference in held_out:
            rows = slice(*triplets.starts[reference : reference + 2])
            sources = triplets.sources[rows]
            distances = np.einsum("sm,sm->s", weights[sources], triplets.gaps[rows])
            order = np.argsort(distances)
            ranks = np.flatnonzero(order < triplets.same[reference]) + 1
            precision += np.mean(np.arange(1, len(ranks) + 1) / ranks)
            names = [labels[i] for i in sources[order]]
            cases.append((voting.contenders(distances[order], names, voters), labels[reference]))
        return precision, voting.fit_temperature(cases)

    precisions, temperatures = zip(*spread("Choosing C", trial, len(costs)), strict=True)
    best = int(np.argmax([_CLEAR_GAIN * precisions[0], *precisions[1:]]))
    return costs[best], temperatures[best]


def _quantised(weights: NDArray[np.floating]) -> Weights:
    scales = weights.max(axis=1).astype(np.float64) / 255
    return Weights(np.rint(weights / scales[:, None]).astype(np.uint8), scales)


def _members(labels: Labels) -> dict[str, list[int]]:
    members = defaultdict(list)
    for image, names in enumerate(labels):
        for name in names:
            members[name].append(image)
    return members


def _alike(labels: Labels) -> NDArray[np.bool_]:
    alike = np.zeros((len(labels), len(labels)), np.bool_)
    for images in _members(labels).values():
        alike[np.ix_(images, images)] = True
    return alike
