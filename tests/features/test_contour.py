import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gcsearch.errors import InputError
from gcsearch.features import attributes, edges, load
from gcsearch.features.lanes import LANES
from gcsearch.features.planes import padded, resized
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
        lambda pixels: cv2.resize(pixels, None, fx=5, fy=5),
        lambda pixels: (pixels * 0.6 + 40).astype(np.uint8),
    ],
    ids=["smaller", "larger", "duller"],
)
def test_size_and_contrast_change_little(change):
    def gap(one, other):
        ours, theirs = (CONTOUR.describe(p).levels.astype(np.float32) for p in (one, other))
        return np.median((ours @ (1 - theirs).T + (1 - ours) @ theirs.T).min(axis=1))

    pixels = scene("house")[0]
    assert gap(pixels, change(pixels)) < 0.5 * gap(pixels, scene("car")[0])


def planes(image):
    return padded(image)[..., :-LANES]


@given(st.tuples(*[st.integers(1, 50)] * 2), st.tuples(*[st.integers(1, 50)] * 2))
def test_resizing_matches_opencv(shape, size):
    image = np.random.default_rng(0).uniform(0, 255, (*shape, 3)).astype(np.float32)
    expected = cv2.resize(image, size).transpose(2, 0, 1)
    assert_allclose(resized(planes(image), *size), expected, atol=0.01)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 5), (2, 16), (2, 35)])
def test_attribute_map_matches_slow_twin(height, width):
    rng = np.random.default_rng(0)
    grey = rng.uniform(0, 255, (4 * height, 4 * width)).astype(np.float32)
    colours = rng.integers(0, 256, (height, width, 3), np.uint8)
    smooth = np.pad(cv2.GaussianBlur(grey, (3, 3), 0.6), 1, "reflect")
    left, right, up, down = smooth[1:-1, :-2], smooth[1:-1, 2:], smooth[:-2, 1:-1], smooth[2:, 1:-1]
    gradient = right - left + 1j * (down - up)
    bend = left + right + up + down - 4 * smooth[1:-1, 1:-1]
    away = (np.angle(gradient) * 8 / np.pi - np.arange(8)[:, None, None] + 4) % 8 - 4

    def summed(values):
        return values.reshape(-1, height, 4, width, 4).sum(axis=(2, 4))

    directions = summed(abs(gradient) * np.maximum(1 - abs(away), 0))
    sites = edges.attribute_map(planes(grey), planes(colours)).transpose(2, 0, 1)
    assert_allclose(sites[: edges.DIRECTIONS], directions, rtol=0.02, atol=1.01)
    assert_allclose(sites[edges.VALLEY], summed(np.maximum(bend, 0))[0], atol=1.01)
    assert_allclose(sites[edges.RIDGE], summed(np.maximum(-bend, 0))[0], atol=1.01)
    assert_allclose(sites[edges.STEP], abs(summed(gradient))[0], atol=1.01)
    assert_allclose(sites[edges.STRAIGHT], directions.max(axis=0), rtol=0.02, atol=1.01)
    assert_array_equal(sites[edges.LUMA : edges.INSIDE], colours.transpose(2, 0, 1))


def test_each_answer_is_to_the_question_that_its_cue_names():
    usual = np.zeros((32, 35, 16), np.float32)
    usual[..., : edges.DIRECTIONS] = 10, 10, 10, 10, 10, 10, 10, 40
    usual[..., edges.LUMA : edges.INSIDE + 1] = 128, 128, 128, 1

    def gained(channel, value):
        means = usual.copy()
        means[19, 4, channel] = value
        new = attributes.answers(means) > attributes.answers(usual)
        assert not np.delete(new, 19, axis=2).any()
        cues = attributes.cues(0, 0, 1)
        return [cues[test] for test in np.flatnonzero(new[4, :, 19])]

    for channel, value, expected in [
        (edges.VALLEY, 20, ["dark lines"]),
        (edges.RIDGE, 80, ["light lines", "fine grain"]),
        (edges.STEP, 70, ["steps"]),
        (edges.STEP, 90, ["steps", "clean steps"]),
        (edges.STRAIGHT, 55, ["straight edges"]),
        (edges.STRAIGHT, 70, ["straight edges", "very straight edges"]),
        (edges.LUMA, 160, ["light"]),
        (edges.LUMA, 100, ["dark"]),
        (edges.RED, 150, ["red"]),
        (edges.BLUE, 150, ["blue"]),
        (edges.BLUE, 100, ["yellow"]),
        (0, 80, [*attributes.EDGE_TESTS, "high contrast"]),
    ]:
        assert [cue.attribute for cue in gained(channel, value)] == expected
    assert gained(0, 80)[0].angle == pytest.approx(np.pi / 2)
