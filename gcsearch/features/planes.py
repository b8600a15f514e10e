"""Images in the form that kernels read fastest."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from gcsearch.features.lanes import LANES, load, store, transpose, zeros

Planes = NDArray[np.float32]
"""(n_planes, height, width): a view whose rows may be read on to the next whole `LANES`."""


def padded(image: NDArray[Any]) -> NDArray[np.float32]:
    """(height, width[, n_planes]) pixels as planes, which `LANES` columns of zeros follow."""
    height, width, n_planes = np.atleast_3d(image).shape
    planes = np.zeros((n_planes, height, width + LANES), np.float32)
    planes[..., :width] = np.atleast_3d(image).transpose(2, 0, 1)
    return planes


@njit(inline="always")
def resized(planes: Planes, width: int, height: int) -> Planes:
    """Bilinear, which does not alias down to about half the size."""
    result: Planes = _resized_and_transposed(_resized_and_transposed(planes, height), width)
    return result


@register_jitable(error_model="numpy")
def _resized_and_transposed(planes: Planes, count: int) -> Planes:
    """Whole rows are quick to blend, so the columns wait until they have become rows."""
    n_planes, height, width = planes.shape
    result = np.empty((n_planes, width + LANES, count + LANES - count % LANES), np.float32)
    tile, step = zeros((LANES,)), height / count
    for plane in range(n_planes):
        for first in range(0, count, LANES):
            for x in range(0, width, LANES):
                for lane in range(LANES):
                    y = min(max((first + lane + 0.5) * step - 0.5, 0), height - 1)
                    above = load(planes, (plane, int(y), x))
                    below = load(planes, (plane, min(int(y) + 1, height - 1), x))
                    tile[lane] = above + (y - int(y)) * (below - above)
                transpose(tile, (0,))
                for lane in range(LANES):
                    store(result, (plane, x + lane, first), tile[lane])
    return result[:, :width, :count]
