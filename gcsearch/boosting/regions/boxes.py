"""Regions' boxes, as centre, width and height on the last axis."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]


def shared_area(one: Boxes, other: Boxes) -> NDArray[np.float64]:
    low = np.maximum(one[..., :2] - one[..., 2:] / 2, other[..., :2] - other[..., 2:] / 2)
    high = np.minimum(one[..., :2] + one[..., 2:] / 2, other[..., :2] + other[..., 2:] / 2)
    return np.asarray(np.maximum(high - low, 0).prod(axis=-1))


def area(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray(boxes[..., 2] * boxes[..., 3] + 1e-9)


def overlap(one: Boxes, other: Boxes) -> NDArray[np.float64]:
    """Intersection over union."""
    shared = shared_area(one, other)
    return shared / (area(one) + area(other) - shared)
