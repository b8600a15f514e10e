"""Boxes for images that arrived during a training, until the next writer stores them."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.locate import locate
from gcsearch.db.connection import Connector
from gcsearch.records.descriptors import Segment
from gcsearch.records.labels import Box
from gcsearch.records.learning import Detections, Model
from gcsearch.records.results import Location, Part
from gcsearch.workflows.ranking import open_model, rank, scores_of
from gcsearch.workflows.sweeping import over_segments


def boxes_now(connector: Connector, collection: str, name: str, keys: set[str]) -> dict[str, Box]:
    """The best object's box in each image."""
    return {hit.key: hit.box for hit in rank(*open_model(connector, collection, name), keys)}


def locate_now(connector: Connector, collection: str, name: str, key: str) -> list[Location]:
    """What ``gcsearch.locate`` will give once the scores are stored."""
    store, model = open_model(connector, collection, name)
    locations = []
    for members, (found, sizes) in list(over_segments(store, model, [key], _with_sizes))[:1]:
        (slot,), (blank,) = members.slots, members.blanks
        own = np.flatnonzero(found.images == slot)[: 1 if blank else None]
        for at, score in zip(own, scores_of(model, found.votes[own], [blank]), strict=True):
            parts = tuple(
                Part(context, *(int(pixel + 0.5) for pixel in place / 255 * sizes[slot]))
                for context, place in enumerate(found.parts[at])
                if place[0] >= 0
            )
            box = Box(*found.boxes[at].round().astype(int).tolist())
            locations.append(Location(score, box, score >= model.threshold, parts))
    return locations


def _with_sizes(segment: Segment, model: Model) -> tuple[Detections, NDArray[np.int32]]:
    return locate(segment, model), segment.sizes
