import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, softmax

from gcsearch.features import load
from gcsearch.features.neural.loading import DEFAULT_WEIGHTS, settle
from gcsearch.features.neural.network import REGIONS, unit
from gcsearch.features.neural.regions import nested_regions
from gcsearch.features.neural.rotations import projected
from gcsearch.features.neural.weights import Weights
from gcsearch.records.network import NetworkChoices
from tests.support import scene

RESOLUTION = 168


@pytest.fixture(scope="module")
def features():
    return load("neural", settle(NetworkChoices(resolution=RESOLUTION), None))


def plain_dinov2(pixels, window):
    """The published network in floats, with one more class token that sees only ``window``."""
    tensors = Weights.find(DEFAULT_WEIGHTS).tensors()

    def linear(x, name):
        return x @ tensors[f"{name}.weight"].reshape(-1, x.shape[1]).T + tensors[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    rows, columns = window.shape
    scaled = ((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32)
    cut = scaled.reshape(rows, 14, columns, 14, 3).transpose(0, 2, 4, 1, 3).reshape(window.size, -1)
    first, *places = tensors["embeddings.position_embeddings"][0]
    planes = np.transpose(places).reshape(-1, 37, 37).copy()
    places = [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC).ravel() for p in planes]
    token = tensors["embeddings.cls_token"][0] + first
    x = linear(cut, "embeddings.patch_embeddings.projection") + np.transpose(places)
    x = np.vstack([token, x, token])
    hidden = np.zeros((len(x), len(x)), bool)
    hidden[:, -1], hidden[-1] = True, np.r_[True, ~window.ravel(), True]
    for at in (f"encoder.layer.{number}" for number in range(12)):
        query, key, value = (
            linear(norm(x, f"{at}.norm1"), f"{at}.attention.attention.{part}")
            .reshape(len(x), 6, 64)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = softmax(np.where(hidden, -np.inf, query @ key.swapaxes(1, 2) / 8), axis=2)
        mixed = (shares @ value).swapaxes(0, 1).reshape(len(x), -1)
        x += tensors[f"{at}.layer_scale1.lambda1"] * linear(mixed, f"{at}.attention.output.dense")
        wide = linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        wide *= (1 + erf(wide / 2**0.5)) / 2
        x += tensors[f"{at}.layer_scale2.lambda1"] * linear(wide, f"{at}.mlp.fc2")
    return unit(norm(x, "layernorm"))


def test_the_integer_network_agrees_with_the_published_one(features):
    pixels = np.ascontiguousarray(scene("bicycle")[0][: 9 * 14, : 16 * 14])
    sight = features.look(pixels)
    left, top, right, bottom = np.rint(sight.boxes[5] * (16, 9, 16, 9)).astype(int)
    window = np.zeros((9, 16), bool)
    window[top:bottom, left:right] = True
    whole, *patches, boxed = plain_dinov2(pixels, window)
    assert np.sum(sight.patches.reshape(len(patches), -1) * patches, axis=1).mean() > 0.98
    assert sight.summaries[0] @ whole > 0.97
    assert sight.summaries[5] @ boxed > 0.97 > whole @ boxed


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((400, 900), (8, 18)), ((30, 30), (12, 12)), ((1, 3000), (2, 72)), ((900, 2), (72, 2))],
)
def test_any_shape_is_described_in_its_own_proportions(features, shape, grid):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert features.look(pixels).patches.shape[:2] == grid
    described = features.describe(pixels)
    assert described.levels.shape == (REGIONS, features.dims) == (REGIONS, len(features.cues()))
    assert described.positions[0].tolist() == [128, 128, 255, 255]
    assert features.contours(pixels).shape == shape


def slow_regions(patches):
    """Every region of the tree, as a set of cells, in the order in which they form."""

    def scatter(cells):
        vectors = np.array([patches[cell] for cell in cells], float)
        return ((vectors - vectors.mean(axis=0)) ** 2).sum()

    def touch(one, other):
        return any(abs(a - c) + abs(b - d) == 1 for a, b in one for c, d in other)

    regions, pairs = [frozenset([cell]) for cell in np.ndindex(patches.shape[:2])], []
    while len(regions) > 1:
        adjacent = [(a, b) for at, a in enumerate(regions) for b in regions[:at] if touch(a, b)]
        a, b = min(adjacent, key=lambda p: scatter(p[0] | p[1]) - scatter(p[0]) - scatter(p[1]))
        regions = [region for region in regions if region not in (a, b)] + [a | b]
        pairs += [a, b]
    return [*pairs, *regions]


@settings(max_examples=15)
@given(st.integers(1, 4), st.integers(2, 4), st.integers(0, 99), st.data())
def test_regions_match_a_slow_twin(rows, columns, seed, data):
    patches = np.random.default_rng(seed).normal(size=(rows, columns, 3)).astype(np.float32)
    count = 2 * data.draw(st.integers(1, rows * columns)) - 1
    expected = [
        [
            *np.mean([patches[cell] for cell in cells], axis=0),
            *np.min([*cells], axis=0)[::-1],
            *np.max([*cells], axis=0)[::-1] + 1,
        ]
        for cells in slow_regions(patches)[-count:]
    ]
    found = np.hstack(nested_regions(patches, count))
    assert_allclose(sorted(found.tolist()), sorted(expected), atol=1e-5)
    assert_array_equal(found[0, 3:], [0, 0, columns, rows])


def test_the_directions_are_orthonormal_bases_that_differ():
    first, second = np.hsplit(projected(np.eye(384, dtype=np.float32), 768), 2)
    assert_allclose(first.T @ first, np.eye(384), atol=1e-5)
    assert np.abs(first.T @ second).max() < 0.3
