"""Find where in each image a model's object is, and whether there are more.

A score lets every context match wherever it likes. A box needs them to agree, so the likeliest
views and scales are matched again, with each context tied to a common centre by a spring.

Images lie along the last axis, as in the posting lists, so that each step is one vector loop over
all of them. Lengths are in an image's sqrt(width * height).
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.regions.locate import locate_regions
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Detections, Model

MOST_OBJECTS = 8

FURTHER_ODDS = 1 / 8
"""A further object is reported from this share of the threshold's odds, as a doubtful one."""

STIFFNESS = 0.3
"""What straying by one radius costs a context, as a share of its weights' magnitudes."""

TRIES = 6
"""The pairs of view and scale that are matched again."""

TOLERANCE = 0.7
"""How far, in radii, two guesses at a centre may lie apart and mean one object."""

EXTENT = 0.45
"""Descriptors this near a found object's centre, in its widths and heights, are used up."""

_MERIT_BITS = 13

Floats = NDArray[np.float32]


class _Search(NamedTuple):
    """The n slots of a segment that are still being searched.

    Attributes
    ----------
    slots : (n,)
    sums : (n_contexts, n_descriptors, n)
    points : (2, n_descriptors, n)
        Each descriptor's x and y, in ``units``.
    units : (2, n)
    """

    slots: NDArray[np.intp]
    sums: scan.Sums
    points: NDArray[np.uint8]
    units: Floats


class _Objects(NamedTuple):
    """(n,) slots and votes, (4, n) centres and extents, and (n_contexts, n) matches or -1."""

    slots: NDArray[np.intp]
    votes: NDArray[np.int32]
    boxes: Floats
    matched: NDArray[np.int16]


def locate(segment: Segment, model: Model) -> Detections:
    """Box the best object of every image, and each further one that comes near to a match."""
    odds = FURTHER_ODDS * model.threshold / (1 - model.threshold)
    enough = float(model.midpoint + model.spread * np.log(odds))
    if segment.positions.shape[2] == 4:
        return locate_regions(segment, model, enough, MOST_OBJECTS)
    frames = segment.sizes / np.sqrt(segment.sizes.prod(axis=1, keepdims=True, dtype=np.float64))
    turns = zip(*_one_by_one(segment, frames, model, enough), strict=True)
    found = [np.concatenate(part, axis=-1).T for part in turns]
    order = np.argsort(found[0], kind="stable")[: np.count_nonzero(found[0] < len(segment))]
    images, votes, boxes, descriptors = (part[order] for part in found)

    centres, extents = boxes[:, :2], boxes[:, 2:]
    low, high = (np.clip((centres + side * extents) / frames[images], 0, 1) for side in (-0.5, 0.5))
    pixels = (np.hstack([low, high - low]) * np.tile(segment.sizes[images], 2)).astype(np.float32)
    rows = images[:, None] * segment.positions.shape[1] + descriptors
    points = segment.positions.reshape(-1, 2).take(rows, axis=0)
    parts = np.where(descriptors[..., None] < 0, np.int16(-1), points)
    return Detections(images.astype(np.int32), votes, pixels, parts, descriptors)


def _one_by_one(
    segment: Segment, frames: NDArray[np.float64], model: Model, enough: float
) -> Iterator[_Objects]:
    """Every slot's best object, then the next best where that has ``enough`` votes, and so on."""
    sums, scales = scan.context_sums(segment, model), np.cumsum((0, *segment.points))
    slots = np.arange(sums.shape[2])
    positions = segment.positions.take(slots, axis=0, mode="clip")
    units = frames.take(slots, axis=0, mode="clip").T / 255
    points = np.stack(cv2.split(cv2.transpose(positions)), dtype=np.uint8)
    search = _Search(slots, sums, points, np.ascontiguousarray(units, np.float32))
    for _ in range(MOST_OBJECTS):
        found = _best_objects(search, scales, model)
        yield found
        more = (found.votes >= enough) & (found.slots < len(segment))
        if not more.any():
            return
        used = _used_up(search, found)
        # The least number where used, else the greatest: np.where is several times slower.
        caps = np.negative(used, dtype=sums.dtype) ^ np.iinfo(sums.dtype).max
        rest = [scan.best_per_scale(np.minimum(own, caps), scales) for own in search.sums]
        more &= scan.votes_from(np.stack(rest), model) >= enough
        (left,) = np.nonzero(more & ~used.all(axis=0))
        if not len(left):
            return
        search = _Search._make(part.take(left, axis=-1) for part in search)
        np.minimum(search.sums, caps.take(left, axis=-1), out=search.sums)


def _used_up(search: _Search, found: _Objects) -> NDArray[np.bool_]:
    """The (n_descriptors, n) descriptors that belong to the objects found."""
    centres, reaches = found.boxes[:2] / search.units, EXTENT * found.boxes[2:] / search.units
    edges = np.ceil(centres - reaches), centres + reaches
    low, high = np.clip(edges, 0, 255).astype(np.uint8)[:, :, None]
    used = np.asarray(((search.points >= low) & (search.points <= high)).all(axis=0))
    contexts, columns = np.nonzero(found.matched >= 0)
    used[found.matched[contexts, columns], columns] = True
    return used


def _best_objects(search: _Search, scales: NDArray[np.intp], model: Model) -> _Objects:
    """In each slot, the object that the contexts of one view and scale agree on best."""
    best, where = scan.match_per_scale(search.sums, scales)
    each = np.arange(len(search.slots))
    totals = scan.totals(best, model)
    tried = totals >= np.sort(totals.reshape(-1, len(each)), axis=0)[-TRIES:][0]
    merits, boxes = np.zeros(totals.shape), np.zeros((4, *totals.shape))
    for view, scale in np.argwhere(tried.any(axis=2)):
        contexts = np.flatnonzero(model.views == view)
        merits[view, scale], boxes[:, view, scale], where[contexts, scale] = _agree(
            search, model, contexts, scale, scales[scale : scale + 2], where[contexts, scale]
        )
    merits = np.where(tried, merits + model.biases[..., None], -np.inf)
    views, chosen = np.divmod(merits.reshape(-1, len(each)).argmax(axis=0), len(model.radii))

    # Near-equal tries at one place are blended, which finds sizes between two scales.
    apart = np.hypot(*(boxes[:2] - boxes[:2, None, None, views, chosen, each]))
    shares = np.exp((merits - merits[views, chosen, each]) / model.spread)
    shares *= apart <= TOLERANCE * model.radii[chosen]
    blended = ((boxes * shares).sum(axis=(1, 2)) / shares.sum(axis=(0, 1))).astype(np.float32)

    contexts, columns = np.nonzero(model.views[:, None] == views)
    descriptors = where[contexts, chosen[columns], columns]
    strong = search.sums[contexts, descriptors, columns] >= model.floors[contexts]
    matched = np.full((len(model.views), len(each)), -1, np.int16)
    matched[contexts, columns] = np.where(strong, descriptors, -1)
    return _Objects(search.slots, totals.max(axis=(0, 1)), blended, matched)


def _agree(
    search: _Search,
    model: Model,
    contexts: NDArray[np.intp],
    scale: int,
    span: NDArray[np.intp],
    free: NDArray[np.int16],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int16]]:
    """Match ``contexts`` around the centre that most of their ``free`` matches point to.

    Gives their total merit, their box, and their matches in the ``span`` of descriptors.
    """
    radius, gains = model.radii[scale], model.gains[contexts]
    offsets = model.boxes[contexts] * radius
    magnitudes = np.abs(model.weights[contexts], dtype=np.float32).sum(axis=1)
    springs = magnitudes * np.float32(STIFFNESS / radius**2)
    # Merits count sixteenths of a weight, or a greater power of two if those would overflow.
    steps = np.float32(min(16, 2 ** (_MERIT_BITS - int(magnitudes.max()).bit_length())))
    xs, ys = _points_of(search.points, free) * search.units[:, None] + offsets.T[:2, :, None]
    centres = _densest(xs, ys, np.float32(TOLERANCE) * radius)
    ranked = np.full(free.shape, np.iinfo(np.int32).min, np.int32)
    _pull(search, span, contexts, centres, offsets, springs, steps, ranked)
    matched = ranked.astype(np.int16)
    # Sums of whole numbers, so that an image's box does not depend on the others in its segment.
    box = np.repeat((gains @ offsets)[:, None], len(search.slots), axis=1)
    box[:2] += np.einsum("c,acn->an", gains, _points_of(search.points, matched)) * search.units
    return np.einsum("c,cn->n", gains, ranked >> 16) / float(steps), box / gains.sum(), matched


@njit(cache=True, nogil=True)
def _points_of(points: NDArray[np.uint8], descriptors: NDArray[np.int16]) -> NDArray[np.uint8]:
    """The (2, m, n) points of (m, n) descriptors."""
    found = np.empty((2, *descriptors.shape), np.uint8)
    for row in range(len(descriptors)):
        for at in range(descriptors.shape[1]):
            for axis in range(2):
                found[axis, row, at] = points[axis, np.uint16(descriptors[row, at]), at]
    return found


@njit(cache=True, nogil=True)
def _pull(
    search: _Search,
    span: NDArray[np.intp],
    contexts: NDArray[np.intp],
    centres: Floats,
    offsets: Floats,
    springs: Floats,
    steps: np.float32,
    ranked: NDArray[np.int32],
) -> None:
    """Raise ``ranked`` to each context's best sum less the pull of its spring.

    That merit is in ``steps``, above 16 bits that name its descriptor: one maximum finds both.
    """
    away = np.empty(centres.shape, np.float32)
    xs, ys = away[0], away[1]
    for descriptor in range(span[0], span[1]):
        for axis in range(2):
            points, units = search.points[axis, descriptor], search.units[axis]
            for at in range(len(points)):
                away[axis, at] = points[at] * units[at] - centres[axis, at]
        for row in range(len(contexts)):
            sums, best, spring = search.sums[contexts[row], descriptor], ranked[row], springs[row]
            to_x, to_y = offsets[row, 0], offsets[row, 1]
            for at in range(len(sums)):
                across, down = xs[at] + to_x, ys[at] + to_y
                merit = np.float32(sums[at]) - spring * (across * across + down * down)
                whole = np.int32(max(merit * steps, np.float32(-2 << _MERIT_BITS)))
                best[at] = max(best[at], np.int32(whole << 16 | descriptor))


@njit(cache=True, nogil=True, error_model="numpy")
def _densest(xs: Floats, ys: Floats, reach: np.float32) -> Floats:
    """Of (m, n) points, the (2, n) means around the one with most others within ``reach``."""
    centres, work = np.empty((2, xs.shape[1]), np.float32), np.zeros((4, xs.shape[1]), np.float32)
    most, mass, x, y = work[0], work[1], work[2], work[3]
    for one in range(len(xs)):
        for other in range(len(xs)):
            for at in range(len(mass)):
                across, down = xs[other, at] - xs[one, at], ys[other, at] - ys[one, at]
                nearness = max(reach * reach - across * across - down * down, np.float32(0))
                mass[at] += nearness
                x[at] += nearness * xs[other, at]
                y[at] += nearness * ys[other, at]
        for at in range(len(mass)):
            if mass[at] > most[at]:
                most[at] = mass[at]
                centres[0, at], centres[1, at] = x[at] / mass[at], y[at] / mass[at]
            mass[at] = x[at] = y[at] = 0
    return centres
