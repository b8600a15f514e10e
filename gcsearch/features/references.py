"""Choose the reference points that correlograms are centred on."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def farthest_points(
    xs: NDArray[np.int32], ys: NDArray[np.int32], merits: NDArray[np.int32], count: int
) -> NDArray[np.intp]:
    """Pick ``count`` well-spread points (Amores, Sebe and Radeva, section III).

    Each pick has the greatest merit times squared distance to the picks before it. Merits lie in
    1..255, and distances beyond 2,048 count as equal. Picks repeat once the points run out.
    """
    reach = np.int32(2048)
    claims = (merits * (reach * reach)).astype(np.int32)
    picks = np.empty(count, np.intp)
    best = claims.max()
    for turn in range(count):
        pick = 0
        while claims[pick] != best:
            pick += 1
        picks[turn] = pick
        x, y, best = xs[pick], ys[pick], np.int32(0)
        for point in range(len(xs)):
            across = min(np.int32(abs(np.int32(xs[point] - x))), reach)
            down = min(np.int32(abs(np.int32(ys[point] - y))), reach)
            claim = min(claims[point], np.int32((across * across + down * down) * merits[point]))
            claims[point] = claim
            best = max(best, claim)
    return picks
