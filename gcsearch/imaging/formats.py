"""The image formats that gcsearch reads: telling them by their first bytes, and opening them."""

import io
import re
from collections.abc import Callable
from typing import IO

from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from gcsearch.errors import UnreadableImageError
from gcsearch.imaging.jpeg import END_OF_IMAGE, with_end_marker

MAX_PHOTO_PIXELS = 300_000_000
"""For JPEG and HEIC, which phones save at 200 megapixels."""

MAX_PIXELS = 175_000_000
"""For the other formats, which are always decoded at full size."""

HEAD_BYTES = 64
"""How much of a file `format_of` needs."""

SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif"}
    | {"pbm", "pgm", "ppm", "pnm", "avif", "heic", "heif", "hif"}
)

# Strict enough that a note which starts with "BM" or "P1" is not taken for an image.
_SIGNATURES = re.compile(
    rb"""
      (?P<JPEG> \xff\xd8\xff )
    | (?P<PNG>  \x89PNG\r\n\x1a\n )
    | (?P<WebP> RIFF .{4} WEBP )
    | (?P<TIFF> II[*+]\x00 | MM\x00[*+] )
    | (?P<BMP>  BM .{13} \x00{3} )
    | (?P<GIF>  GIF8[79]a )
    | (?P<PNM>  P[1-6] \s+ (?: \# | \d+ \s+ [\d#] ) )
    | (?P<AVIF> .{4} ftyp (?: .{4} ){0,6} avi[fs] )
    | (?P<HEIC> .{4} ftyp (?: hei[cxms] | hev[cxms] | mif1 | msf1 ) )
    """,
    re.VERBOSE | re.DOTALL,
)


def _open_heic(file: IO[bytes]) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise UnreadableImageError(
            "a HEIC image, which needs an extra: pip install '.[heic]' in a clone"
        ) from None
    image: Image.Image = HeifImageFile(file)
    return image


# Not Image.open, whose pixel limit and list of formats belong to the host application.
_OPENERS: dict[str, Callable[[IO[bytes]], Image.Image]] = {
    "JPEG": JpegImageFile,
    "PNG": PngImageFile,
    "WebP": WebPImageFile,
    "TIFF": TiffImageFile,
    "BMP": BmpImageFile,
    "GIF": GifImageFile,
    "PNM": PpmImageFile,
    "AVIF": AvifImageFile,
    "HEIC": _open_heic,
}


def format_of(head: bytes) -> str | None:
    """The format of a file that starts so, if gcsearch reads it."""
    match = _SIGNATURES.match(head)
    return match.lastgroup if match else None


def open_image(data: bytes) -> Image.Image:
    """Read an image's header, leaving its pixels to be loaded."""
    name = format_of(data[:HEAD_BYTES])
    if name is None:
        raise UnreadableImageError(
            f"not an image in a known format ({', '.join(_OPENERS)})"
            if data
            else "the file is empty"
        )
    file = io.BytesIO(data)
    image = _OPENERS[name](file)
    check_size(*image.size, MAX_PHOTO_PIXELS if name in ("JPEG", "HEIC") else MAX_PIXELS)
    # An end marker within the header is only the thumbnail's.
    if name == "JPEG" and data.rfind(END_OF_IMAGE) < file.tell():
        return JpegImageFile(io.BytesIO(with_end_marker(data)))
    if isinstance(image, PngImageFile):
        _scale_colour_key(image)
    return image


def check_size(width: int, height: int, limit: int) -> None:
    """Refuse an image with no pixels, or with more than ``limit``."""
    if width < 1 or height < 1:
        raise UnreadableImageError(f"the image is empty ({width} x {height} pixels)")
    if width * height > limit:
        raise UnreadableImageError(
            f"{width} x {height} pixels is over the limit of {limit // 10**6} megapixels; "
            "use a smaller copy"
        )


def _scale_colour_key(image: PngImageFile) -> None:
    """Pillow brings these depths to 8 bits, but not the colour that stands for transparency."""
    key = image.info.get("transparency")
    if key is None:
        return
    match image.tile[0].args:
        case "L;2":
            image.info["transparency"] = (key & 3) * 85
        case "L;4":
            image.info["transparency"] = (key & 15) * 17
        case "RGB;16B":
            image.info["transparency"] = tuple(channel >> 8 for channel in key)
