"""Geometric blur at two radii (Berg, Berg and Malik, CVPR 2005), and colour.

Departures from the slides: the radii are smaller, each descriptor is reduced to 32 bytes, and its
last two bytes are its position, so that a match far across the image costs more.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.distances.edges import edge_channels, edge_points
from gcsearch.distances.embedding import embed
from gcsearch.distances.products import product
from gcsearch.records.descriptors import Pixels
from gcsearch.records.patches import Patches, Recipe

Floats = NDArray[np.float32]

_SIDE = 128  # Of a square with the area that every image is scaled to.
_LONGEST_SIDE = 4 * _SIDE
_RADII = 0.06, 0.13  # As shares of that side.
_RINGS = (0.0, 1), (0.25, 6), (0.55, 10), (1.0, 12)  # Share of the radius, and samples.
_POINTS, _COLOUR_POINTS, _DIMS = 128, 32, 32
_LENGTH = 90  # Of a shape descriptor, in byte values.
_IMAGE_SPAN = 170  # What a move across the whole image adds to a distance, likewise.


def _ring(radius: float, samples: int) -> NDArray[np.complex128]:
    return radius * 1j * np.exp(2j * np.pi * np.arange(samples) / samples)


def _projection() -> Floats:
    """(samples * 4, 28): smooth patterns over the disc, times waves over the orientations.

    It does what a whitening PCA would, without depending on any images.
    """
    samples = np.concatenate([_ring(*ring) for ring in _RINGS])
    terms = [
        (degree, np.abs(samples) ** degree * wave(turns * np.angle(samples)))
        for degree in range(4)
        for turns in range(degree % 2, degree + 1, 2)
        for wave in ((np.cos, np.sin) if turns else (np.cos,))
    ]
    patterns, triangle = np.linalg.qr(np.column_stack([values for _, values in terms]))
    patterns *= np.sign(np.diag(triangle))
    # The gain, the highest degree kept, and the wave over the four orientations.
    waves = (
        (0.35, 2, (1, 1, 1, 1)),
        (0.71, 3, (1, 0, -1, 0)),
        (0.71, 3, (0, 1, 0, -1)),
        (0.75, 1, (1, -1, 1, -1)),
    )
    columns = [
        gain * (1 + degree) * np.kron(pattern, wave)
        for gain, highest, wave in waves
        for (degree, _), pattern in zip(terms, patterns.T, strict=True)
        if degree <= highest
    ]
    return np.column_stack(columns[1:]).astype(np.float32)  # The first hardly varies.


_PROJECTION = _projection()


class BlurPatches:
    """The `PatchFeatures` that need no download."""

    version = 1
    kinds = "fine shape", "coarse shape", "colour"
    counts = _POINTS, _POINTS, _COLOUR_POINTS
    dims = _DIMS
    usual_distance = 83.0
    recipe = Recipe(margin=1, cost_scale=1, voters=4)

    def describe(self, pixels: Pixels) -> Patches:
        pixels = _at_common_area(pixels)
        channels = edge_channels(pixels)
        points = edge_points(channels, _POINTS)
        places = (points + 0.5) / np.array(channels.shape[1::-1], np.float32)
        shapes = [_geometric_blur(channels, points, radius * _SIDE / 2) for radius in _RADII]
        kinds = [*shapes, _colour(pixels, places[:_COLOUR_POINTS])]
        features = np.concatenate([_as_bytes(kind, places[: len(kind)]) for kind in kinds])
        return Patches(features, embed([shape[:, :-1] for shape in shapes], places))

    def positions(self, features: NDArray[np.uint8]) -> NDArray[np.float64]:
        return (features[:, -2:] - 128.0) / _IMAGE_SPAN + 0.5


def _at_common_area(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    stretch = min(max(math.sqrt(width / height), _SIDE / _LONGEST_SIDE), _LONGEST_SIDE / _SIDE)
    size = 2 * round(_SIDE * stretch / 2), 2 * round(_SIDE / stretch / 2)
    how = cv2.INTER_AREA if width * height > _SIDE**2 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def _sample(image: Floats, points: Floats, offsets: NDArray[np.complex128], border: int) -> Floats:
    """(n_points, n_offsets * n_channels): the image's values around each point."""
    at = points[:, None] + np.column_stack([offsets.real, offsets.imag]).astype(np.float32)
    values = cv2.remap(image, at[..., 0], at[..., 1], cv2.INTER_LINEAR, borderMode=border)
    return np.asarray(values, np.float32).reshape(len(points), -1)


def _unit(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(1e-12))
    return rows / lengths[:, None]


def _geometric_blur(channels: Floats, points: Floats, radius: float) -> Floats:
    """Sample the channels on rings around each point, the farther out the more blurred."""
    rings = []
    for share, samples in _RINGS:
        spread = (0.08 + 0.2 * share) * radius
        blurred = cv2.GaussianBlur(channels, (0, 0), spread, borderType=cv2.BORDER_CONSTANT)
        offsets = _ring(share * radius, samples)
        rings.append(_sample(np.asarray(blurred), points, offsets, cv2.BORDER_CONSTANT))
    shapes = product(_unit(np.sqrt(np.hstack(rings))), _PROJECTION)
    # A last, constant value keeps a patch without any pattern far from those that have one.
    return _LENGTH * _unit(np.pad(shapes, ((0, 0), (0, 1)), constant_values=0.3))


def _colour(pixels: Pixels, places: Floats) -> Floats:
    """CIELAB at each place and at six around it."""
    side, reach = 32, 3.2
    small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).astype(np.float32) - 128
    lab = np.asarray(cv2.GaussianBlur(lab, (0, 0), reach / 2), np.float32)
    lab[..., 0] *= 0.15
    # The root lets a hue count for more than how vivid it is.
    lab[..., 1:] = 3 * np.sign(lab[..., 1:]) * np.sqrt(np.abs(lab[..., 1:]))
    offsets = np.append(0, _ring(reach, 6))
    return _sample(lab, places * side - 0.5, offsets, cv2.BORDER_REPLICATE)


def _as_bytes(values: Floats, places: Floats) -> NDArray[np.uint8]:
    features = np.zeros((len(values), _DIMS), np.float32)
    features[:, : values.shape[1]] = values
    features[:, -2:] = (places - 0.5) * _IMAGE_SPAN
    return np.rint(features + 128).astype(np.uint8)
