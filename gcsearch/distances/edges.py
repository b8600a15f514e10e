"""Oriented edge energy, and the points on it that get a patch."""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.records.descriptors import Pixels


def edge_channels(pixels: Pixels) -> NDArray[np.float32]:
    """Edge strength at four orientations, as (height / 2, width / 2, 4)."""
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (3, 3), 0.5)
    across, down = (cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1) for dx in (1, 0))
    channels: NDArray[np.float32] = _split_by_orientation(across, down)
    return channels


@njit(cache=True, nogil=True, fastmath=True)
def _split_by_orientation(
    across: NDArray[np.float32], down: NDArray[np.float32]
) -> NDArray[np.float32]:
    height, width = across.shape[0] // 2, across.shape[1] // 2
    channels = np.zeros((height, width, 4), np.float32)
    for y in range(2 * height):
        for x in range(2 * width):
            dx = dy = energy = np.float32(0)
            for colour in range(3):
                u, v = across[y, x, colour], down[y, x, colour]
                if u * u + v * v > energy:
                    dx, dy, energy = u, v, u * u + v * v
            # The gradient at twice its angle, which is the same for both sides of an edge.
            per_strength = np.float32(1) / np.sqrt(energy + np.float32(1e-6))
            upright, slanted = (dx * dx - dy * dy) * per_strength, (dx + dx) * dy * per_strength
            cell = channels[y // 2, x // 2]
            cell[0] += max(upright, np.float32(0))
            cell[1] += max(slanted, np.float32(0))
            cell[2] += max(-upright, np.float32(0))
            cell[3] += max(-slanted, np.float32(0))
    return channels


def edge_points(channels: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """(count, 2) points as (x, y): each in turn the strongest that is far from the earlier ones.

    So any first few of them already cover the image.
    """
    # The floor spreads the points of a blank image evenly.
    strength = cv2.GaussianBlur(np.einsum("yxc->yx", channels), (0, 0), 1) + np.float32(0.01)
    ys, xs = np.indices(strength.shape, np.float32)
    to_border = np.minimum(np.minimum(xs, xs[:, ::-1]), np.minimum(ys, ys[::-1]))
    gaps = (strength * (2 * to_border + 1) ** 2).ravel()
    points: NDArray[np.float32] = _farthest_points(
        xs.ravel(), ys.ravel(), strength.ravel(), gaps, gaps.view(np.int32), count
    )
    return points


@njit(cache=True, nogil=True, fastmath=True)
def _farthest_points(
    xs: NDArray[np.float32],
    ys: NDArray[np.float32],
    weights: NDArray[np.float32],
    gaps: NDArray[np.float32],
    gap_bits: NDArray[np.int32],
    count: int,
) -> NDArray[np.float32]:
    """Positive floats order as their bits do, and only the maximum of integers vectorises."""
    points = np.empty((count, 2), np.float32)
    for point in range(count):
        widest, at = np.int32(0), 0
        for i in range(len(gap_bits)):
            widest = max(widest, gap_bits[i])
        while gap_bits[at] != widest:
            at += 1
        x, y = xs[at], ys[at]
        points[point, 0], points[point, 1] = x, y
        for i in range(len(gaps)):
            gaps[i] = min(gaps[i], weights[i] * ((xs[i] - x) ** 2 + (ys[i] - y) ** 2))
    return points
