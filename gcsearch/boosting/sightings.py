"""An object's descriptors, placed in the frame of its box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.instances import Instance
from gcsearch.records.descriptors import Features

REACH = 0.36
"""The radius of a context, as a share of its object's sqrt(width * height)."""

NEAR_PLACE, NEAR_SCALE = 0.15, 0.3
"""What makes a distance of one: a share of the box, and the log of a ratio of radii."""


@dataclass(frozen=True)
class Sighting:
    """The descriptors of one side of a shot, at the scales that suit its object.

    Attributes
    ----------
    fired : (n, n_stumps)
    places : (n, 2)
        Reference points from the box's centre, in its widths and heights.
    misfits : (n,)
        The log of each descriptor's radius over the ideal one.
    boxes : (n, 4)
        As in `Model`.
    """

    fired: NDArray[np.uint8]
    places: NDArray[np.float64]
    misfits: NDArray[np.float64]
    boxes: NDArray[np.float64]

    def distances(self, anchors: NDArray[np.float64]) -> NDArray[np.float64]:
        """The (n_anchors, n) squared distances, in place and scale, from (n_anchors, 2) places."""
        across, down = (
            np.subtract.outer(*axis) for axis in zip(anchors.T, self.places.T, strict=True)
        )
        distances: NDArray[np.float64] = (across**2 + down**2) / NEAR_PLACE**2
        return distances + (self.misfits / NEAR_SCALE) ** 2


def fired_stumps(levels: NDArray[np.uint8], highest: int) -> NDArray[np.uint8]:
    """(n, dims) levels to (n, dims * highest) zeros and ones, in the order of `every_stump`."""
    fired = np.stack([levels > level for level in range(highest)], axis=2)
    return fired.reshape(len(levels), -1).view(np.uint8)


def sight(instance: Instance, mirrored: bool, features: Features) -> Sighting:
    constellation, frame = instance.shot.sides[mirrored], instance.shot.frame
    radii = np.repeat(features.radii, constellation.points)
    misfits = np.log(radii / (REACH * instance.size))
    kept = np.abs(misfits) <= max(np.abs(misfits).min(), 0.9 * NEAR_SCALE)
    corner, extent = np.reshape(instance.region.box, (2, 2))
    centre = corner + extent / 2
    if mirrored:
        centre[0] = frame[0] - centre[0]
    offsets = constellation.positions[kept] / 255 * frame - centre
    boxes = np.column_stack([-offsets, np.broadcast_to(extent, offsets.shape)])
    return Sighting(
        fired_stumps(constellation.levels[kept], features.levels),
        offsets / extent,
        misfits[kept],
        boxes / (radii[kept, None] * np.sqrt(np.prod(frame))),
    )
