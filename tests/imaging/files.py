"""Image files of every kind, made on the spot."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import Image, ImageDraw, ImageFilter

# Pillow's format, mode and options.
KINDS = [
    *((kind, "RGB", {}) for kind in ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM", "AVIF"]),
    *((kind, "L", {}) for kind in ["JPEG", "PNG", "TIFF", "BMP", "PPM"]),
    *((kind, "P", {}) for kind in ["GIF", "PNG", "TIFF", "BMP"]),
    *((kind, "1", {}) for kind in ["PNG", "TIFF", "BMP", "PPM"]),
    ("HEIF", "RGB", {"quality": 90}),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "CMYK", {}),
    ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ("TIFF", "CMYK", {"compression": "tiff_lzw"}),
    ("TIFF", "RGB", {"big_tiff": True}),
    ("WEBP", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (160, 120))]}),
]


def scene(width=160, height=120):
    rng = np.random.default_rng(0)
    image = Image.new("RGB", (width, height), "tan")
    for x, y, side in rng.random((40, 3)):
        box = x * width, y * height, (x + side / 4) * width, (y + side / 4) * height
        ImageDraw.Draw(image).ellipse(box, tuple(rng.integers(0, 256, 3)))
    return image.filter(ImageFilter.BoxBlur(1))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(buffer, **options)
    else:
        image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def png(width, height, depth, colour_type, rows=b"", **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body))
        + tag.encode()
        + body
        + struct.pack(">I", zlib.crc32(tag.encode() + body))
        for tag, body in chunks.items()
    )


def grey_jpeg(width, height):
    """Blocks of one grey are all alike, so a tall image is a short one's rows repeated."""
    strip = saved(Image.new("L", (width, 8), 128), "JPEG")
    start = strip.index(b"\xff\xda") + 10
    header = strip[:start].replace(struct.pack(">HH", 8, width), struct.pack(">HH", height, width))
    return header + strip[start:-2] * (height // 8) + strip[-2:]
