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

_CANDIDATES = 16


class Match(NamedTuple):
    """A thin-plate spline, and which of its source's points found a partner."""

    warp: Callable[[Points], Points]
    inliers: NDArray[np.bool_]


def register(shapes: Sequence[Shape], anchors: Points) -> NDArray[np.float64]:
    """Choose the object's parts, and find them in each shape, as (n_shapes, n_anchors, 2).

    The shapes face the same way. The parts are points of their representative, less those that most
    shapes lack, and the first ``anchors`` make up for any shortfall. A shape that cannot be
    registered is aligned by its box: it gets each part's mean place.
    """
    usable = {at: shape for at, shape in enumerate(shapes) if len(shape.points) >= FEWEST_MATCHES}
    model = representative(list(usable.values())) if usable else None
    matches = {at: found for at in usable if model and (found := match(model, usable[at]))}
    if not model or not matches:
        return np.tile(anchors, (len(shapes), 1, 1))
    common = np.mean([found.inliers for found in matches.values()], axis=0) >= COMMON
    parts = model.points[common][: len(anchors)]
    parts = np.concatenate([parts, anchors[: len(anchors) - len(parts)]])
    warped = [found.warp(parts) for found in matches.values()]
    places = np.tile(np.mean(warped, axis=0), (len(shapes), 1, 1))
    places[list(matches)] = warped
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
        # Capping the costs does what dummy points would, with a smaller problem.
        ours, theirs = linear_sum_assignment(np.minimum(costs, OUTLIER_COST))
        paired = costs[ours, theirs] < OUTLIER_COST
        starts, ends = source.points[ours[paired]], target.points[theirs[paired]]
        if len(starts) < FEWEST_MATCHES // 2 or _on_a_line(starts) or _on_a_line(ends):
            return None
        warp = RBFInterpolator(starts, ends, kernel="thin_plate_spline", smoothing=stiffness)
        moved = warp(source.points)
    if len(starts) < FEWEST_MATCHES or np.abs(moved - source.points).max() > FURTHEST_MOVE:
        return None
    return Match(warp, np.isin(np.arange(len(moved)), ours[paired]))


def _on_a_line(points: Points) -> bool:
    """Whether the points leave a spline free to do anything across them."""
    return bool(np.linalg.eigvalsh(np.cov(points.T))[0] < 0.05**2)
