import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gcsearch.distances.blur import BlurPatches
from gcsearch.distances.embedding import bits_apart
from gcsearch.distances.matching import Targets, nearest_features
from gcsearch.records.patches import EMBEDDING_BITS, Weights
from tests.distances.shapes import blank, shape

BLUR = BlurPatches()


def slow_distances(source, target, counts):
    cuts = np.cumsum(counts)[:-1]
    kinds = zip(np.split(source, cuts), np.split(target, cuts), strict=True)
    return np.concatenate([cdist(ours, theirs).min(axis=1) for ours, theirs in kinds])


@given(
    counts=st.lists(st.integers(1, 40), min_size=1, max_size=3),
    dims=st.sampled_from([2, 6, 32, 256]),
    extreme=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_distances_match_slow_twin(counts, dims, extreme, seed):
    rng = np.random.default_rng(seed)
    values = np.array([0, 255] if extreme else range(256), np.uint8)
    sources, targets = (rng.choice(values, (n, sum(counts), dims)) for n in (2, 3))
    levels = rng.integers(0, 3, (2, sum(counts)), np.uint8)
    slow = np.array([[slow_distances(s, t, counts) for t in targets] for s in sources])

    fast = Targets(targets, counts)
    assert_array_equal(
        fast.distances_from(sources, levels, [2, 0]), slow[:, [2, 0]] * (levels[:, None] > 0)
    )
    scales = np.array([0.5, 3.0])
    assert_allclose(
        fast.weighted_from(sources, Weights(levels, scales)),
        np.einsum("stm,sm,s->st", slow, levels, scales),
    )
    matched = targets[0][nearest_features(sources[0], targets[0], counts)]
    assert_allclose(np.linalg.norm(sources[0] - matched.astype(float), axis=1), slow[0, 0])


def test_shapes_that_would_overrun_the_kernel_are_refused():
    features = np.zeros((2, 8, 4), np.uint8)
    used = np.ones((2, 8), np.uint8)
    with pytest.raises(ValueError, match="not of kinds"):
        Targets(features, [4, 5])
    with pytest.raises(ValueError, match="Cannot match"):
        Targets(features, [8]).distances_from(features[:, :, :2], used)
    with pytest.raises(IndexError):
        Targets(features, [8]).distances_from(features, used, [2])


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (3000, 2), (40, 100), (300, 200)])
def test_any_image_gets_all_its_patches_inside_it(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    features, embedding = BLUR.describe(pixels)
    assert features.shape == (sum(BLUR.counts), BLUR.dims)
    assert embedding.shape == (EMBEDDING_BITS // 8,)
    assert ((BLUR.positions(features) > -0.01) & (BLUR.positions(features) < 1.01)).all()


def test_the_first_points_lie_on_the_edges():
    pixels = np.full((200, 200, 3), 255, np.uint8)
    pixels[50:150, 50:150] = 0
    places = BLUR.positions(BLUR.describe(pixels).features)[:32]
    assert_allclose(np.abs(places - 0.5).max(axis=1), 0.25, atol=0.04)


def test_a_larger_fainter_copy_is_nearer_than_another_picture_and_a_blank_is_far():
    star = shape("star")
    copy = star.repeat(3, axis=0).repeat(3, axis=1) // 4 * 3
    features, embeddings = map(
        np.array, zip(*map(BLUR.describe, [star, copy, shape("disc"), blank()]), strict=True)
    )
    weights = Weights(np.ones(features.shape[:2], np.uint8), np.ones(4))
    distances = Targets(features[:1], BLUR.counts).weighted_from(features, weights)[:, 0]
    assert distances[0] == 0
    assert distances[1] < 0.7 * distances[2] < 0.7 * distances[3]
    apart = bits_apart(embeddings[0], embeddings)
    assert apart[0] == 0 < apart[1] < 0.7 * apart[2]
