import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gcsearch.boosting.registration import match, register, representative
from gcsearch.boosting.shapes import (
    POINTS,
    Shape,
    chamfer_distances,
    chi_squared,
    shape_contexts,
    shape_of,
)
from gcsearch.records.labels import Box, Region

BOX = Box(20, 30, 200, 100)
BLANK = np.zeros((160, 240, 3), np.uint8)
ANCHORS = np.random.default_rng(0).uniform(-0.4, 0.4, (12, 2))
PLANE = (
    np.array(
        [
            [-5, 1],
            [-3, -1],
            [2, -1],
            [4, -5],
            [5, -5],
            [4, 2],
            [1, 2],
            [1, 5],
            [-1, 5],
            [-1, 2],
            [-4, 2],
        ]
    )
    / 10
)


def in_pixels(points):
    return (points + 0.5) * BOX[2:] + BOX[:2]


def outlined(*rings):
    return shape_of(BLANK, Region(BOX, tuple(tuple(map(tuple, in_pixels(r))) for r in rings)))


def bent(points, amount):
    """A smooth warp that keeps the box where it is."""
    return points + amount * np.cos(np.pi * points) * (1, -0.6)


def traced(corners):
    return np.concatenate(np.linspace(corners, np.roll(corners, -1, 0), 30).transpose(1, 0, 2))


def bare(points):
    return Shape(np.array(points, float), np.zeros(len(points)))


def test_an_outline_and_a_box_around_its_picture_give_the_same_shape():
    picture = cv2.fillPoly(BLANK.copy(), [in_pixels(PLANE).astype(np.int32)], (200, 180, 90))
    for shape in outlined(PLANE), shape_of(picture, Region(BOX)):
        assert len(shape.points) == POINTS
        gaps = cdist(shape.points, traced(PLANE))
        assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 0.07
        assert gaps.min(axis=1).mean() < 0.012
        on_the_back = (np.abs(shape.points - (-0.05, -0.1)) < (0.15, 0.03)).all(axis=1)
        assert np.abs(np.sin(shape.normals[on_the_back])).min() > 0.99


def test_a_mirrored_shape_is_the_shape_of_the_mirrored_outline():
    one, other = outlined(PLANE).mirrored(), outlined(PLANE * (-1, 1))
    nearest = cdist(one.points, other.points).argmin(axis=1)
    assert chamfer_distances(one, [other]) < 0.04
    assert np.abs(np.sin(one.normals - other.normals[nearest])).mean() < 0.15


def test_chamfer_distances_and_the_representative_worked_out_by_hand():
    shapes = [bare([[0, 0]]), bare([[0, 0], [3, 4]]), bare([[3, 4]])]
    assert_allclose(chamfer_distances(shapes[0], shapes), [0, 2.5, 10])
    assert representative(shapes) is shapes[1]


def test_shape_contexts_worked_out_by_hand():
    # The mean of the nine distances is 8/3: the sides 3, 4 and 5 all lie in the last ring.
    contexts = shape_contexts(np.array([[0.0, 0], [3, 0], [3, 4]]))
    assert np.argwhere(contexts[2].reshape(5, 12)).tolist() == [[4, 1], [4, 3]]
    assert_allclose(contexts.sum(axis=1), 2 / 3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 40))
def test_chi_squared_matches_its_slow_twin(seed, n, m):
    rng = np.random.default_rng(seed)
    ones, others = (np.float32(rng.multinomial(8, [1 / 20] * 20, k) / 8) for k in (n, m))
    slow = [
        [
            sum((p - q) ** 2 / (p + q) for p, q in zip(a, b, strict=True) if p + q) / 2
            for b in others
        ]
        for a in ones
    ]
    assert_allclose(chi_squared(ones, others), slow, atol=1e-6)


@pytest.mark.parametrize("amount", [-0.12, 0.08, 0.12])
def test_a_known_warp_is_recovered(amount):
    source = outlined(PLANE)
    truth = bent(source.points, amount)
    found = match(source, outlined(bent(traced(PLANE), amount))).warp(source.points)
    assert np.hypot(*(found - truth).T).mean() < 0.4 * np.hypot(*(source.points - truth).T).mean()


def test_the_same_parts_are_found_in_every_shape_and_a_stranger_goes_by_its_box():
    amounts = [-0.1, 0, 0.1]
    shapes = [outlined(bent(traced(PLANE), amount)) for amount in amounts]
    sliver = outlined(np.array([[-0.5, -0.5], [-0.45, -0.5], [0.5, 0.5], [0.45, 0.5]]))
    *places, stranger, empty = register([*shapes, sliver, shape_of(BLANK, Region(BOX))], ANCHORS)
    before, after = (cdist(one, traced(PLANE)).min(axis=1) for one in (ANCHORS, places[1]))
    assert after[before < 0.07].max() < 0.03 < before[before < 0.07].max()
    assert_allclose(places[1][before > 0.1], ANCHORS[before > 0.1], atol=0.02)
    for own, amount in zip(places, amounts, strict=True):
        assert np.hypot(*(own - bent(places[1], amount)).T).mean() < 0.035
    assert_allclose([stranger, empty], [np.mean(places, axis=0)] * 2)


def test_points_that_other_shapes_lack_are_outliers():
    speck = np.array([[-5, -5], [-3.5, -5], [-3.5, -3.5], [-5, -3.5]]) / 10
    source = outlined(PLANE, speck)
    inliers, on_speck = match(source, outlined(PLANE)).inliers, (source.points < -0.3).all(axis=1)
    assert inliers[on_speck].mean() < 0.1 < 0.8 < inliers[~on_speck].mean()


@pytest.mark.parametrize(
    "box", [BOX, Box(100, 0, 0.3, 0.2), Box(0, 70, 240, 20), Box(900, 9, 5, 5)]
)
def test_boxes_without_a_shape_leave_the_anchors_alone(box):
    horizon = BLANK.copy()
    horizon[80:] = 255
    shapes = [shape_of(horizon, Region(box))] * 2
    assert_array_equal(register(shapes, ANCHORS), [ANCHORS] * 2)
