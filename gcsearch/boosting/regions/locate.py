"""Box each object by the regions that a model votes for."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.regions.boxes import Boxes, area, overlap, shared_area
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Detections, Model

_SIZE_BONUS = 0.12  # A part may outscore its whole, so a log of area is worth this share of votes.
_ENCLOSED = 0.8  # The share of a box that lies in another, for it to count as inside.
_ALIKE = 0.35  # Boxes that overlap this much are averaged,
_SUPPORT = 0.4  # if their votes fall short of the best by less than this share.
_SAME_OBJECT = 0.4  # Of the smaller of two boxes, the share that the other may cover.


def region_votes(segment: Segment, model: Model) -> NDArray[np.int32]:
    """(n_images, n_regions). What an image would get for each, with nothing for its whole."""
    return _region_votes(scan.context_sums(segment, model)[..., : len(segment)], model)


def _region_votes(sums: scan.Sums, model: Model) -> NDArray[np.int32]:
    rest = model.gains[1:] @ model.floors[1:] + model.biases[0, 0]
    return np.asarray(model.gains[0] * sums[0].T + rest, np.int32)


def locate_regions(segment: Segment, model: Model, enough: float, most: int) -> Detections:
    """Each image's best object, and up to ``most`` in all while their votes are ``enough``."""
    sums = scan.context_sums(segment, model)[..., : len(segment)]
    votes, regions = _region_votes(sums, model), segment.positions / 255
    images, free = np.arange(len(segment)), np.ones(votes.shape, np.bool_)
    found: list[tuple[NDArray[np.intp], NDArray[np.intp], Boxes]] = []
    while len(images) and len(found) < most:
        own = regions[images]
        lead = np.where(free, votes[images], np.iinfo(np.int32).min).argmax(axis=1)
        boxes = _boxes_around(lead, own, votes[images], free)
        found.append((images, lead, boxes))
        for taken in boxes[:, None], own[np.arange(len(own)), lead, None]:
            free &= shared_area(own, taken) < _SAME_OBJECT * np.minimum(area(own), area(taken))
        more = (free & (votes[images] >= enough)).any(axis=1)
        images, free = images[more], free[more]

    images, lead, boxes = map(np.concatenate, zip(*found, strict=True))
    centres = boxes[:, :2] + model.boxes[0, :2] * boxes[:, 2:]
    halves = model.boxes[0, 2:] * boxes[:, 2:] / 2
    low, high = np.clip([centres - halves, centres + halves], 0, 1) * segment.sizes[images]
    own_votes = votes[images, lead]
    own_votes[: len(segment)] = scan.votes_from(sums.max(axis=1, keepdims=True), model)
    matched = np.zeros((len(lead), len(model.weights)), np.int16)  # Region 0 is the whole image.
    matched[:, 0] = lead
    parts = segment.positions[images[:, None], matched, :2]
    order = np.argsort(images, kind="stable")
    return Detections(
        images[order].astype(np.int32),
        own_votes[order],
        np.hstack([low, high - low])[order].astype(np.float32),
        parts[order].astype(np.int16),
        matched[order],
    )


def _boxes_around(
    lead: NDArray[np.intp], regions: Boxes, votes: NDArray[np.int32], free: NDArray[np.bool_]
) -> Boxes:
    """In each image, grow the ``lead`` region to a whole object, and smooth that with its likes."""
    each = np.arange(len(lead))
    part, top = regions[each, lead, None], votes[each, lead, None]
    shortfalls = (top - votes) / np.maximum(np.abs(top), 1)
    encloses = free & (shared_area(regions, part) >= _ENCLOSED * area(part))
    whole = np.where(encloses, _SIZE_BONUS * np.log(area(regions)) - shortfalls, -np.inf).argmax(1)
    overlaps = overlap(regions, regions[each, whole, None])
    weights = np.maximum(_SUPPORT - shortfalls, 0) * overlaps * (free & (overlaps > _ALIKE))
    weights[each, whole] += 1e-6
    return np.asarray(np.einsum("ir,irk->ik", weights / weights.sum(axis=1)[:, None], regions))
