"""Helpers that tests import."""

import json
import zlib
from typing import NamedTuple

from gcsearch.imaging.decode import encode
from gcsearch.imaging.drawn import draw_scene


class Outcome(NamedTuple):
    """How a command ended."""

    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def scene(name, variant=0):
    """The pixels and the box of a drawn scene, another one for each name and variant."""
    return draw_scene(name, zlib.crc32(f"{name}/{variant}".encode()))


def write_scene(path, name, variant=0):
    """Saves a scene as a JPEG and gives its box."""
    pixels, box = scene(name, variant)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(pixels))
    return box


def overlap(one, other):
    """Intersection over union of two boxes."""
    sides = [
        min(one[axis] + one[axis + 2], other[axis] + other[axis + 2]) - max(one[axis], other[axis])
        for axis in (0, 1)
    ]
    shared = max(sides[0], 0) * max(sides[1], 0)
    return shared / (one[2] * one[3] + other[2] * other[3] - shared)
