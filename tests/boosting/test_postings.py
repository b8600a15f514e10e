from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gcsearch.boosting import postings
from gcsearch.records.descriptors import Constellation

DIMS = 7


@given(st.integers(1, 40), st.integers(1, 3), st.sampled_from([1, 200, 10**6]), st.integers(0, 999))
def test_pack_matches_slow_twin(n_images, levels, block, seed):
    rng = np.random.default_rng(seed)
    images = [
        Constellation(
            rng.integers(0, levels + 1, (count, DIMS), np.uint8),
            rng.integers(0, 256, (count, 2), np.uint8),
            (count,),
        )
        for count in rng.integers(0, 20, n_images).tolist()
    ]
    with patch.object(postings, "_CACHED_BYTES", block):
        segment = postings.pack(images, [(9, 9)] * n_images, levels)
    # np.resize repeats rows, or gives zeros where there are none.
    padded = np.array([np.resize(image.levels, (*segment.points, DIMS)) for image in images])
    dims, values = segment.stumps.T
    assert_array_equal(segment.hits, np.packbits((padded[..., dims] >= values).T, axis=2))
    for image, positions in zip(images, segment.positions, strict=True):
        assert_array_equal(positions, np.resize(image.positions, positions.shape))
