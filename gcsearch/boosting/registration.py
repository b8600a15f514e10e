"""Find the same parts in marked examples (Amores, Sebe and Radeva, section IV-B, steps 2 to 4)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gcsearch.boosting.shapes import (
    POINTS,
    Points,
    Shape,
    chamfer_distances,
    chi_squared,
    shape_contexts,
)

STIFFNESS = (3.0, 1.0, 0.3)
"""The splines' regularisation at each turn of matching and warping."""

OUTLIER_COST = 0.35
"""What it costs to leave a point unmatched."""

TANGENT_COST = 0.2
DISTANCE_COST = 0.5

FEWEST_MATCHES = POINTS // 2
FURTHEST_MOVE = 0.3
"""With fewer matches, or a point moved by more of the box, a registration is not believed."""

COMMON = 0.5
"""A point of the representative is an outlier unless this share of the shapes have it."""

NEAR_CONTOUR = 0.08

_CANDIDATES = 16


class Match(NamedTuple):
    """A thin-plate spline, and which of its source's points found a partner."""

    warp: Callable[[Points], Points]
    inliers: NDArray[np.bool_]


def register(shapes: Sequence[Shape], anchors: Points) -> NDArray[np.float64]:
    """Find the part at each anchor in shapes that face one way, as (n_shapes, n_anchors, 2).

    An anchor moves onto the representative's outline if a point is near that is no outlier. The
    paper takes all its parts from those points, which leaves the object's inside without any. A
    shape that cannot be registered is aligned by its box.
    """
    places = np.tile(anchors, (len(shapes), 1, 1))
    usable = {at: shape for at, shape in enumerate(shapes) if len(shape.points) >= FEWEST_MATCHES}
    if not usable:
        return places
    model = representative(list(usable.values()))
    matches = {at: found for at, shape in usable.items() if (found := match(model, shape))}
    if not matches:
        return places
    if model.outlined:  # The edges in a mere box are as often those of the clutter.
        shared = model.points[np.mean([one.inliers for one in matches.values()], axis=0) >= COMMON]
        moving, onto = _pairs(cdist(anchors, shared), NEAR_CONTOUR)
        places[:, moving] = shared[onto]
    warped = np.array([one.warp(places[0]) for one in matches.values()])
    # What all the warps have in common is only the representative's own oddity.
    places[list(matches)] += warped - warped.mean(axis=0)
    return places


def representative(shapes: Sequence[Shape]) -> Shape:
    """The shape with the least Chamfer distance to the others, among the first few."""
    return min(shapes[:_CANDIDATES], key=lambda one: chamfer_distances(one, shapes).sum())


def match(source: Shape, target: Shape) -> Match | None:
    """The thin-plate spline that lays ``source`` on ``target``, or None if none does it well."""
    wanted = shape_contexts(target.points)
    turning = TANGENT_COST * np.sin(np.subtract.outer(source.normals, target.normals)) ** 2
    moved = source.points
    for stiffness in STIFFNESS:
        costs = chi_squared(shape_contexts(moved), wanted) + turning
        costs += DISTANCE_COST * cdist(moved, target.points)
        ours, theirs = _pairs(costs, OUTLIER_COST)
        starts, ends = source.points[ours], target.points[theirs]
        if len(starts) < FEWEST_MATCHES // 2 or _on_a_line(starts) or _on_a_line(ends):
            return None
        warp = RBFInterpolator(starts, ends, kernel="thin_plate_spline", smoothing=stiffness)
        moved = warp(source.points)
    if len(starts) < FEWEST_MATCHES or np.abs(moved - source.points).max() > FURTHEST_MOVE:
        return None
    return Match(warp, np.isin(np.arange(len(moved)), ours))


def _pairs(costs: NDArray[np.floating], limit: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The cheapest pairing of rows with columns, where going without a partner costs ``limit``."""
    # Capping the costs does what dummy points would, with a smaller problem.
    rows, columns = linear_sum_assignment(np.minimum(costs, limit))
    paired = costs[rows, columns] < limit
    return rows[paired], columns[paired]


def _on_a_line(points: Points) -> bool:
    """Whether the points leave a spline free to do anything across them."""
    return bool(np.linalg.eigvalsh(np.cov(points.T))[0] < 0.05**2)
