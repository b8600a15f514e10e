import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gcsearch.boosting import adaboost
from gcsearch.boosting.samples import Samples


def samples(fired, weights=None):
    fired = np.array(fired, np.uint8)
    return Samples(fired, np.array([[1] * len(fired)] if weights is None else weights, np.float32))


def table_one(positives, negatives, votes):
    """The error of each stump and polarity, under the weights that ``votes`` have led to."""
    fired = np.vstack([positives, negatives]).astype(bool)
    labels = np.arange(len(fired)) < len(positives)
    weights = np.where(labels, 1 / len(positives), 1 / len(negatives))
    for stump in np.flatnonzero(votes):
        correct = (fired[:, stump] == (votes[stump] > 0)) == labels
        beta = np.exp(-adaboost.UNIT * abs(votes[stump]))
        weights = weights * beta**correct
    errors = weights @ (fired != labels[:, None]) / weights.sum()
    return {1: errors, -1: 1 - errors}


def test_two_rounds_worked_out_by_hand():
    positives = samples([[1, 0], [1, 0], [1, 1], [0, 0]])
    negatives = samples([[0, 1], [0, 1], [0, 0], [0, 0]])
    # The first stump errs on 1/8: alpha = log 7 = 1.95, or four halves.
    assert adaboost.fit(positives, negatives, 1).tolist() == [[4, 0]]
    # Its miss now weighs e^2 to the others' 1. The second stump, reversed, errs on three of those
    # others, 3/14.4: alpha = log 3.8 = 1.33, or three halves.
    assert adaboost.fit(positives, negatives, 2).tolist() == [[4, -3]]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 8))
def test_each_round_takes_the_stump_of_least_error_with_its_rounded_alpha(seed, rounds):
    rng = np.random.default_rng(seed)
    ones, others = (rng.random((n, 30)) < rng.uniform(0.3, 0.7, 30) for n in (20, 50))
    before, after = (
        adaboost.fit(samples(ones), samples(others), n)[0] for n in (rounds - 1, rounds)
    )
    (stump,) = np.flatnonzero(after - before)
    step, errors = (after - before)[stump], table_one(ones, others, before)
    error = errors[np.sign(step)][stump]
    assert error <= min(errors[1].min(), errors[-1].min()) + 0.01
    alpha = np.log((1 - error) / error)
    assert abs(step) == pytest.approx(min(alpha / adaboost.UNIT, adaboost.HEAVIEST), abs=0.55)


def test_contexts_are_learned_independently():
    rng = np.random.default_rng(0)
    ones, others, weights = (
        rng.random((30, 40)) < 0.6,
        rng.random((50, 40)) < 0.4,
        rng.random((3, 30)),
    )
    together = adaboost.fit(samples(ones, weights), samples(others, np.ones((3, 50))), 12)
    alone = [adaboost.fit(samples(ones, [own]), samples(others), 12)[0] for own in weights]
    assert_array_equal(together, alone)


def test_a_perfect_stump_neither_overflows_nor_brings_in_useless_ones():
    votes = adaboost.fit(samples([[0, 1, 1]]), samples([[0, 0, 1]]), 250)
    assert votes.tolist() == [[0, 124, 0]]


def test_the_faintest_difference_still_gives_a_context_a_stump():
    votes = adaboost.fit(samples([[0, 1]] * 52 + [[0, 0]] * 48), samples([[0, 1], [0, 0]]), 1)
    assert votes.tolist() == [[0, 1]]
