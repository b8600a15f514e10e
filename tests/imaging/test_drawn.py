import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gcsearch.errors import InputError
from gcsearch.imaging import drawn
from gcsearch.imaging.drawn import OBJECTS, draw_scene


@given(st.sampled_from(OBJECTS), st.integers())
def test_the_object_is_large_and_inside_the_frame(name, seed):
    pixels, (x, y, width, height) = draw_scene(name, seed)
    assert (pixels.shape, pixels.dtype) == ((300, 400, 3), np.uint8)
    assert 0 <= x < x + width <= 400
    assert 0 <= y < y + height <= 300
    assert 0.35 < max(width / 400, height / 300) < 0.85


@pytest.mark.parametrize("name", OBJECTS)
def test_the_box_is_tight_around_the_object(name, monkeypatch):
    monkeypatch.setattr(drawn, "_landscape", lambda *_: None)
    pixels, (x, y, width, height) = draw_scene(name, 0)
    rows, columns = np.nonzero(pixels.any(axis=2))
    painted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert painted == pytest.approx((x, y, x + width, y + height), abs=0.5)


def test_a_seed_gives_one_scene():
    assert_array_equal(draw_scene("car", 7)[0], draw_scene("car", 7)[0])


def test_no_two_scenes_share_a_sky():
    skies = [draw_scene(name, seed)[0][:60] for name in (*OBJECTS, None) for seed in range(5)]
    assert len({sky.tobytes() for sky in skies}) == len(skies)


def test_clutter_alone_has_no_box():
    assert draw_scene(None, 0)[1] is None


def test_an_unknown_object_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"'zebra'.*bicycle"):
        draw_scene("zebra", 0)
