"""What similar images, classification and their training return."""

from dataclasses import dataclass

from gcsearch.records.results import Failure


@dataclass(frozen=True)
class Neighbour:
    """A stored image and its distance to a query: 0 for a copy, about 1 if unrelated."""

    key: str
    path: str | None
    distance: float
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Classification:
    """An image's likeliest label, the chance that it is right, and the images behind it."""

    path: str | None
    label: str
    confidence: float
    neighbours: tuple[Neighbour, ...]


@dataclass(frozen=True)
class Classifications:
    """The labels of many files, and the files that could not be read."""

    results: list[Classification]
    failures: list[Failure]


@dataclass(frozen=True)
class DistanceTraining:
    """What a training learned from, the C that it chose, and the share of its weights at zero."""

    images: int
    classes: int
    triplets: int
    c: float
    passes: int
    zero_weights: float


@dataclass(frozen=True)
class Match:
    """A feature of a stored image and the nearest in another, as (x, y) in each one's pixels.

    ``weight`` times ``distance``, summed over an image's features, is the distance between the two.
    """

    kind: str
    weight: float
    distance: float
    source: tuple[float, float]
    target: tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """The distance from a stored image to another image, feature by feature, heaviest first."""

    key: str
    distance: float
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class Quality:
    """Mean class accuracy and retrieval mean AP, from at most ``examples`` images a class."""

    examples: int
    accuracy: float
    mean_ap: float
    equal_weights_accuracy: float
    equal_weights_mean_ap: float


@dataclass(frozen=True)
class DistanceEvaluation:
    """How held-out images fare.

    ``confusion[i][j]`` counts the images of ``labels[i]`` that were given ``labels[j]``. The last
    of ``by_examples`` used every example, and is the one that the other figures are about.
    """

    examples: int
    held_out: int
    accuracy: float
    mean_ap: float
    labels: list[str]
    confusion: list[list[int]]
    by_examples: list[Quality]
