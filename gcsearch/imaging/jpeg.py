"""Telling a JPEG that lacks only its end marker from one that is cut short.

Given the marker, libjpeg silently invents whatever else is missing.
"""

import io
import re

from PIL.JpegImagePlugin import JpegImageFile

from gcsearch.errors import UnreadableImageError

END_OF_IMAGE = b"\xff\xd9"

# After its length: the number of components, two bytes for each, the first and last
# coefficient, and the bits that it holds of them (ITU T.81, B.2.3).
_SCAN_HEADER = re.compile(
    rb"\xff\xda\x00(?:\x08\x01.{5}|\x0a\x02.{7}|\x0c\x03.{9}|\x0e\x04.{11})", re.DOTALL
)
_NOISE = bytes(range(255)) * 16


def with_end_marker(data: bytes) -> bytes:
    """The file with its marker.

    Raises
    ------
    UnreadableImageError
        If some of the picture is missing too.
    """
    if data.endswith(bytes(512)):
        data = data.rstrip(b"\0")  # The room that an interrupted download had set aside.
    # Only a decoder that still lacks something reads on into the noise.
    if not _has_every_scan(data) or _preview(data) != _preview(data + _NOISE):
        raise UnreadableImageError("the file is cut short; copy or download it again")
    return data + END_OF_IMAGE


def _has_every_scan(data: bytes) -> bool:
    """Whether scans have begun for the lowest bit of all 64 coefficients of each component."""
    file = io.BytesIO(data)
    image = JpegImageFile(file)
    if not image.info.get("progressive"):
        return True
    first_scan = data.rfind(b"\xff\xda", 0, file.tell())
    scans = _SCAN_HEADER.findall(data, first_scan)
    finished = sum(scan[4] * (scan[-2] - scan[-3] + 1) for scan in scans if scan[-1] & 15 == 0)
    return bool(finished >= 64 * len(image.getbands()))


def _preview(data: bytes) -> bytes:
    image = JpegImageFile(io.BytesIO(data + END_OF_IMAGE))
    # Any smaller, and the last scan of a progressive file would not show.
    image.draft(None, (max(1, image.width // 4), max(1, image.height // 4)))
    return image.tobytes()
