"""Find where in each image a model's object is, and whether there are more."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Detections, Model

MOST_OBJECTS = 8
TOLERANCE = 0.35
"""How far, in radii, contexts may disagree on the centre of one object."""


def locate(segment: Segment, model: Model) -> Detections:
    """Box the best object of every image, and each further one that scores as a match."""
    sums = scan.context_sums(segment, model)
    scales = np.cumsum((0, *segment.points))
    totals = scan.totals(np.stack([scan.best_per_scale(own, scales) for own in sums]), model)
    odds = model.threshold / (1 - model.threshold)
    found = _locate(
        sums,
        totals,
        scales,
        segment.positions,
        segment.sizes,
        (model.floors, model.gains, model.views, model.biases),
        model.radii,
        model.boxes,
        model.midpoint + model.spread * np.log(odds),
    )
    return Detections(*found)


Voting = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]


@njit(cache=True, nogil=True)
def _locate(
    sums: scan.Sums,
    totals: NDArray[np.int32],
    scales: NDArray[np.intp],
    positions: NDArray[np.uint8],
    sizes: NDArray[np.int32],
    voting: Voting,
    radii: NDArray[np.float32],
    shapes: NDArray[np.float32],
    enough: float,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32], NDArray[np.int16]]:
    _, gains, views, _ = voting
    room = len(sizes) * MOST_OBJECTS
    images, votes = np.empty(room, np.int32), np.empty(room, np.int32)
    boxes, parts = np.empty((room, 4), np.float32), np.empty((room, len(sums), 2), np.int16)
    count = 0
    for image in range(len(sizes)):
        size = sizes[image].astype(np.float64)
        points = positions[image] * (size / 255)
        free = np.ones(len(points), np.bool_)
        remaining = totals[:, :, image].copy()
        for _ in range(MOST_OBJECTS):
            view, scale = divmod(remaining.argmax(), len(radii))
            contexts = np.flatnonzero(views == view)
            descriptors = scales[scale] + np.flatnonzero(free[scales[scale] : scales[scale + 1]])
            radius = radii[scale] * np.sqrt(size[0] * size[1])
            box, matched = _agree(
                sums[:, :, image], contexts, descriptors, points / radius, shapes, gains
            )
            centre, extent = box[:2] * radius, box[2:] * radius
            low, high = np.maximum(centre - extent / 2, 0), np.minimum(centre + extent / 2, size)
            images[count], votes[count] = image, remaining[view, scale]
            boxes[count, :2], boxes[count, 2:] = low, np.maximum(high - low, 0)
            parts[count] = -1
            for context, descriptor in zip(contexts, matched):  # noqa: B905
                if descriptor >= 0:
                    parts[count, context] = positions[image, descriptor]
            count += 1
            if remaining[view, scale] < enough:
                break
            for descriptor in range(len(points)):
                if (np.abs(points[descriptor] - centre) <= 0.6 * extent).all():
                    free[descriptor] = False
            remaining = _totals_among(sums[:, :, image], free, scales, voting)
            if remaining.max() < enough:
                break
    return images[:count], votes[:count], boxes[:count], parts[:count]


@njit(cache=True, nogil=True)
def _agree(
    sums: scan.Sums,
    contexts: NDArray[np.intp],
    descriptors: NDArray[np.intp],
    points: NDArray[np.float64],
    shapes: NDArray[np.float32],
    gains: NDArray[np.int32],
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The centre and extent that most contexts' best matches point to, and those matches."""
    matched = np.empty(len(contexts), np.intp)
    guesses = np.empty((len(contexts), 4))
    for at, context in enumerate(contexts):
        best = descriptors[0]
        for descriptor in descriptors:
            if sums[context, descriptor] > sums[context, best]:
                best = descriptor
        matched[at] = best
        for axis in range(2):
            guesses[at, axis] = points[best, axis] + shapes[context, axis]
            guesses[at, 2 + axis] = shapes[context, 2 + axis]
    support = np.empty((len(contexts), len(contexts)))
    for one in range(len(contexts)):
        for other in range(len(contexts)):
            across, down = guesses[one, 0] - guesses[other, 0], guesses[one, 1] - guesses[other, 1]
            nearness = 1 - (across**2 + down**2) / (2 * TOLERANCE) ** 2
            support[one, other] = max(nearness, 0) * gains[contexts[other]]
    backing = support[support.sum(axis=1).argmax()]
    matched[backing == 0] = -1
    return (guesses * backing.reshape(-1, 1)).sum(axis=0) / backing.sum(), matched


@njit(cache=True, nogil=True)
def _totals_among(
    sums: scan.Sums, free: NDArray[np.bool_], scales: NDArray[np.intp], voting: Voting
) -> NDArray[np.int32]:
    """One image's `scan.totals`, had it only the ``free`` descriptors."""
    floors, gains, views, biases = voting
    totals = biases.copy()
    for scale in range(len(scales) - 1):
        if not free[scales[scale] : scales[scale + 1]].any():
            totals[:, scale] = np.iinfo(np.int32).min
            continue
        for context in range(len(sums)):
            best = floors[context]
            for descriptor in range(scales[scale], scales[scale + 1]):
                if free[descriptor]:
                    best = max(best, sums[context, descriptor])
            totals[views[context], scale] += gains[context] * best
    return totals
