"""The vector kernel against a matrix product."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from gcsearch.boosting.adder import LINE, add_lists


@given(
    seed=st.integers(0, 2**32),
    n_terms=st.integers(0, 127),
    n_bytes=st.integers(LINE, 3 * LINE),
    weight_range=st.sampled_from([(1, 1), (-1, -1), (-1, 1), (-3, 3), (-127, 127)]),
    density=st.sampled_from([0, 0.5, 1]),
)
@example(seed=0, n_terms=127, n_bytes=LINE, weight_range=(1, 1), density=1)
@example(seed=0, n_terms=127, n_bytes=LINE, weight_range=(-1, -1), density=0)
def test_each_bit_gets_the_weights_that_set_it(seed, n_terms, n_bytes, weight_range, density):
    rng = np.random.default_rng(seed)
    bits = rng.random((40, 8 * n_bytes)) < density
    rows = rng.integers(len(bits), size=n_terms)
    weights = rng.integers(*weight_range, n_terms, endpoint=True)
    narrowest = np.int8 if np.abs(weights).sum() < 128 else np.int16
    sums = np.empty(8 * n_bytes, narrowest)
    add_lists(np.packbits(bits, axis=1), rows, weights.astype(narrowest), sums)
    assert np.array_equal(sums, weights @ bits[rows])
