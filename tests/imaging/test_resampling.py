import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gcsearch.imaging.resampling import reduced
from tests.imaging.files import difference, scene


@given(st.integers(12, 160), st.integers(9, 120), st.sampled_from(["L", "RGB"]), st.floats(0, 0.9))
def test_pillow_gives_nearly_the_same(width, height, mode, spare):
    image, box = scene(161, 121).convert(mode), (spare, 0, 161, 121 - spare)
    expected = np.asarray(image.resize((width, height), Image.Resampling.HAMMING, box))
    pixels = reduced(image, (width, height), box[::2], box[1::2])
    assert pixels.shape == expected.shape
    assert difference(pixels, expected) < 1.5
