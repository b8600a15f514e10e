"""The one path from a file, bytes, a PIL image or an array to upright pixels at working size."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gcsearch.errors import UnreadableImageError
from gcsearch.records.descriptors import Picture, Pixels

Source = bytes | Path | Image.Image | NDArray[Any]


def decode(source: Source, area: int) -> Picture:
    """Upright RGB pixels, reduced to about ``area`` of them."""
    if isinstance(source, Path):
        source = read_file(source)
    try:
        if isinstance(source, bytes):
            source = Image.open(io.BytesIO(source))
        elif isinstance(source, np.ndarray):
            source = Image.fromarray(source)
        image = ImageOps.exif_transpose(source).convert("RGB")
    except (OSError, ValueError, TypeError) as error:
        raise UnreadableImageError(str(error)) from error
    width, height = image.size
    scale = min(1.0, math.sqrt(area / (width * height)))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return Picture(np.array(image.resize(size, Image.Resampling.BILINEAR)), width, height)


def read_file(path: str | Path) -> bytes:
    """The content of a regular file."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImageError(error.strerror) from error


def encode(pixels: Pixels) -> bytes:
    """A compact JPEG without metadata."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
