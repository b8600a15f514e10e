"""Find the object that unmarked examples share, where it does not fill their frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting import joint, scan
from gcsearch.boosting.assembly import assemble
from gcsearch.boosting.extent import likeness, refit
from gcsearch.boosting.instances import Instance, Shot
from gcsearch.boosting.locate import locate
from gcsearch.boosting.postings import pack
from gcsearch.boosting.samples import Samples
from gcsearch.boosting.sightings import REACH, fired_stumps
from gcsearch.records.descriptors import Features, Segment
from gcsearch.records.labels import Box, Region
from gcsearch.records.learning import Model

REPRESENTATIVES = 3
SEEDS_PER_SCALE = 24
SEED_ROUNDS = 16
WITNESSES = 16

LARGEST = 0.75
"""The widest window, as a share of the frame, that is worth telling from the frame."""

CLEAR_LEAD = 2.5
"""By how many deviations a window must set the other examples above the negatives."""

MOST_SUSPECTS = 0.25
"""The share of doubtful negatives that may be set aside as holding the object."""

SCATTER = 0.06
"""Objects whose places deviate by less than this share of the frame are aligned already."""


@dataclass(frozen=True)
class _Window:
    """Part of one example as a model, and its lead on the other examples."""

    model: Model
    lead: float


def discover(
    shots: Sequence[Shot],
    others: Segment,
    random: NDArray[np.uint8],
    features: Features,
    doubtful: bool,
) -> list[Instance]:
    """Box the common object if there clearly is one that moves about; else take whole frames.

    ``others`` are a few negatives, and ``random`` are (n, n_stumps) descriptors of such images.
    If ``doubtful``, some of them may hold the object.
    """
    witnesses = _both_sides(shots[:WITNESSES], features)
    windows = [
        window
        for at, shot in enumerate(shots[:REPRESENTATIVES])
        for window in _windows(shot, at, witnesses, others, random, features, doubtful)
    ]
    best = max(windows, key=lambda window: window.lead, default=None)
    if best is None or best.lead < CLEAR_LEAD:
        return whole_frames(shots)
    parts, mirrored = found_in(shots, best.model, features)
    found, frames = refit(parts, mirrored), whole_frames(shots)
    boxes = np.array([np.divide(one.region.box, one.shot.frame * 2) for one in found])
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    scatter = np.median(np.hypot(*(centres - np.median(centres, axis=0)).T))
    more_alike = likeness(found, mirrored) > likeness(frames, [False] * len(frames))
    return found if scatter >= SCATTER and more_alike else frames


def whole_frames(shots: Sequence[Shot]) -> list[Instance]:
    return [Instance(shot, Region(Box(0, 0, *shot.frame))) for shot in shots]


def found_in(
    shots: Sequence[Shot], model: Model, features: Features
) -> tuple[list[Instance], list[bool]]:
    """The model's best object in each shot, and whether it showed better in the mirror."""
    found = locate(_both_sides(shots, features), model)
    pairs = np.unique(found.images, return_index=True)[1].reshape(-1, 2)
    mirrored = found.votes[pairs].argmax(axis=1).astype(bool).tolist()
    instances = []
    for shot, pair, flip in zip(shots, pairs, mirrored, strict=True):
        x, y, width, height = found.boxes[pair[int(flip)]].tolist()
        box = Box(shot.frame[0] - x - width if flip else x, y, width, height)
        instances.append(Instance(shot, Region(box)))
    return instances, mirrored


def _both_sides(shots: Sequence[Shot], features: Features) -> Segment:
    sides = [side for shot in shots for side in shot.sides]
    return pack(sides, np.repeat([shot.frame for shot in shots], 2, axis=0), features.levels)


def _windows(
    shot: Shot,
    at: int,
    witnesses: Segment,
    others: Segment,
    random: NDArray[np.uint8],
    features: Features,
    doubtful: bool,
) -> list[_Window]:
    """The best window of each small scale in witness ``at``.

    Each seed, a single descriptor, is boosted into a context. The seeds in a window are its model.
    """
    constellation, windows = shot.sides[0], []
    starts = np.cumsum((0, *constellation.points[:-1]))
    for radius, start, count in zip(features.radii, starts, constellation.points, strict=True):
        if radius / REACH > LARGEST:
            break
        # References come farthest first, so any first few are spread well.
        seeds = start + np.arange(min(count, SEEDS_PER_SCALE))
        fired = fired_stumps(constellation.levels[seeds], features.levels)
        votes = joint.fit(
            Samples(fired, np.eye(len(seeds), dtype=np.float32)),
            Samples(random, np.ones((len(seeds), len(random)), np.float32)),
            SEED_ROUNDS,
        )
        points = constellation.positions[seeds] / 255 * shot.frame / np.sqrt(np.prod(shot.frame))
        members = np.abs(points[:, None] - points).max(axis=2) < 0.55 * radius / REACH
        model = _one_view(votes, points / radius, features)
        shown, usual = (
            np.tensordot(members.astype(np.int32), scan.responses(images, model), 1).max(axis=1)
            for images in (witnesses, others)
        )
        shown = np.delete(shown.reshape(len(seeds), -1, 2).max(axis=2), at, axis=1)
        leads = _leads(shown, usual, doubtful)
        inside = members[leads.argmax()]
        window = _one_view(votes[inside], points[inside] / radius, features)
        windows.append(_Window(window, float(leads.max())))
    return windows


def _leads(
    shown: NDArray[np.int32], usual: NDArray[np.int32], doubtful: bool
) -> NDArray[np.float64]:
    """By how many deviations each row of ``shown`` lies above that of ``usual``."""
    usual = np.sort(usual, axis=1)
    count = usual.shape[1]
    # Half of the images that hold the object outdo a typical example, which tells their number.
    suspects = 2 * doubtful * (usual > np.median(shown, axis=1, keepdims=True)).sum(axis=1)
    kept = np.arange(count) < count - np.minimum(suspects, MOST_SUSPECTS * count)[:, None]
    mean, deviation = usual.mean(axis=1, where=kept), usual.std(axis=1, where=kept)
    return np.asarray((shown.mean(axis=1) - mean) / (deviation + 1))


def _one_view(votes: NDArray[np.int8], points: NDArray[np.float64], features: Features) -> Model:
    """Contexts at ``points``, in radii, as a model of the square around them."""
    boxes = np.column_stack([points.mean(axis=0) - points, np.full(points.shape, 1 / REACH)])
    return assemble(votes, np.zeros(len(votes), np.int32), boxes.astype(np.float32), features)
