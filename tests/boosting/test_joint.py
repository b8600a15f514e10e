import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gcsearch.boosting import joint
from gcsearch.boosting.samples import PARTS, Samples

SEEDS = st.integers(0, 2**32 - 1)


def noise(rng, n_descriptors, n_contexts, n_stumps=70):
    fired = (rng.random((n_descriptors, n_stumps)) < 0.3).view(np.uint8)
    return Samples(fired, np.ones((n_contexts, n_descriptors), np.float32))


@given(st.integers(1, 900), SEEDS)
def test_firing_rates_are_exact_for_whole_weights(n_descriptors, seed):
    rng = np.random.default_rng(seed)
    fired = noise(rng, n_descriptors, 3).fired
    parts = rng.multinomial(PARTS, rng.dirichlet(np.full(n_descriptors, 0.2)), 3)
    rates = Samples(fired, parts.astype(np.float32) / 64).firing_rates()
    assert_array_equal(rates, parts @ fired / PARTS)


@given(st.integers(1, 3000), SEEDS)
def test_firing_rates_are_close_for_any_weights(n_descriptors, seed):
    rng = np.random.default_rng(seed)
    fired = noise(rng, n_descriptors, 3).fired
    weights = rng.lognormal(-20, 3, (3, n_descriptors)).astype(np.float32)
    exact = weights @ fired / weights.sum(axis=1, keepdims=True)
    assert_allclose(Samples(fired, weights).firing_rates(), exact, atol=0.06)


def test_reweighting_scales_the_rows_on_which_the_stump_fires():
    samples = Samples(np.array([[1, 0], [0, 1]], np.uint8), np.ones((2, 2), np.float32))
    weights = samples.reweighted(np.array([0, 1]), np.array([4, 9], np.float32)).weights
    assert_allclose(weights / weights.min(axis=1, keepdims=True), [[4, 1], [1, 9]], rtol=1e-6)


def test_contexts_share_a_stump_only_if_it_serves_them_alike():
    gains = np.array(
        [[1, 0.95, 0, 0], [0, 0.95, 1, 0], [0, 0.5, 0, 1], [0, -0.95, 0, -1]], np.float32
    )
    assert joint.share_stumps(gains, 0.9).tolist() == [1, 1, 3, 3]


def test_each_context_finds_its_own_stumps_and_their_signs():
    rng = np.random.default_rng(0)
    fired = noise(rng, 60, 2).fired
    fired[:30, [3, 4]], fired[30:, [9, 10]] = (1, 0), (0, 1)
    weights = np.repeat(np.eye(2, dtype=np.float32), 30, axis=1)
    votes = joint.fit(Samples(fired, weights), noise(rng, 500, 2), 2)
    assert [{at: row[at] for at in np.flatnonzero(row)} for row in votes] == [
        {3: 1, 4: -1},
        {9: -1, 10: 1},
    ]


@given(st.integers(1, 120), SEEDS)
def test_a_context_gets_a_new_stump_each_round_while_there_are_any(rounds, seed):
    rng = np.random.default_rng(seed)
    votes = joint.fit(noise(rng, 20, 2), noise(rng, 90, 2), rounds)
    assert np.abs(votes).max() == 1
    assert (np.abs(votes).sum(axis=1) == min(rounds, 70)).all()


def test_a_pool_first_takes_the_stump_that_adds_most_for_all_contexts():
    gains = np.array([[0.5, 1, 0.9, 0], [0.5, 0, -0.9, 1], [4, 0, 0, 0]], np.float32)
    pool = np.array([True, False, False, False])
    chosen = [joint.pool_stumps(gains, pool, size).tolist() for size in (1, 2, 4)]
    assert chosen == [[0, 0, 0], [2, 2, 0], [1, 3, 0]]


@given(st.integers(1, 30), st.integers(1, 12), SEEDS)
def test_a_pool_bounds_the_distinct_stumps_and_leaves_no_context_out(rounds, n_contexts, seed):
    rng = np.random.default_rng(seed)
    samples = noise(rng, 20, n_contexts), noise(rng, 90, n_contexts)
    votes = joint.fit(*samples, rounds, joint.Pace(pool=1))
    assert votes.any(axis=0).sum() < rounds + np.sqrt(rounds * n_contexts)
    assert votes.any(axis=1).all()
