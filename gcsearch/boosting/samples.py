"""Weighted descriptors, as boosters see them."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

PARTS = 512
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
        return Samples(self.fired, np.multiply(self.weights, changes, dtype=np.float32))


@njit(cache=True, nogil=True)
def _count(
    fired: NDArray[np.uint8], weights: NDArray[np.float32], units: NDArray[np.float32]
) -> NDArray[np.uint16]:
    """``weights @ fired`` in whole ``units``, by systematic resampling.

    Whole numbers keep the sums narrow and exact, and skip the rows that boosting has made light.
    """
    counts = np.zeros((len(weights), fired.shape[1]), np.uint16)
    draws = np.empty(PARTS + 1, np.intp)
    for context in range(len(weights)):
        # Draw k is the row at which the running weight passes k + 1/2.
        draws[:] = 0
        scale, passed = 1 / np.float64(units[context]), 0.5
        for row in range(len(fired) - 1):
            passed += weights[context, row] * scale
            draws[min(np.uintp(passed), np.uintp(PARTS))] = row + 1
        for draw in range(1, PARTS):
            draws[draw] = max(draws[draw], draws[draw - 1])
        own = counts[context]
        # Eight rows in one pass, while their sum still fits a byte: twice as fast as one by one.
        for first in range(0, PARTS, 8):
            at = draws[first : first + 8]
            a, b, c, d = fired[at[0]], fired[at[1]], fired[at[2]], fired[at[3]]
            e, f, g, h = fired[at[4]], fired[at[5]], fired[at[6]], fired[at[7]]
            for k in range(len(own)):
                own[k] += np.uint8(a[k] + b[k] + c[k] + d[k] + e[k] + f[k] + g[k] + h[k])
    return counts
