"""Reduce an image without aliasing, several times as fast as Pillow and OpenCV do."""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray
from PIL import Image

Span = tuple[float, float]

_FILTERED = 3  # Blocks are averaged first, as long as this much is left for the filter to do.


def reduced(
    image: Image.Image, size: tuple[int, int], across: Span, down: Span
) -> NDArray[np.uint8]:
    """The (height, width[, 3]) pixels of a part of an L or RGB image, at a size no larger."""
    if size == image.size:
        return np.array(image)
    width, height = size
    blocks = (
        max(1, image.width // (_FILTERED * width)),
        max(1, image.height // (_FILTERED * height)),
    )
    pixels = np.asarray(image if blocks == (1, 1) else image.reduce(blocks))
    for count, (start, stop), block in (height, down, blocks[1]), (width, across, blocks[0]):
        rows = pixels.reshape(len(pixels), -1)
        rows.flags.writeable = False  # As Pillow's are, so that the kernel is compiled once.
        fewer = np.empty((count, rows.shape[1]), np.uint8)
        _blend_rows(rows, start / block, stop / block, np.zeros(rows.shape[1], np.float32), fewer)
        pixels = cv2.transpose(fewer.reshape(count, *pixels.shape[1:]))
    return pixels


@njit(cache=True, nogil=True, error_model="numpy")
def _blend_rows(
    source: NDArray[np.uint8],
    start: float,
    stop: float,
    sums: NDArray[np.float32],
    target: NDArray[np.uint8],
) -> None:
    """Each row of ``target`` is a mean under a bell that ends at its neighbours' centres."""
    step = (stop - start) / len(target)
    for row in range(len(target)):
        centre, total = start + (row + 0.5) * step - 0.5, np.float32(0)
        for near in range(max(0, int(centre - step + 1)), min(len(source), int(centre + step) + 1)):
            weight = np.float32((1 - ((near - centre) / step) ** 2) ** 4)
            total += weight
            for at in range(len(sums)):
                sums[at] += weight * np.float32(source[near, at])
        scale = np.float32(1 / total)
        for at in range(len(sums)):
            target[row, at] = np.int32(sums[at] * scale + np.float32(0.5))
            sums[at] = 0
