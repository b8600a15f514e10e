"""Any depth and colour model, brought to opaque 8-bit grey or RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gcsearch.errors import UnreadableImageError
from gcsearch.imaging.formats import MAX_PHOTO_PIXELS, check_size

GROUND = (128, 128, 128)
"""Behind transparent pixels: black and white objects both stand out from it."""


def image_from(array: NDArray[Any]) -> Image.Image:
    """An 8-bit image of a (height, width[, 1 to 4 channels]) array of numbers."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (2, 3, 4))):
        raise UnreadableImageError(
            f"an array of shape {array.shape} is not an image; give (height, width) for grey, "
            "or (height, width, 3 or 4) for RGB or RGBA"
        )
    if array.dtype.kind not in "buif":
        raise UnreadableImageError(f"an array of {array.dtype} is not an image; give numbers")
    check_size(array.shape[1], array.shape[0], MAX_PHOTO_PIXELS)
    return Image.fromarray(_eight_bit(array))


def flattened(image: Image.Image) -> Image.Image:
    """The image in mode L or RGB, with anything transparent laid on `GROUND`."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        levels = _eight_bit(values)
        if "transparency" in image.info:
            levels[values == image.info["transparency"]] = GROUND[0]
        return Image.fromarray(levels)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        ground = Image.new("RGB", image.size, GROUND)
        ground.paste(layer, mask=layer)
        return ground
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _eight_bit(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    black, white = _black_and_white(values)
    levels = values.astype(np.float32)
    levels -= black
    levels *= 255 / (white - black)
    return np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)


def _black_and_white(values: NDArray[Any]) -> tuple[float, float]:
    """The narrowest customary range that holds the values, or else their own."""
    low, high = float(values.min()), float(values.max())
    if not max(abs(low), abs(high)) < 1e30:
        raise UnreadableImageError("some pixels are NaN or infinite; replace them with numbers")
    whites = [255, 4095, 65535] if values.dtype.kind in "ui" else [1, 255, 4095, 65535]
    # Resampling leaves floats a little outside their range.
    overshoot = 0.25 if values.dtype.kind == "f" else 0
    if low >= 0 or -low <= overshoot * high:
        for white in whites:
            if high <= (1 + overshoot) * white:
                return 0, white
    return low, high if high > low else low + abs(low)
