"""Which descriptors of the examples show the same context (Amores, Sebe and Radeva, IV-B)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.instances import Instance
from gcsearch.boosting.registration import register
from gcsearch.boosting.samples import Samples
from gcsearch.boosting.shapes import shape_of
from gcsearch.boosting.sightings import NEAR_SCALE, Sighting, sight
from gcsearch.records.descriptors import Features

SPREAD = 0.5
"""How far from the box's centre contexts are anchored, in its widths and heights."""

FIRST_PULL, PULL = 4.0, 1.5
"""How hard a match is held to its anchor before there is a model, and after."""

VOTE = 0.5
"""What one stump's vote counts for against that pull."""

COPY_TRUST = 0.5


@dataclass(frozen=True)
class Positives:
    """Every context's positives, and where they come from.

    Attributes
    ----------
    owners : (n_descriptors,)
        The instance that each shows.
    boxes : (n_contexts, 4)
        As in `Model`.
    """

    samples: Samples
    owners: NDArray[np.intp]
    boxes: NDArray[np.float32]


@dataclass(frozen=True)
class _Candidates:
    """A sighting, the contexts that it may show, and each descriptor's distance from them."""

    sighting: Sighting
    owner: int
    trust: float
    contexts: NDArray[np.intp]
    distances: NDArray[np.float64]


class Correspondence:
    """Contexts anchored in the instances' boxes. Odd ones belong to the mirrored view.

    ``copies`` are the first instances over again, and ``random`` are (n, n_stumps) descriptors of
    anything else.
    """

    def __init__(
        self,
        instances: Sequence[Instance],
        copies: Sequence[Instance],
        n_contexts: int,
        random: NDArray[np.uint8],
        features: Features,
    ) -> None:
        shown = [(owner, one, 1.0) for owner, one in enumerate(instances)]
        shown += [(at, one, COPY_TRUST) for at, one in enumerate(copies) if not one.shot.blank]
        pairs = [(sight(one, False, features), sight(one, True, features)) for _, one, _ in shown]
        self.views = np.arange(n_contexts, dtype=np.int32) % 2
        self.flipped = _flipped(pairs[: len(instances)], random)
        anchors = _registered(instances, self.flipped, _anchors(-(-n_contexts // 2)))
        self._candidates = []
        for (owner, _, trust), pair in zip(shown, pairs, strict=True):
            for view in np.unique(self.views):
                sighting = pair[view ^ self.flipped[owner]]
                contexts = np.flatnonzero(self.views == view)
                distances = sighting.distances(anchors[owner, contexts // 2] * (1 - 2 * view, 1))
                # An object too small for the finest scale teaches through its enlarged copy.
                fit = 1 / max(1, np.abs(sighting.misfits).min() / NEAR_SCALE) ** 4
                self._candidates.append(
                    _Candidates(sighting, owner, trust * fit, contexts, distances)
                )

    def match(self, votes: NDArray[np.int8] | None = None) -> Positives:
        """Weigh descriptors by nearness to the anchors and, given a model, by its ``votes``."""
        slopes = None if votes is None else votes.astype(np.float32)
        unit = 1 if slopes is None else np.abs(slopes[slopes != 0]).mean()
        fired, weights, owners, boxes = [], [], [], []
        for found in self._candidates:
            if slopes is None:
                merits = -FIRST_PULL * found.distances
            else:
                sums = slopes[found.contexts] @ found.sighting.fired.T.astype(np.float32)
                merits = VOTE / unit * sums - PULL * found.distances
            shares = _softmax(merits)
            used = shares.any(axis=0)
            weights.append(np.zeros((len(self.views), used.sum()), np.float32))
            weights[-1][found.contexts] = found.trust * shares[:, used]
            fired.append(found.sighting.fired[used])
            boxes.append(found.sighting.boxes[used])
            owners.append(np.full(used.sum(), found.owner))
        samples = Samples(np.concatenate(fired), np.concatenate(weights, axis=1))
        shares = samples.weights / samples.weights.sum(axis=1, keepdims=True)
        means = np.einsum("cn,nk->ck", shares, np.concatenate(boxes))
        return Positives(samples, np.concatenate(owners), means.astype(np.float32))


def _anchors(count: int) -> NDArray[np.float64]:
    """Places that fill a disc evenly, like the seeds of a sunflower."""
    turn = np.arange(count)
    angle = turn * np.pi * (3 - np.sqrt(5))
    radius = SPREAD * np.sqrt((turn + 0.5) / count) * (count > 1)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _registered(
    instances: Sequence[Instance], flipped: NDArray[np.bool_], anchors: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Where each instance has the anchors, as (n_instances, n_anchors, 2)."""
    places = np.tile(anchors, (len(instances), 1, 1))
    shapes = {
        at: shape_of(one.shot.pixels, one.region) for at, one in enumerate(instances) if one.marked
    }
    facing = [shape.mirrored() if flipped[at] else shape for at, shape in shapes.items()]
    if shapes:
        registered = register(facing, anchors)
        places[:] = registered.mean(axis=0)
        places[list(shapes)] = registered
    return places


def _flipped(
    pairs: Sequence[tuple[Sighting, Sighting]], random: NDArray[np.uint8]
) -> NDArray[np.bool_]:
    """Which objects face the other way from most.

    What mirroring changes in an object points one way or the opposite, so the leading eigenvector
    of the agreement between those changes splits the objects in two.
    """
    anchors = _anchors(16)
    looks = np.array(
        [
            [_softmax(-FIRST_PULL * side.distances(anchors)) @ side.fired for side in pair]
            for pair in pairs
        ]
    )
    changes = (looks[:, 0] - looks[:, 1]).reshape(-1, random.shape[1])
    whitened = _whiten(changes, random)
    agreement = whitened.reshape(len(pairs), -1) @ changes.reshape(len(pairs), -1).T
    np.fill_diagonal(agreement, 0)
    lean = np.linalg.eigh(agreement)[1][:, -1]
    flipped: NDArray[np.bool_] = lean * lean[0] < 0
    return ~flipped if flipped.mean() > 0.5 else flipped


def _whiten(vectors: NDArray[np.float32], random: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Divide by the ridged covariance of ``random``, up to a factor, without forming it."""
    centred = random - random.mean(axis=0, dtype=np.float32)
    gram = centred @ centred.T + np.eye(len(random), dtype=np.float32) * (0.2 * len(random))
    whitened: NDArray[np.float32] = vectors - (vectors @ centred.T) @ np.linalg.inv(gram) @ centred
    return whitened


def _softmax(merits: NDArray[np.float64]) -> NDArray[np.float32]:
    """Each row's shares, without those too small to matter."""
    shares: NDArray[np.float32] = np.exp(merits - merits.max(axis=1)[:, None], dtype=np.float32)
    shares[shares < 0.05] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
