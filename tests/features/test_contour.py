import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gcsearch.errors import InputError
from gcsearch.features import edges, load
from tests.support import scene

CONTOUR = load("contour")


def test_unknown_features_are_refused_by_name():
    with pytest.raises(InputError, match="'sift'"):
        load("sift")


@settings(max_examples=30)
@given(st.integers(1, 300), st.integers(2, 300), st.booleans())
def test_an_image_of_any_shape_gets_the_same_layout(width, height, turned):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    pixels[0, 0], pixels[-1, -1] = 0, 255
    found = CONTOUR.describe(pixels.swapaxes(0, 1) if turned else pixels)
    assert len(found.points) == len(CONTOUR.radii)
    assert min(found.points) > 0
    assert found.levels.shape == (sum(found.points), CONTOUR.dims)
    assert found.levels.max() == CONTOUR.levels
    assert found.positions.shape == (sum(found.points), 2)


@pytest.mark.parametrize("shape", [(1, 1, 3), (200, 300, 3)])
def test_a_blank_image_has_no_descriptors(shape):
    found = CONTOUR.describe(np.full(shape, 200, np.uint8))
    assert found.points == (0,) * len(CONTOUR.radii)
    assert found.levels.shape == (0, CONTOUR.dims)


def test_references_lie_on_contours():
    pixels = np.zeros((255, 255, 3), np.uint8)
    cv2.circle(pixels, (100, 140), 70, (255, 255, 255), -1)
    first = CONTOUR.describe(pixels).positions[:16].astype(float)
    assert_allclose(np.hypot(*(first - (100, 140)).T), 70, atol=4)


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: cv2.resize(pixels, None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA),
        lambda pixels: (pixels * 0.6 + 40).astype(np.uint8),
    ],
    ids=["smaller", "duller"],
)
def test_size_and_contrast_change_little(change):
    def gap(one, other):
        ours, theirs = (CONTOUR.describe(p).levels.astype(np.float32) for p in (one, other))
        return np.median((ours @ (1 - theirs).T + (1 - ours) @ theirs.T).min(axis=1))

    pixels = scene("house")[0]
    assert gap(pixels, change(pixels)) < 0.5 * gap(pixels, scene("car")[0])


def test_attribute_map_matches_slow_twin():
    rng = np.random.default_rng(0)
    grey = rng.uniform(0, 255, (12, 20)).astype(np.float32)
    colours = rng.integers(0, 256, (3, 5, 3), np.uint8)
    smooth = np.pad(cv2.GaussianBlur(grey, (3, 3), 0.6), 1, "reflect")
    left, right, up, down = smooth[1:-1, :-2], smooth[1:-1, 2:], smooth[:-2, 1:-1], smooth[2:, 1:-1]
    gradient = right - left + 1j * (down - up)
    bend = left + right + up + down - 4 * smooth[1:-1, 1:-1]
    away = (np.angle(gradient) * 8 / np.pi - np.arange(8)[:, None, None] + 4) % 8 - 4

    def summed(values):
        return values.reshape(-1, 3, 4, 5, 4).sum(axis=(2, 4))

    directions = summed(abs(gradient) * np.maximum(1 - abs(away), 0))
    sites = edges.attribute_map(grey, colours).transpose(2, 0, 1)
    assert_allclose(sites[: edges.DIRECTIONS], directions, atol=2)
    assert_allclose(sites[edges.VALLEY], summed(np.maximum(bend, 0))[0], atol=1.01)
    assert_allclose(sites[edges.RIDGE], summed(np.maximum(-bend, 0))[0], atol=1.01)
    assert_allclose(sites[edges.STEP], abs(summed(gradient))[0], atol=1.01)
    assert_allclose(sites[edges.STRAIGHT], directions.max(axis=0), atol=2)
    assert_array_equal(sites[edges.LUMA : edges.INSIDE], colours.transpose(2, 0, 1))
