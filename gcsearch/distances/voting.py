"""From an image's neighbours to its label. ``gcsearch.classify`` in SQL follows the same rule."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CONTENDERS = 6
"""Only the labels of the nearest neighbours compete: this many."""
STRANGER = 1.1
"""The distance of the rival "none of these", which takes the confidence of an unlike image."""
UNTRAINED_TEMPERATURE, UNTRAINED_VOTERS = 0.033, 4
_USUAL_TEMPERATURE = 0.015


class Contender(NamedTuple):
    """A label, its distance, and the indices of the neighbours behind that."""

    distance: float
    label: str
    voters: list[int]


def contenders(
    distances: NDArray[np.float64], labels: Sequence[Iterable[str]], n_voters: int
) -> list[Contender]:
    """The labels in contention, best first, given neighbours that are sorted nearest first.

    A label's distance is the mean over its nearest images: up to ``n_voters``.
    """
    voters: dict[str, list[int]] = {}
    for neighbour, names in enumerate(labels):
        for name in sorted(names):
            if name in voters or len(voters) < CONTENDERS:
                voters.setdefault(name, []).append(neighbour)
    return sorted(
        Contender(float(distances[near[:n_voters]].mean()), name, near[:n_voters])
        for name, near in voters.items()
    )


def confidence(ranked: Sequence[Contender], temperature: float) -> float:
    """The chance that the first label is right."""
    return float(_chances(ranked, np.array(temperature))[0])


def fit_temperature(cases: Iterable[tuple[Sequence[Contender], Collection[str]]]) -> float:
    """The temperature whose confidences best fit held-out images and their true labels."""
    steps = np.linspace(-2, 2, 41)
    temperatures = _USUAL_TEMPERATURE * np.exp(steps)
    surprise = 2 * steps**2  # A prior, so that a handful of right answers is not taken for proof.
    for ranked, truth in cases:
        chance = _chances(ranked, temperatures[:, None])[:, 0]
        surprise -= np.log(1e-3 + (chance if ranked[0].label in truth else 1 - chance))
    return float(temperatures[surprise.argmin()])


def _chances(ranked: Sequence[Contender], temperature: NDArray[np.float64]) -> NDArray[np.float64]:
    distances = np.array([*(contender.distance for contender in ranked), STRANGER])
    odds = np.exp((distances.min() - distances) / temperature)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
