"""Additions that contexts share."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gcsearch.db.adders import MOST_ADDERS, Adder, share_additions


def with_outputs(bits, adders):
    """The rows of ``bits``, then each adder's parity and carry."""
    rows = list(bits)
    for (first, second, third), subtracts in adders:
        total = rows[first] + rows[second] + (1 - rows[third] if subtracts else rows[third])
        rows += [(rows[first] + rows[second] + rows[third]) % 2, total // 2]
    return np.array(rows)


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([1, 2, 127]))
def test_the_sums_stay_the_same_in_fewer_terms(seed, n_contexts, heaviest):
    rng = np.random.default_rng(seed)
    usual = rng.integers(-heaviest, heaviest + 1, 40)
    weights = (usual * rng.choice([1, 1, 1, 0, -1], (n_contexts, 40))).astype(np.int8)
    bits = rng.integers(0, 2, (40, 200))
    adders, terms = share_additions(weights)
    assert_array_equal(terms @ with_outputs(bits, adders), weights @ bits)
    assert np.count_nonzero(terms) <= np.count_nonzero(weights) - 2 * len(adders)


def test_the_odd_sign_comes_last():
    adders, terms = share_additions(np.array([[1, -1, -1, 1], [1, -1, -1, 0]], np.int8))
    assert adders == [Adder([1, 2, 0], subtracts=True)]
    assert terms.tolist() == [[0, 0, 0, 1, 1, -2], [0, 0, 0, 0, 1, -2]]


def test_a_huge_model_gets_a_bounded_number():
    adders, _ = share_additions(np.ones((2, 1000), np.int8))
    assert len(adders) == MOST_ADDERS
