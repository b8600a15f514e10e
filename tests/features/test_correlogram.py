import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gcsearch.features.correlogram import CHANNELS, Ring, log_polar_cells, pool
from gcsearch.features.references import contour_points, farthest_points

SEEDS = st.integers(0, 2**32 - 1)


def slow_pool(sites, references, cells):
    ys, xs = np.indices(sites.shape[:2])
    means = np.empty((len(references), len(cells), CHANNELS))
    for at, (x, y) in enumerate(references):
        for cell, (across, down, softness) in enumerate(cells):
            tents = [np.maximum(softness - abs(v), 0) for v in (xs - x - across, ys - y - down)]
            means[at, cell] = np.tensordot(tents[0] * tents[1], sites, 2) / softness**4
    return means


def test_cells_turn_from_x_toward_y():
    cells = log_polar_cells([Ring(0, 1, 2), Ring(5, 4, 3)])
    assert cells.tolist() == [[0, 0, 2], [5, 0, 3], [0, 5, 3], [-5, 0, 3], [0, -5, 3]]


@given(st.integers(1, 70), st.integers(1, 70), SEEDS)
def test_pool_matches_slow_twin_even_when_its_sums_overflow(width, height, seed):
    rng = np.random.default_rng(seed)
    sites = rng.integers(0, 6000, (height, width, CHANNELS), np.int32)
    references = rng.integers((width, height), size=(3, 2), dtype=np.int32)
    cells = log_polar_cells([Ring(0, 1, 1), Ring(3.4, 3, 4), Ring(11.5, 5, 6)])
    means = np.empty((len(references), len(cells), CHANNELS), np.float32)
    pool(sites, references, cells, means)
    assert_allclose(means, slow_pool(sites, references, cells), rtol=1e-6)


def slow_picks(points, merits, count):
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    picks = [merits.argmax()]
    while len(picks) < count:
        picks.append((distances[picks].min(axis=0) * merits).argmax())
    return points[picks]


@given(st.integers(1, 200), st.integers(1, 20), SEEDS)
def test_farthest_points_match_slow_twin(n_points, count, seed):
    points = np.random.default_rng(seed).integers(0, 30, (n_points, 2), np.int32)
    assert_array_equal(farthest_points(points, count), slow_picks(points, np.ones(n_points), count))


@given(st.integers(1, 30), st.integers(1, 30), SEEDS)
def test_contour_points_match_slow_twin(width, height, seed):
    sites = np.random.default_rng(seed).integers(0, 6000, (height, width, CHANNELS), np.int32)
    points = np.indices((height, width)).reshape(2, -1)[::-1].T
    energy = sites[..., :8].sum(axis=2).ravel()
    insets = np.minimum(points + 0.5, (width, height) - points - 0.5) / np.sqrt(energy.size)
    merits = (energy / (energy + energy.mean() + 1)) ** 2 * np.minimum(1, 10 * insets).prod(axis=1)
    assert_array_equal(contour_points(sites, 12), slow_picks(points, 1 + 254 * merits, 12))
