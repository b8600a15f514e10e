"""Group an image's patches into nested regions, one of which should fit each object."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def nested_regions(patches: Floats, count: int) -> tuple[Floats, NDArray[np.intp]]:
    """The top of the tree that Ward's method grows by joining adjacent regions.

    Parameters
    ----------
    patches : (rows, columns, width)
    count
        Odd, and less than twice the number of patches.

    Returns
    -------
    means : (count, width)
        The whole image first, and every region after the one that it is part of.
    boxes : (count, 4)
        Left, top, right and bottom, in patches. The last two are exclusive.
    """
    rows, columns, width = patches.shape
    leaves = np.arange(rows * columns).reshape(rows, columns)
    neighbours = (leaves[:, :-1], leaves[:, 1:]), (leaves[:-1], leaves[1:])
    borders = np.concatenate([np.stack(pair, axis=-1).reshape(-1, 2) for pair in neighbours])

    means = np.empty((2 * leaves.size - 1, width), np.float32)
    boxes = np.empty((len(means), 4), np.intp)
    means[: leaves.size] = patches.reshape(-1, width)
    down, across = np.divmod(leaves.ravel(), columns)
    boxes[: leaves.size] = np.column_stack([across, down, across + 1, down + 1])
    joined = _join_all(means, boxes, borders)
    kept = np.append(len(means) - 1, joined[::-1].ravel()[: count - 1])
    return means[kept], boxes[kept]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _join_all(
    means: Floats, boxes: NDArray[np.intp], borders: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Fill in the second half of ``means`` and ``boxes``, and give the pair behind each row."""
    n_leaves = (len(means) + 1) // 2
    sizes = np.ones(len(means), np.float32)
    joined = np.empty((n_leaves - 1, 2), np.intp)
    costs = np.array([_ward_cost(means, sizes, one, other) for one, other in borders])
    last_met = np.zeros(len(means), np.intp)
    n_borders = len(borders)
    for new in range(n_leaves, len(means)):
        one, other = borders[costs[:n_borders].argmin()]
        joined[new - n_leaves] = one, other
        sizes[new] = sizes[one] + sizes[other]
        means[new] = (sizes[one] * means[one] + sizes[other] * means[other]) / sizes[new]
        boxes[new, :2] = np.minimum(boxes[one, :2], boxes[other, :2])
        boxes[new, 2:] = np.maximum(boxes[one, 2:], boxes[other, 2:])

        # The pair's borders become the new region's, one to a neighbour. The rest are dropped.
        last_met[one] = last_met[other] = new
        for at in range(n_borders - 1, -1, -1):
            first, second = borders[at, 0], borders[at, 1]
            if first == one or first == other:  # noqa: SIM109
                neighbour = second
            elif second == one or second == other:  # noqa: SIM109
                neighbour = first
            else:
                continue
            if last_met[neighbour] == new:
                n_borders -= 1
                borders[at], costs[at] = borders[n_borders], costs[n_borders]
            else:
                last_met[neighbour] = new
                borders[at] = neighbour, new
                costs[at] = _ward_cost(means, sizes, neighbour, new)
    return joined


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _ward_cost(means: Floats, sizes: Floats, one: int, other: int) -> float:
    """How much the squared distances of patches from their region's mean grow if two join."""
    square = np.float32(0)
    for dim in range(means.shape[1]):
        gap = means[one, dim] - means[other, dim]
        square += gap * gap
    return float(square * sizes[one] * sizes[other] / (sizes[one] + sizes[other]))
