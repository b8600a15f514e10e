"""The large-margin problem over all images' weights at once, solved in the dual.

With x[j, i] the distances from image j's features to image i, each over its usual value::

    minimise    |W|^2 / 2 + C * sum of max(0, 1 - (W[k] . x[k, i] - W[j] . x[j, i]))
    subject to  W >= 0,  and sum(W[j]) = budget for every image j

The sum runs over triplets: j is of reference i's class, and k is not. The budget is not in the
slides. It puts unrelated images at the same distance from every image, which the triplets would
otherwise have to teach over many passes, and it lets x be centred on zero.

Each step maximises the dual in one triplet's variable a, within 0..C. Then
``W = max(0, sum of a * X + shift)``, where an image's shift is the multiplier of its budget.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.distances.triplets import Triplets

Floats = NDArray[np.float32]
_ZERO = np.float32(0)


def solve(
    triplets: Triplets,
    usual: Floats,
    references: NDArray[np.intp],
    budget: float,
    cost: float,
    tolerance: float,
) -> Iterator[Floats]:
    """The (n_images, n_features) weights after each pass over the given references' triplets.

    Stops once a pass moves the weights by no more than ``tolerance`` of their length.
    """
    rng = np.random.default_rng(0)
    sums = np.full(usual.shape, budget / usual.shape[1], np.float32)
    duals = np.zeros((len(triplets.sources), triplets.same.max()), np.float32)
    rows = triplets.starts, triplets.same, triplets.sources, triplets.gaps
    per_usual, weights = (1 / usual).astype(np.float32), sums.copy()
    while True:
        order = rng.permutation(references)
        _one_pass(*rows, per_usual, order, sums, duals, np.float32(budget), np.float32(cost))
        before, weights = weights, np.maximum(sums, 0)
        yield weights
        if ((weights - before) ** 2).sum() <= tolerance**2 * (weights**2).sum():
            return


@njit(cache=True, nogil=True, fastmath=True)
def _one_pass(
    starts: NDArray[np.intp],
    same: NDArray[np.intp],
    sources: NDArray[np.intp],
    gaps: NDArray[np.uint8],
    per_usual: Floats,
    order: NDArray[np.intp],
    sums: Floats,
    duals: Floats,
    budget: np.float32,
    cost: np.float32,
) -> None:
    """A reference's triplets share few distances, so one that needs no step costs a subtraction."""
    most, n_features = np.diff(starts).max(), sums.shape[1]
    x = np.empty((most, n_features), np.float32)
    distances, squares = np.empty(most, np.float32), np.empty(most, np.float32)
    for reference in order:
        first, n_rows = starts[reference], starts[reference + 1] - starts[reference]
        for row in range(n_rows):
            source, square = sources[first + row], np.float32(1e-9)
            for m in range(n_features):
                x[row, m] = np.float32(gaps[first + row, m]) * per_usual[source, m] - np.float32(1)
                square += x[row, m] * x[row, m]
            _shift_toward(budget, sums, source)
            distances[row], squares[row] = _step(sums, source, x, row, _ZERO), square
        for far in range(same[reference], n_rows):
            for near in range(same[reference]):
                shortfall = np.float32(1) - (distances[far] - distances[near])
                old = duals[first + far, near]
                new = min(max(old + shortfall / (squares[far] + squares[near]), _ZERO), cost)
                if new != old:
                    duals[first + far, near] = new
                    distances[far] = _step(sums, sources[first + far], x, far, new - old)
                    distances[near] = _step(sums, sources[first + near], x, near, old - new)
    for source in range(len(sums)):
        while abs(_shift_toward(budget, sums, source)) > budget * 1e-4:
            pass


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _step(sums: Floats, source: int, x: Floats, row: int, size: np.float32) -> np.float32:
    """Move one image's weights along a row of x, and give their new distance for that row."""
    distance = _ZERO
    for m in range(sums.shape[1]):
        moved = sums[source, m] + size * x[row, m]
        sums[source, m] = moved
        distance += max(moved, _ZERO) * x[row, m]
    return distance


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _shift_toward(budget: np.float32, sums: Floats, source: int) -> np.float32:
    """One Newton step on an image's shift. Gives what its weights lacked before it."""
    total = positive = _ZERO
    for m in range(sums.shape[1]):
        total += max(sums[source, m], _ZERO)
        positive += np.float32(sums[source, m] > 0)
    shift = (budget - total) / max(positive, np.float32(1))
    for m in range(sums.shape[1]):
        sums[source, m] += shift
    return budget - total
