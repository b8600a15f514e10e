"""Patch features, and the weights that turn them into a distance between images."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gcsearch.records.descriptors import Pixels

EMBEDDING_BITS = 8192


class Patches(NamedTuple):
    """One image or, with a leading axis on both arrays, several.

    Attributes
    ----------
    features : (n_features, dims)
        Kind after kind, each with its most telling features first. ``dims`` is even and at most
        256, so that float32 holds every squared distance exactly.
    embedding : (EMBEDDING_BITS / 8,)
        Packed bits, of which alike images share many.
    """

    features: NDArray[np.uint8]
    embedding: NDArray[np.uint8]


class Recipe(NamedTuple):
    """How weights are best learned for one way of describing images.

    Attributes
    ----------
    margin
        In standard deviations of the distances under equal weights.
    cost_scale
        Multiplies the values of C that are tried. Few features with few mistakes need more.
    voters
        As in `Tuning`. The less a class varies, the more of its images it pays to ask.
    """

    margin: float
    cost_scale: float
    voters: int


class PatchFeatures(Protocol):
    """A way to describe images by patches. Every image gets the same number of each kind."""

    @property
    def version(self) -> int:
        """Raised whenever the same pixels would give other patches."""

    @property
    def kinds(self) -> tuple[str, ...]: ...

    @property
    def counts(self) -> tuple[int, ...]:
        """Features of each kind. A feature is only ever matched with one of its own kind."""

    @property
    def dims(self) -> int: ...

    @property
    def usual_distance(self) -> float:
        """The mean distance from a feature to the nearest one in an unrelated photo."""

    @property
    def recipe(self) -> Recipe: ...

    def describe(self, pixels: Pixels) -> Patches:
        """Describe an image of any size. Safe from threads."""

    def positions(self, features: NDArray[np.uint8]) -> NDArray[np.float64]:
        """Each feature's (x, y), as shares of the image's width and height."""


class Weights(NamedTuple):
    """Feature m of image i weighs ``scales[i] * levels[i, m]``.

    Whether learned or equal, they put an unrelated image at a distance of about 1.
    """

    levels: NDArray[np.uint8]
    scales: NDArray[np.float64]


@dataclass(frozen=True)
class Tuning:
    """What training finds out about a collection, beside the weights.

    Attributes
    ----------
    cost
        C, the price of a triplet that misses its margin.
    temperature
        The lead in distance that makes one label e times as likely as another.
    voters
        A label's distance is the mean over its nearest images: up to this many.
    near
        The distance at which an image without learned weights is put from the probes nearest it.
    usual_scale
        The scale of equal weights for an image that has not been set against the probes.
    """

    cost: float
    temperature: float
    voters: int
    near: float
    usual_scale: float
