"""What training takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from gcsearch.records.descriptors import Constellation, Pixels, Segment
from gcsearch.records.labels import Region


@dataclass(frozen=True)
class Example:
    """An image that holds the object, with any marked regions in its own pixels."""

    pixels: Pixels
    regions: tuple[Region, ...] = ()
    constellation: Constellation | None = None
    """As stored, where reading it is cheaper than describing the pixels."""


class Evidence(IntEnum):
    """Why an image is taken not to hold the object."""

    UNLABELLED = 0  # It may hold the object after all.
    OTHER_LABEL = 1
    MARKED_WRONG = 2


@dataclass(frozen=True)
class Negatives:
    """Images without the object, in an order that does not depend on how they are stored.

    Attributes
    ----------
    segments
        With every list.
    slots : (n_negatives, 2)
        Index into ``segments``, and the image's index there.
    evidence : (n_negatives,)
        `Evidence` values.
    backdrops
        The pixels of a few of them, to set examples against.
    """

    segments: Sequence[Segment]
    slots: NDArray[np.intp]
    evidence: NDArray[np.uint8]
    backdrops: Sequence[Pixels]


@dataclass(frozen=True)
class Model:
    """A constellation of boosted contexts, compiled to integers.

    A context's response at one scale is the maximum, over that scale's descriptors, of the summed
    weights of the stumps that fire, or ``floors`` if that is more. A view's total is the sum of
    its contexts' responses times their gains. An image's *votes* are the maximum, over views and
    scales, of that total plus the view's bias at that scale.

    Attributes
    ----------
    stumps : (n_stumps, 2)
        Distinct (dim, value) pairs in increasing order; one fires where ``level[dim] >= value``.
    weights : (n_contexts, n_stumps)
        Zero where a context does not use a stump. A row's magnitudes sum to 1..32767.
    floors, gains, views : (n_contexts,)
        Gains are positive. Views, such as an object and its mirror image, count from zero.
    biases : (n_views, n_scales)
    radii : (n_scales,)
        As in `Features`.
    boxes : (n_contexts, 4)
        The object's centre (x, y) as seen from a context's reference point, then its width and
        height, all in radii or, from a region, in the widths and heights of its box.
    midpoint, spread
        The score is ``1 / (1 + exp((midpoint - votes) / spread))``.
    threshold
        The score from which an image counts as a match.
    """

    stumps: NDArray[np.int16]
    weights: NDArray[np.int8]
    floors: NDArray[np.int32]
    gains: NDArray[np.int32]
    views: NDArray[np.int32]
    biases: NDArray[np.int32]
    radii: NDArray[np.float32]
    boxes: NDArray[np.float32]
    midpoint: float
    spread: float
    threshold: float


@dataclass(frozen=True)
class Detections:
    """The objects that a model finds in a segment: at least one per image, each image's best first.

    Attributes
    ----------
    images : (n_objects,)
        Index in the segment, never decreasing.
    votes : (n_objects,)
        On the scale of the image's votes, which its best object has.
    boxes : (n_objects, 4)
        (x, y, width, height) in pixels of the original.
    parts : (n_objects, n_contexts, 2)
        Where each context matched, as (x, y) in 255ths of the image, or -1 where it did not.
    descriptors : (n_objects, n_contexts)
        The descriptor that each context matched, or -1.
    """

    images: NDArray[np.int32]
    votes: NDArray[np.int32]
    boxes: NDArray[np.float32]
    parts: NDArray[np.int16]
    descriptors: NDArray[np.int16]
