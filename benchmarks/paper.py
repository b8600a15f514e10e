"""The experiments of Amores, Sebe and Radeva with the `paper` features, beside their figures."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks import protocols
from benchmarks.harness import arguments, print_table
from benchmarks.in_memory import Index
from benchmarks.protocols import MARKED, Photo, Task, every_photo, figures
from gcsearch.boosting import joint
from gcsearch.features.histograms import RINGS, SECTORS
from gcsearch.features.paper import TANGENTS, THRESHOLDS, PaperFeatures
from gcsearch.records.explanation import Cue
from gcsearch.settings import TrainingSettings

CLASSES = ["motorbike", "airplane", "face", "spotted_cat", "car_side"]

TABLE_IV = {
    "colour": [(94.2, 0.9), (94.4, 1.5), (90.5, 1.1), (86.1, 1.6), (95.7, 1.0)],
    "grey": [(96.7, 1.3), (92.5, 1.1), (95.2, 0.9), (92.8, 0.9), (95.7, 1.0)],
}
"""The published accuracy and standard deviation for each of `CLASSES`."""

FIGURE_EXAMPLES = 40
"""The figures take many models, so each learns from fewer examples, on the first split only."""


class Booster(NamedTuple):
    """With ``sharing`` at zero, a context takes any stump that helps it, as in table II."""

    name: str
    rounds: int
    sharing: float = joint.SHARING


TABLE_IV_BOOSTER, FIGURE_9_BOOSTER = Booster("adaboost", 50), Booster("joint", 10)
CURVES = {
    "AdaBoost": [Booster("adaboost", rounds) for rounds in (1, 2, 5, 10, 25, 50, 250)],
    "Joint Boosting": [Booster("joint", rounds) for rounds in (2, 5, 10, 25)],
    "Joint Boosting, widest sharing": [Booster("joint", rounds, 0.0) for rounds in (10, 25, 50)],
}


class ShapeContexts(PaperFeatures):
    """Where contours lie, whatever their tangents and colours."""

    dims = len(RINGS) * SECTORS
    # With so few dimensions, the two rivals get finer levels: rounding must not hold them back.
    levels = 12

    def quantise(self, shares: NDArray[np.float32]) -> NDArray[np.uint8]:
        counts = np.einsum("...a->...", shares[..., :TANGENTS]) / THRESHOLDS[0][:, None]
        return np.minimum(2 * np.log2(1 + counts), self.levels).astype(np.uint8)

    def cues(self) -> list[Cue]:
        return super().cues()[:: super().dims // self.dims]


class LocalHistograms(PaperFeatures):
    """The tangents and colours within a quarter of the radius, wherever they lie there."""

    levels = 20

    @property
    def dims(self) -> int:
        return super().dims // (len(RINGS) * SECTORS)

    def quantise(self, shares: NDArray[np.float32]) -> NDArray[np.uint8]:
        near = np.einsum("sirca->sia", shares[:, :, :3])
        near /= near[..., :TANGENTS].sum(axis=2, keepdims=True)
        return np.rint(near * self.levels).astype(np.uint8)

    def cues(self) -> list[Cue]:
        return super().cues()[: self.dims]


RIVALS = {"Shape context": ShapeContexts, "Local histograms": LocalHistograms}

index_of = cache(Index)


class Result(NamedTuple):
    """The equal-error accuracy in percent, and two counts of stumps over the number of contexts."""

    accuracy: float
    tested: float
    distinct: float


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--splits", type=int, default=5, help="for table IV")
    options = parser.parse_args()
    photos = [
        one for part in ("train", "test") for one in every_photo(options.data / "paper" / part)
    ]
    tasks = {name: [halves(photos, name, n) for n in range(options.splits)] for name in CLASSES}
    results = defaultdict(list)
    for name in CLASSES:
        print(f"Learning {name}...", file=sys.stderr)
        for row, result in experiments(tasks[name]):
            results[row].append(result)
    print_table_iv(results)
    print_boosters(results)
    print_descriptors(results)


def halves(photos: Sequence[Photo], name: str, seed: int) -> Task:
    """A random half of a class and of the backgrounds to train on, with a few examples marked."""
    train, test = [], []
    for kind in (name, "background"):
        own = [photo for photo in photos if kind in photo.objects]
        Random(seed).shuffle(own)
        own[MARKED:] = [Photo(photo.path, {kind: ()}) for photo in own[MARKED:]]
        train += own[: len(own) // 2]
        test += own[len(own) // 2 :]
    return Task([name], train, test, protocols.equal_error_accuracy)


def experiments(splits: Sequence[Task]) -> Iterator[tuple[object, list[Result]]]:
    """Every row of every table, for one class."""
    # The cars are grey, so the paper tests them against grey backgrounds throughout.
    (name,) = splits[0].names
    always_grey = name == "car_side"
    index = index_of(PaperFeatures(grey=True))
    results = [run(index, task, TABLE_IV_BOOSTER) for task in splits]
    yield "grey", results
    if not always_grey:
        index = index_of(PaperFeatures())
        results = [run(index, task, TABLE_IV_BOOSTER) for task in splits]
    yield "colour", results

    examples = [photo for photo in splits[0].train if name in photo.objects][:FIGURE_EXAMPLES]
    task = replace(splits[0], train=examples + splits[0].negatives(name))
    for booster in chain(*CURVES.values()):
        yield booster, [run(index, task, booster)]
    for title, rival in RIVALS.items():
        yield title, [run(index_of(rival(always_grey)), task, FIGURE_9_BOOSTER)]


def run(index: Index, task: Task, booster: Booster) -> Result:
    settings = TrainingSettings(booster.name, rounds=booster.rounds)
    with patch.object(joint, "SHARING", booster.sharing):
        (accuracy,) = figures(task, partial(index.answer, settings=settings)).values()
    weights = index.models[-1].weights
    contexts, distinct = weights.shape
    return Result(100 * accuracy, np.count_nonzero(weights) / contexts, distinct / contexts)


Results = dict[object, list[list[Result]]]


def print_table_iv(results: Results) -> None:
    rows = []
    for kind, published in TABLE_IV.items():
        accuracies = [[one.accuracy for one in splits] for splits in results[kind]]
        ours = [(fmean(splits), pstdev(splits)) for splits in accuracies]
        for source, cells in (("the paper", published), ("ours", ours)):
            shown = [f"{mean:.1f} ({deviation:.1f})" for mean, deviation in cells]
            rows.append([f"{kind}, {source}", *shown, f"{fmean(mean for mean, _ in cells):.1f}"])
    print_table(["Table IV", *CLASSES, "Mean"], rows)


def print_boosters(results: Results) -> None:
    rows = [
        [title, booster.rounds, *(f"{one:.1f}" for one in np.mean(results[booster], axis=(0, 1)))]
        for title, curve in CURVES.items()
        for booster in curve
    ]
    per_context = "Stumps tested per context", "Distinct stumps per context"
    print_table(["Figures 6 and 7", "Rounds", "Mean accuracy", *per_context], rows)


def print_descriptors(results: Results) -> None:
    rows = []
    for title, row in {"GC": FIGURE_9_BOOSTER, **{title: title for title in RIVALS}}.items():
        accuracies = [splits[0].accuracy for splits in results[row]]
        rows.append([title, *(f"{one:.1f}" for one in [*accuracies, fmean(accuracies)])])
    print_table(["Figure 9", *CLASSES, "Mean"], rows)


if __name__ == "__main__":
    main()
