"""Weighted descriptors, as boosters see them."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

PARTS = 1024
"""The resolution of a context's weights."""


@dataclass(frozen=True)
class Samples:
    """The positives, or the negatives, of every context.

    Attributes
    ----------
    fired : (n_descriptors, n_stumps)
        One where the stump fires, else zero.
    weights : (n_contexts, n_descriptors)
        Not negative, and not all zero for any context. Only their ratios matter.
    """

    fired: NDArray[np.uint8]
    weights: NDArray[np.float32]

    def firing_rates(self) -> NDArray[np.float32]:
        """The (n_contexts, n_stumps) weighted share of descriptors on which each stump fires."""
        units = self.weights.sum(axis=1) / PARTS
        rates: NDArray[np.float32] = _count(self.fired, self.weights, units) / np.float32(PARTS)
        return rates

    def reweighted(self, stumps: NDArray[np.intp], factors: NDArray[np.float32]) -> "Samples":
        """Scale each context's weights by its factor, where its stump fires."""
        root = np.sqrt(factors)[:, None]  # Half up and half down keeps them clear of overflow.
        changes = self.fired[:, stumps].T.copy() * (root - 1 / root) + 1 / root
        return Samples(self.fired, self.weights * changes)


@njit(cache=True, nogil=True)
def _count(
    fired: NDArray[np.uint8], weights: NDArray[np.float32], units: NDArray[np.float32]
) -> NDArray[np.uint16]:
    """``weights @ fired`` in whole ``units``, each rounding error being carried to the next row.

    Whole numbers keep the sums narrow and exact, and skip the rows that boosting has made light.
    """
    counts = np.zeros((len(weights), fired.shape[1]), np.uint16)
    for context in range(len(weights)):
        own, scale, owed = counts[context], 1 / np.float64(units[context]), 0.5
        for descriptor in range(len(fired)):
            owed += weights[context, descriptor] * scale
            if owed >= 1:
                parts, row = np.uint16(owed), fired[descriptor]
                owed -= parts
                for stump in range(len(own)):
                    own[stump] += parts * row[stump]
    return counts
