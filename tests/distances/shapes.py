"""Small pictures of six classes, which differ in shape and are hidden among stray lines."""

import zlib

import cv2
import numpy as np

# The distance of each corner from the centre.
SHAPES = {
    "triangle": [1] * 3,
    "square": [1] * 4,
    "disc": [0.8] * 24,
    "star": [1, 0.4] * 5,
    "cross": [1, 0.3] * 4,
    "needle": [1, 0.25] * 2,
}


def shape(name, variant=0):
    rng = np.random.default_rng(zlib.crc32(f"{name}/{variant}".encode()))
    pixels = np.full((96, 96, 3), rng.integers(170, 255, 3), np.uint8)
    turns = np.arange(len(SHAPES[name])) / len(SHAPES[name]) + rng.normal(0, 0.015)
    corners = rng.uniform(24, 32) * np.array(SHAPES[name]) * np.exp(2j * np.pi * turns)
    corners += complex(*rng.uniform(38, 58, 2))
    outline = np.column_stack([corners.real, corners.imag]).astype(np.int32)
    for _ in range(7):
        start, end = rng.integers(0, 96, (2, 2)).tolist()
        cv2.line(pixels, start, end, rng.integers(0, 200, 3).tolist(), 2)
    return cv2.fillPoly(pixels, [outline], rng.integers(0, 120, 3).tolist())


def add_shapes(photos, variants, labelled=True, names=SHAPES):
    """Under keys such as ``star/3``."""
    for name in names:
        images = {f"{name}/{variant}": shape(name, variant) for variant in variants}
        photos.add(images, label=name if labelled else None)


def blank(colour=255):
    return np.full((60, 80, 3), colour, np.uint8)
