"""Put equal weights on the scale of learned ones, with a few labelled images as probes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gcsearch.distances.matching import Bytes, Targets
from gcsearch.records.patches import PatchFeatures, Weights

_LEADING = 64  # More features of a kind would slow a query down, and rank little better.
_NEAR_PROBES = 0.05
_NEAR_PAIRS = 0.02
_LEAST_SCALE = 0.9  # An image that is far from everything, such as a blank one, stays far.


def equal_weights(features: Bytes, scales: NDArray[np.float64] | float) -> Weights:
    """The same weight for all features of an image."""
    return Weights(np.ones(features.shape[:2], np.uint8), np.zeros(len(features)) + scales)


def untrained_scale(kind: PatchFeatures) -> float:
    """The scale of every image's equal weights before any training."""
    return 1 / (sum(kind.counts) * kind.usual_distance)


def leading(counts: Sequence[int]) -> Bytes:
    """The levels of an image that is set beside trained ones: one for the first of each kind."""
    return np.concatenate([np.arange(count) < _LEADING for count in counts]).astype(np.uint8)


def reaches(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each image is from its nearest probes, given (n_images, n_probes) distances.

    A plain image is fairly near to everything. Dividing by this keeps it out of every result.
    Copies do not count, so the answer is NaN for an image of which all probes are copies.
    """
    ordered = np.sort(np.where(totals > 0, totals, np.nan), axis=1)
    places = np.rint(_NEAR_PROBES * (np.count_nonzero(totals, axis=1) - 1)).astype(np.intp)
    return np.asarray(ordered[np.arange(len(totals)), places])


def fair_nearness(learned: NDArray[np.float64], totals: NDArray[np.float64]) -> float:
    """`Tuning.near`: with it, equal weights give as many short distances as learned ones do.

    Both arrays are (n_images, n_probes): the learned distances, and those under `leading`.
    """
    apart = totals > 0
    relative = totals / reaches(totals)[:, None]
    return float(
        np.quantile(learned[apart], _NEAR_PAIRS) / np.quantile(relative[apart], _NEAR_PAIRS)
    )


def scaled_equally(features: Bytes, probes: Targets, near: float, usual_scale: float) -> Weights:
    """Equal weights that put each image at the distance ``near`` from its nearest probes."""
    levels = np.tile(leading(probes.counts), (len(features), 1))
    totals = probes.weighted_from(features, Weights(levels, np.ones(len(features))))
    least = _LEAST_SCALE * usual_scale / levels.mean()
    return Weights(levels, np.fmax(near / reaches(totals), least))
