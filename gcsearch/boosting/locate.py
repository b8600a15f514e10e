"""Find where in each image a model's object is, and whether there are more.

A score lets every context match wherever it likes. A box needs them to agree, so the likeliest
views and scales are matched again, with each context tied to a common centre by a spring.
"""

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


class _Voting(NamedTuple):
    """A `Model` as the kernels take it."""

    floors: NDArray[np.int32]
    gains: NDArray[np.int32]
    views: NDArray[np.int32]
    biases: NDArray[np.int32]
    radii: NDArray[np.float32]
    boxes: NDArray[np.float32]
    springs: NDArray[np.float32]
    spread: float
    enough: float


def locate(segment: Segment, model: Model) -> Detections:
    """Box the best object of every image, and each further one that comes near to a match."""
    odds = FURTHER_ODDS * model.threshold / (1 - model.threshold)
    enough = float(model.midpoint + model.spread * np.log(odds))
    if segment.positions.shape[2] == 4:
        return locate_regions(segment, model, enough, MOST_OBJECTS)
    voting = _Voting(
        *(model.floors, model.gains, model.views, model.biases, model.radii, model.boxes),
        springs=STIFFNESS * np.abs(model.weights, dtype=np.float32).sum(axis=1),
        spread=float(model.spread),
        enough=enough,
    )
    sums = np.stack([cv2.transpose(own) for own in scan.each_context(segment, model)], axis=1)
    units = segment.sizes / np.sqrt(segment.sizes.prod(axis=1, keepdims=True, dtype=np.float64))
    points = segment.positions.transpose(0, 2, 1) * (units / 255).astype(np.float32)[..., None]
    room = len(segment), MOST_OBJECTS
    votes, boxes = np.empty(room, np.int32), np.empty((*room, 4), np.float32)
    matched = np.full((*room, len(model.views)), -1, np.int16)
    counts = _locate(
        sums,
        np.ascontiguousarray(points),
        np.cumsum((0, *segment.points)),
        voting,
        votes,
        boxes,
        matched,
    )
    images, _ = found = np.nonzero(np.arange(MOST_OBJECTS) < counts[:, None])
    centres, extents, frames = boxes[found][:, :2], boxes[found][:, 2:], units[images]
    low, high = (np.clip((centres + side * extents) / frames, 0, 1) for side in (-0.5, 0.5))
    descriptors = matched[found]
    parts = segment.positions[images[:, None], descriptors].astype(np.int16)
    parts[descriptors < 0] = -1
    pixels = (np.hstack([low, high - low]) * np.tile(segment.sizes[images], 2)).astype(np.float32)
    return Detections(images.astype(np.int32), votes[found], pixels, parts, descriptors)


@njit(cache=True, nogil=True)
def _locate(
    sums: scan.Sums,
    points: NDArray[np.float32],
    scales: NDArray[np.intp],
    voting: _Voting,
    votes: NDArray[np.int32],
    boxes: NDArray[np.float32],
    matched: NDArray[np.int16],
) -> NDArray[np.intp]:
    """Fill in each image's objects, and count them. Lengths are in sqrt(width * height).

    ``sums`` is (n_images, n_contexts, n_descriptors), and ``points`` (n_images, 2, n_descriptors).
    """
    counts = np.zeros(len(sums), np.intp)
    spent = np.iinfo(sums.dtype).min
    for image in range(len(sums)):
        own, xs, ys = sums[image], points[image, 0], points[image, 1]
        for found in range(MOST_OBJECTS):
            totals = _totals(own, scales, voting)
            best = totals.max()
            if found and (best < voting.enough or own[0].max() == spent):
                break
            box = boxes[image, found]
            _place(own, points[image], scales, voting, totals, box, matched[image, found])
            votes[image, found], counts[image] = best, found + 1
            if best < voting.enough:
                break
            for at in range(len(xs)):
                if max(abs(xs[at] - box[0]) / box[2], abs(ys[at] - box[1]) / box[3]) <= EXTENT:
                    own[:, at] = spent
            for at in matched[image, found]:
                if at >= 0:
                    own[:, at] = spent
    return counts


@njit(cache=True, nogil=True)
def _totals(sums: scan.Sums, scales: NDArray[np.intp], voting: _Voting) -> NDArray[np.int32]:
    """One image's `scan.totals`."""
    totals = voting.biases.copy()
    for context in range(len(sums)):
        for scale in range(len(scales) - 1):
            row = sums[context, scales[scale] : scales[scale + 1]]
            best = row[0]
            for at in range(len(row)):
                best = max(best, row[at])
            response = max(best, voting.floors[context])
            totals[voting.views[context], scale] += voting.gains[context] * response
    return totals


@njit(cache=True, nogil=True)
def _place(
    sums: scan.Sums,
    points: NDArray[np.float32],
    scales: NDArray[np.intp],
    voting: _Voting,
    totals: NDArray[np.int32],
    box: NDArray[np.float32],
    matched: NDArray[np.int16],
) -> None:
    """Write the centre and extent of the object that contexts agree on best, and their matches."""
    tries = min(TRIES, totals.size)
    merits, boxes = np.empty(tries), np.empty((tries, 4), np.float32)
    matches, reaches = np.full((tries, len(sums)), -1, np.int16), np.empty(tries)
    for attempt in range(tries):
        view, scale = divmod(totals.argmax(), totals.shape[1])
        totals[view, scale] = np.iinfo(np.int32).min
        reaches[attempt] = radius = voting.radii[scale]
        span = scales[scale], scales[scale + 1]
        contexts = np.flatnonzero(voting.views == view)
        merits[attempt] = voting.biases[view, scale] + _agree(
            sums, points, span, contexts, radius, voting, boxes[attempt], matches[attempt]
        )
    # Near-equal tries at one place are blended, which finds sizes between two scales.
    best, total = merits.argmax(), 0.0
    box[:] = 0
    for attempt in range(tries):
        apart = np.hypot(boxes[attempt, 0] - boxes[best, 0], boxes[attempt, 1] - boxes[best, 1])
        if apart <= TOLERANCE * reaches[best]:
            share = np.exp((merits[attempt] - merits[best]) / voting.spread)
            total += share
            for axis in range(4):
                box[axis] += (boxes[attempt, axis] - box[axis]) * share / max(total, 1e-300)
    for context in range(len(matched)):
        matched[context] = matches[best, context]


@njit(cache=True, nogil=True)
def _agree(
    sums: scan.Sums,
    points: NDArray[np.float32],
    span: tuple[int, int],
    contexts: NDArray[np.intp],
    radius: float,
    voting: _Voting,
    box: NDArray[np.float32],
    matched: NDArray[np.int16],
) -> float:
    """Match ``contexts`` to the descriptors in ``span`` around one centre, and give their total."""
    start, stop = span
    xs, ys = points[0, start:stop], points[1, start:stop]
    offsets = voting.boxes
    guesses = np.empty((2, len(contexts)), np.float32)
    for at, context in enumerate(contexts):
        best, _ = _best_near(sums[context, start:stop], xs, ys, 0.0, 0.0, 0.0)
        guesses[0, at] = xs[best] + offsets[context, 0] * radius
        guesses[1, at] = ys[best] + offsets[context, 1] * radius
    x, y = _densest(guesses[0], guesses[1], TOLERANCE * radius)
    total = weight = 0.0
    box[:] = 0
    for context in contexts:
        best, merit = _best_near(
            sums[context, start:stop],
            xs,
            ys,
            x - offsets[context, 0] * radius,
            y - offsets[context, 1] * radius,
            voting.springs[context] / radius**2,
        )
        gain = voting.gains[context]
        total += gain * merit
        weight += gain
        if sums[context, start + best] >= voting.floors[context]:
            matched[context] = start + best
        for axis in range(4):
            guess = offsets[context, axis] * radius + (
                points[axis, start + best] if axis < 2 else 0
            )
            box[axis] += (guess - box[axis]) * gain / weight
    return total


@njit(cache=True, nogil=True)
def _best_near(
    sums: scan.Sums,
    xs: NDArray[np.float32],
    ys: NDArray[np.float32],
    x: float,
    y: float,
    spring: float,
) -> tuple[int, float]:
    """The descriptor with the best sum less the pull of a spring from (x, y), and that merit."""
    # The index rides in the low bits of the merit, since only a plain maximum is vectorised.
    best, low = np.int32(-(2**31)), np.float32(-1000)
    x32, y32, spring32 = np.float32(x), np.float32(y), np.float32(spring)
    for at in range(len(sums)):
        across, down = xs[at] - x32, ys[at] - y32
        merit = max(np.float32(sums[at]) - spring32 * (across * across + down * down), low)
        best = max(best, np.int32(np.int32(merit * np.float32(16)) << 16 | at))
    return int(best & 0xFFFF), float((best >> 16) / 16)


@njit(cache=True, nogil=True, fastmath=True)
def _densest(xs: NDArray[np.float32], ys: NDArray[np.float32], reach: float) -> tuple[float, float]:
    """The mean of the points around the one that has most others within ``reach``."""
    most = best_x = best_y = np.float32(0)
    limit = np.float32(reach * reach)
    for one in range(len(xs)):
        mass = x = y = np.float32(0)
        for other in range(len(xs)):
            across, down = xs[other] - xs[one], ys[other] - ys[one]
            nearness = max(limit - across * across - down * down, np.float32(0))
            mass, x, y = mass + nearness, x + nearness * xs[other], y + nearness * ys[other]
        if mass > most:
            most, best_x, best_y = mass, x / mass, y / mass
    return float(best_x), float(best_y)
