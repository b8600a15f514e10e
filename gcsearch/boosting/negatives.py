"""The images that an object is told apart from, and the hardest descriptors in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.boosting.instances import index
from gcsearch.boosting.samples import Samples
from gcsearch.parallel import map_ahead
from gcsearch.records.descriptors import Features, Pixels, Segment
from gcsearch.records.learning import Evidence, Model, Negatives

FEWEST = 24
"""With fewer negatives than this, this many more are made from the examples."""

VARIED = 100
"""Fewer negatives than this may lack fine texture, which would then pass for an object."""

CORRECTION = 4.0
"""What a descriptor weighs when a user has marked its image as wrong."""

Picks = NDArray[np.intp]
"""(n, 2): an image of the background, and a descriptor of it."""


@dataclass(frozen=True)
class Background:
    """`Negatives`, read as one run of images."""

    negatives: Negatives

    def __len__(self) -> int:
        return len(self.negatives.slots)

    @property
    def unlabelled(self) -> NDArray[np.bool_]:
        return np.equal(self.negatives.evidence, Evidence.UNLABELLED)

    def matches(self, model: Model) -> tuple[scan.Sums, NDArray[np.int16]]:
        """As `scan.matches`."""
        found = map_ahead(partial(scan.matches, model=model), self.negatives.segments)
        best, where = zip(*found, strict=True)
        return self._in_order(best), self._in_order(where)

    def responses(self, model: Model) -> scan.Sums:
        """As `scan.responses`."""
        found = map_ahead(partial(scan.responses, model=model), self.negatives.segments)
        return self._in_order(list(found))

    def _in_order(self, tables: Sequence[scan.Sums]) -> scan.Sums:
        """The negatives' columns, from a table for each segment."""
        segments, slots = self.negatives.segments, self.negatives.slots
        order = np.cumsum([0, *map(len, segments)])[slots[:, 0]] + slots[:, 1]
        return np.concatenate(tables, axis=2)[..., order]

    def draw(self, count: int, rng: np.random.Generator) -> Picks:
        images = rng.integers(len(self), size=count)
        sizes = np.array([sum(segment.points) for segment in self.negatives.segments])
        descriptors = rng.random(count) * sizes[self.negatives.slots[images, 0]]
        return np.column_stack([images, descriptors.astype(np.intp)])

    def hardest(
        self,
        model: Model,
        best: scan.Sums,
        where: NDArray[np.int16],
        trusted: NDArray[np.bool_],
        count: int,
    ) -> Picks:
        """Of a model's `matches`, each context's best in ``trusted`` images and all corrections."""
        # The view's total counts too, so that contexts mend the mistakes of the whole model.
        hardness = _standard(best) + _standard(scan.totals(best, model))[model.views]
        scales = hardness.argmax(axis=1)[:, None]
        descriptors = np.take_along_axis(where, scales, axis=1)[:, 0]
        candidates = np.flatnonzero(trusted)
        ranks = np.argsort(-hardness.max(axis=1)[:, candidates], axis=1, kind="stable")
        wrong = np.flatnonzero(self.negatives.evidence == Evidence.MARKED_WRONG)
        images = np.hstack([candidates[ranks[:, :count]], np.tile(wrong, (len(ranks), 1))])
        return np.column_stack([images.ravel(), np.take_along_axis(descriptors, images, 1).ravel()])

    def fired(self, images: NDArray[np.intp], descriptors: NDArray[np.intp]) -> NDArray[np.uint8]:
        """The (n, n_stumps) stumps that fire on one descriptor of each of n images."""
        segments, slots = self.negatives.segments, self.negatives.slots[images]
        fired = np.empty((len(images), len(segments[0].stumps)), np.uint8)
        for at, segment in enumerate(segments):
            here = slots[:, 0] == at
            fired[here] = _read(segment, slots[here, 1], descriptors[here])
        return fired

    def samples(self, picks: Picks, n_contexts: int) -> Samples:
        """The picked descriptors, and then that of a blank image, as negatives of every context."""
        images, descriptors = picks.T
        wrong = self.negatives.evidence[images] == Evidence.MARKED_WRONG
        weights = np.append(np.where(wrong, CORRECTION, 1), 1 + len(picks) / 50)
        return Samples(
            np.pad(self.fired(images, descriptors), ((0, 1), (0, 0))),
            np.tile(weights.astype(np.float32), (n_contexts, 1)),
        )


def gather(
    negatives: Negatives, examples: Sequence[Pixels], features: Features, rng: np.random.Generator
) -> Background:
    """The given negatives and, where they are few, made-up ones."""
    jumbles, grains = [], []
    if len(negatives.slots) < FEWEST or not negatives.backdrops:
        jumbles = [_jumble(examples[at % len(examples)], rng) for at in range(FEWEST)]
    if len(negatives.slots) < VARIED:
        grains = [rng.integers(0, 256, (side, side, 3), np.uint8) for side in (64, 128, 256)]
    made = [*jumbles, *grains]
    if not made:
        return Background(negatives)
    slots = np.column_stack([np.full(len(made), len(negatives.segments)), np.arange(len(made))])
    return Background(
        Negatives(
            [*negatives.segments, index(made, features)],
            np.concatenate([negatives.slots, slots]),
            np.append(negatives.evidence, np.full(len(made), Evidence.OTHER_LABEL, np.uint8)),
            [*negatives.backdrops, *jumbles],
        )
    )


def _jumble(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The same textures and colours in another arrangement: turned far, and wrapped around."""
    height, width = pixels.shape[:2]
    angle, zoom = rng.uniform((50, 1), (310, 2))
    turn = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), angle, zoom), np.float64)
    turn[:, 2] += rng.uniform(-0.5, 0.5, 2) * (width, height)
    return np.asarray(cv2.warpAffine(pixels, turn, (width, height), borderMode=cv2.BORDER_WRAP))


def _standard(values: scan.Sums) -> NDArray[np.float32]:
    """Each of (n, n_scales, n_images) tables in deviations of its images' best values."""
    deviations = values.max(axis=1).std(axis=1, dtype=np.float32) + np.float32(0.1)
    standard: NDArray[np.float32] = values.astype(np.float32) / deviations[:, None, None]
    return standard


def _read(
    segment: Segment, images: NDArray[np.intp], descriptors: NDArray[np.intp]
) -> NDArray[np.uint8]:
    lists = np.ascontiguousarray(segment.hits).reshape(len(segment.hits), -1)
    bits: NDArray[np.uint8] = _bits_at(lists, descriptors * segment.hits.shape[2] * 8 + images)
    return bits.T


@njit(cache=True, nogil=True)
def _bits_at(lists: NDArray[np.uint8], offsets: NDArray[np.intp]) -> NDArray[np.uint8]:
    bits = np.empty((len(lists), len(offsets)), np.uint8)
    for stump in range(len(lists)):
        for at, offset in enumerate(offsets):
            bits[stump, at] = lists[stump, offset >> 3] >> (7 - (offset & 7)) & 1
    return bits
