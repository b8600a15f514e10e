"""Find the additions that contexts have in common, so that an SQL scan does each once.

A full adder turns three lists of bits into two: ``a + b + c = 2 * carry + parity``, or
``a + b - c = 2 * carry - parity``. A context that takes those two has one addition fewer to do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_ADDERS = 128
"""For each view. A scan holds their lists in memory."""

Weights = NDArray[np.int16]


class Adder(NamedTuple):
    """Three columns, of which the last may be subtracted."""

    inputs: list[int]
    subtracts: bool


def share_additions(weights: NDArray[np.int8]) -> tuple[list[Adder], Weights]:
    """Adders, and (n_contexts, n_stumps + 2 * n_adders) weights that give the same sums.

    Each adder appends two columns, its parity and its carry, which later ones may take.
    """
    adders: list[Adder] = []
    terms = weights.astype(np.int16)
    while len(adders) < MOST_ADDERS and (common := _most_in_common(terms)):
        users, columns = _most_used_three(terms, *common)
        own = terms[common[0], columns]
        unit = np.median(own).astype(np.int16)  # The weight of at least two of them.
        odd = own != unit
        adders.append(Adder(columns[np.argsort(odd, kind="stable")].tolist(), bool(odd.any())))
        terms[np.ix_(users, columns)] = 0
        terms = np.column_stack([terms, users * (-unit if odd.any() else unit), users * 2 * unit])
    return adders, terms.astype(np.int16)


def _most_in_common(terms: Weights) -> tuple[int, NDArray[np.intp]] | None:
    """A context, and three or more columns of one magnitude that another weighs as it does."""
    for magnitude in (1, 2):
        marks = np.hstack([terms == magnitude, terms == -magnitude]).astype(np.float32)
        agreement = np.triu(marks @ marks.T, 1)
        if agreement.max() >= 3:
            one, other = divmod(int(agreement.argmax()), len(terms))
            same = (terms[one] == terms[other]) & (np.abs(terms[one]) == magnitude)
            return one, np.flatnonzero(same)
    return None


def _most_used_three(
    terms: Weights, context: int, columns: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Greedily, the three ``columns`` that most contexts weigh as ``context`` does, and those."""
    agrees = terms[:, columns] == terms[context, columns]
    users, chosen = np.ones(len(terms), np.bool_), []
    for _ in range(3):
        chosen.append(agrees[users].sum(axis=0).argmax())
        users = users & agrees[:, chosen[-1]]
        agrees[:, chosen[-1]] = False
    return users, columns[chosen]
