"""The images that an object is told apart from."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting import scan
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Model, Negatives


@dataclass(frozen=True)
class Background:
    """`Negatives`, read as one run of images."""

    negatives: Negatives

    def __len__(self) -> int:
        return len(self.negatives.slots)

    def matches(self, model: Model) -> tuple[scan.Sums, NDArray[np.int16]]:
        """As `scan.matches`."""
        segments, slots = self.negatives.segments, self.negatives.slots
        order = np.cumsum([0, *map(len, segments)])[slots[:, 0]] + slots[:, 1]
        best, where = zip(*(scan.matches(segment, model) for segment in segments), strict=True)
        return np.concatenate(best, axis=2)[..., order], np.concatenate(where, axis=2)[..., order]

    def fired(self, images: NDArray[np.intp], descriptors: NDArray[np.intp]) -> NDArray[np.uint8]:
        """The (n, n_stumps) stumps that fire on one descriptor of each of n images."""
        segments, slots = self.negatives.segments, self.negatives.slots[images]
        fired = np.empty((len(images), len(segments[0].stumps)), np.uint8)
        for index, segment in enumerate(segments):
            here = slots[:, 0] == index
            fired[here] = _read(segment, slots[here, 1], descriptors[here])
        return fired

    def sample(self, count: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        """`fired` for ``count`` descriptors drawn at random."""
        images = rng.integers(len(self), size=count)
        sizes = np.array([sum(segment.points) for segment in self.negatives.segments])
        descriptors = rng.random(count) * sizes[self.negatives.slots[images, 0]]
        return self.fired(images, descriptors.astype(np.intp))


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
