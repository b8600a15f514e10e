"""Tell how far an object reaches, from examples that are aligned on a part of it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.instances import Instance
from gcsearch.records.labels import Box, Region

SIDE = 96
SPAN = 2.6
"""The examples are compared in `SIDE` squared pixels, over this many times their present boxes."""

AGREED = 0.3
"""The share of the strongest agreement from which a place belongs to the object."""


def refit(instances: Sequence[Instance], mirrored: Sequence[bool]) -> list[Instance]:
    """Stretch the boxes alike, to the area in which the examples' edges agree."""
    fields = _edge_fields(instances, mirrored, SPAN)
    # The sum over pairs of different examples, which is about zero where they are unrelated.
    agreement = (fields.sum(axis=0) ** 2 - (fields**2).sum(axis=0)).sum(axis=2)
    agreement = cv2.GaussianBlur(agreement, (0, 0), 2.5)
    ys, xs = np.nonzero(agreement >= AGREED * np.quantile(agreement, 0.995))
    if not len(xs):
        return list(instances)
    low, high = (np.quantile([xs, ys], [0.01, 0.99], axis=1) + np.array([[0], [1]])) / SIDE - 0.5
    refitted = []
    for instance, flip in zip(instances, mirrored, strict=True):
        corner, extent = np.reshape(instance.region.box, (2, 2))
        centre = corner + extent / 2 + SPAN * extent * (low + high) / 2 * (-1 if flip else 1, 1)
        size = SPAN * extent * (high - low)
        box = Box(*(centre - size / 2), *size)
        refitted.append(replace(instance, region=Region(box)))
    return refitted


def likeness(instances: Sequence[Instance], mirrored: Sequence[bool]) -> float:
    """The mean correlation between the edges in the boxes of two different examples."""
    fields = _edge_fields(instances, mirrored, 1)
    own = (fields**2).sum()
    return float(((fields.sum(axis=0) ** 2).sum() - own) / (len(fields) - 1) / (own + 1e-9))


def _edge_fields(
    instances: Sequence[Instance], mirrored: Sequence[bool], span: float
) -> NDArray[np.float32]:
    return np.array([_edge_field(*pair, span) for pair in zip(instances, mirrored, strict=True)])


def _edge_field(instance: Instance, mirrored: bool, span: float) -> NDArray[np.float32]:
    """(SIDE, SIDE, 2) edge directions as doubled angles, so that their polarity does not count."""
    corner, extent = np.reshape(instance.region.box, (2, 2))
    step = span * extent / SIDE * (-1 if mirrored else 1, 1)
    source = np.column_stack([np.diag(step), corner + extent / 2 - step * SIDE / 2])
    grey = cv2.blur(cv2.cvtColor(instance.shot.pixels, cv2.COLOR_RGB2GRAY), (3, 3))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(grey, source, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    across, down = (part.astype(np.float32) for part in cv2.spatialGradient(view))
    tensor = np.dstack([across**2 - down**2, 2 * across * down, across**2 + down**2])
    smooth = np.asarray(cv2.GaussianBlur(tensor, (0, 0), 1.5), np.float32)
    field: NDArray[np.float32] = smooth[..., :2] / (smooth[..., 2:] + smooth[..., 2].mean() + 1)
    # What holds along a whole row or column, such as a horizon, is no part of an object.
    field -= np.median(field, axis=1, keepdims=True)
    # Nor is anything beyond the image.
    field *= cv2.warpAffine(np.ones_like(grey), source, (SIDE, SIDE), flags=flags)[..., None]
    return field
