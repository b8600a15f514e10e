"""The image formats that gcsearch reads, told apart by their first bytes."""

import re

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
    | (?P<WEBP> RIFF .{4} WEBP )
    | (?P<TIFF> II[*+]\x00 | MM\x00[*+] )
    | (?P<BMP>  BM .{13} \x00{3} )
    | (?P<GIF>  GIF8[79]a )
    | (?P<PPM>  P[1-6] \s+ (?: \# | \d+ \s+ [\d#] ) )
    | (?P<AVIF> .{4} ftyp (?: .{4} ){0,6} avi[fs] )
    | (?P<HEIF> .{4} ftyp (?: hei[cxms] | hev[cxms] | mif1 | msf1 ) )
    """,
    re.VERBOSE | re.DOTALL,
)


def format_of(head: bytes) -> str | None:
    """Pillow's name for the format of a file that starts so, if gcsearch reads it."""
    match = _SIGNATURES.match(head)
    return match.lastgroup if match else None
