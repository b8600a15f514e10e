"""The one path from a file, bytes, a PIL image or an array to upright pixels at working size."""

import math
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from gcsearch.errors import UnreadableImageError
from gcsearch.imaging.colour import flattened, image_from
from gcsearch.imaging.folders import NOT_A_FILE, cause_of
from gcsearch.imaging.formats import MAX_PHOTO_PIXELS, check_size, open_image
from gcsearch.imaging.resampling import reduced
from gcsearch.records.descriptors import Picture, Pixels

Source = bytes | Path | Image.Image | NDArray[Any]

MAX_FILE_BYTES = 2**30
_MAX_SIDE = 65_500  # The most that `encode` can store.

# A JPEG's quick reduction aliases, which our filter hides only if it has pixels to spare.
_DRAFT_SURPLUS = 2

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(source: Source, area: int) -> Picture:
    """Upright RGB pixels, reduced to about ``area`` of them and never enlarged.

    Arrays are (height, width) for grey or (height, width, 3 or 4) in RGB(A) order. Safe from
    threads; changes neither the source nor any setting of Pillow's.

    Raises
    ------
    UnreadableImageError
        With the cause.
    """
    if isinstance(source, Path):
        source = read_file(source)
    if not isinstance(source, bytes | Image.Image | np.ndarray):
        raise _not_an_image(source)
    with decoding():
        if isinstance(source, bytes):
            image = open_image(source)
            size = image.size
            drafted = image.draft(None, _working_size(*size, _DRAFT_SURPLUS * area))
            return _picture(image, area, size, drafted[1][2:] if drafted else size)
        image = image_from(source) if isinstance(source, np.ndarray) else source
        check_size(*image.size, MAX_PHOTO_PIXELS)
        return _picture(image, area, image.size, image.size)


def snapshot(source: object) -> bytes | NDArray[Any]:
    """An image in memory as it is now, in a form that pickles without loss."""
    if isinstance(source, np.ndarray):
        return source.copy()
    if isinstance(source, Image.Image):
        with decoding():
            check_size(*source.size, MAX_PHOTO_PIXELS)
            return np.asarray(flattened(upright(source)))
    content = source.read() if hasattr(source, "read") else source
    if not isinstance(content, bytes | bytearray | memoryview):
        raise _not_an_image(content)
    return bytes(content)


def upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it, in its own mode and at full size."""
    return _turned(image, _orientation(image))


@contextmanager
def decoding() -> Iterator[None]:
    """Report Pillow's failures, which on damaged files are of every kind, as one error."""
    try:
        yield
    except UnreadableImageError:
        raise
    except MemoryError as error:
        raise UnreadableImageError("not enough memory to decode it; use a smaller copy") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError("over the limit on pixels; use a smaller copy") from error
    except Exception as error:
        raise UnreadableImageError(f"damaged or cut short ({str(error).strip()})") from error


def read_file(path: str | Path, opener: Callable[[str, int], int] = os.open) -> bytes:
    """The content of a regular file. Never waits on a pipe.

    Raises
    ------
    UnreadableImageError
        With the cause.
    """

    def without_waiting(name: str, flags: int) -> int:
        return opener(name, flags | getattr(os, "O_NONBLOCK", 0))

    try:
        with open(path, "rb", buffering=0, opener=without_waiting) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableImageError(NOT_A_FILE)
            if status.st_size > MAX_FILE_BYTES:
                raise UnreadableImageError(
                    f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB"
                )
            return file.readall()
    except OSError as error:
        raise UnreadableImageError(cause_of(error, path)) from error


def encode(pixels: Pixels) -> bytes:
    """A compact JPEG without metadata."""
    # Pillow writes the same bytes, but holds the GIL.
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _not_an_image(source: object) -> UnreadableImageError:
    return UnreadableImageError(
        f"{type(source).__name__} is not an image; give a path, bytes, a PIL image or an array"
    )


def _working_size(width: int, height: int, area: int) -> tuple[int, int]:
    scale = min(1, math.sqrt(area / (width * height)), _MAX_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _picture(
    image: Image.Image, area: int, size: tuple[int, int], extent: tuple[float, ...]
) -> Picture:
    """Turn and reduce an image whose original, of ``size``, covers ``extent`` of its pixels.

    A JPEG decoded at a fraction of its size ends partway through its last row and column.
    Turning comes first, so that rounding treats every orientation alike.
    """
    orientation = _orientation(image)
    image = _turned(flattened(image), orientation)
    width, height = size[::-1] if orientation >= 5 else size
    across, down = extent[::-1] if orientation >= 5 else extent
    pixels = reduced(
        image,
        _working_size(width, height, area),
        (image.width - across, image.width) if orientation in (2, 3, 6, 7) else (0, across),
        (image.height - down, image.height) if orientation in (3, 4, 7, 8) else (0, down),
    )
    return Picture(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), width, height)


def _orientation(image: Image.Image) -> int:
    """From EXIF alone: `Image.getexif` also heeds XMP, which browsers do not."""
    image.load()  # A PNG's EXIF may follow its pixels, and a TIFF turns itself as it loads.
    if not image.info.get("exif"):
        return 1
    try:
        exif = Image.Exif()
        exif.load(image.info["exif"])
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    except Exception:  # Viewers show a photo with damaged metadata as it is stored.
        return 1
    return int(orientation) if orientation in _TURNS else 1


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image
