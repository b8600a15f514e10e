"""Trace an image's score back to the stumps behind it."""

from dataclasses import replace

import numpy as np
from PIL import Image

from gcsearch.boosting.locate import locate
from gcsearch.boosting.regions.locate import region_votes
from gcsearch.db import models
from gcsearch.errors import InputError
from gcsearch.imaging.explained import draw_explanation
from gcsearch.imaging.explained_regions import draw_regions
from gcsearch.records.descriptors import Segment
from gcsearch.records.explanation import Explanation, MatchedPart, Stump, VotedRegion
from gcsearch.records.labels import Box
from gcsearch.records.learning import Model
from gcsearch.workflows.collections import Store
from gcsearch.workflows.pictures import stored_pixels
from gcsearch.workflows.ranking import rank, scores_of
from gcsearch.workflows.sweeping import over_segments


def explain(store: Store, name: str, key: str) -> Explanation:
    """Read, from the postings, which stumps fire where the model matches an image best."""
    with store.connector.transaction() as tx:
        model = models.read_current(tx, store.name, name)
    (members, whole), *_ = over_segments(store, model, [key], lambda segment, _: segment)
    if members.blanks[0]:
        raise InputError(f"Image {key!r} is blank, so it scores zero and no part matches.")
    image = _alone(whole, members.slots[0])
    width, height = image.sizes[0].tolist()

    descriptors = locate(image, model).descriptors[0]
    scale = np.searchsorted(np.cumsum(image.points), descriptors.max(), side="right")
    cues = store.features.cues()
    parts = []
    for context in np.flatnonzero(descriptors >= 0).tolist():
        descriptor = descriptors[context]
        tests = zip(
            model.stumps.tolist(),
            model.weights[context].tolist(),
            image.hits[:, descriptor, 0].tolist(),
            strict=True,
        )
        stumps = [Stump(cues[dim], value, weight, bool(bit)) for (dim, value), weight, bit in tests]
        x, y = (image.positions[0, descriptor, :2] / 255 * (width, height)).tolist()
        parts.append(MatchedPart(context, x, y, tuple(one for one in stumps if one.weight)))
    parts.sort(key=lambda part: -part.fit)

    (hit,) = rank(store, model, [key])
    radius = float(model.radii[scale] * np.sqrt(width * height))
    regions = _voted_regions(image, model) if store.network else ()
    return Explanation(
        key, width, height, hit.score, hit.match, hit.box, radius, tuple(parts), regions
    )


def picture(store: Store, explanation: Explanation) -> Image.Image:
    """Draw an explanation over the stored copy of its image."""
    with store.connector.transaction() as tx:
        (row,) = tx.rows("images.by_keys", collection=store.id, keys=[explanation.key])
        pixels = stored_pixels(tx, [row.id])[row.id]
    draw = draw_regions if explanation.regions else draw_explanation
    return draw(explanation, pixels, store.features)


def _voted_regions(image: Segment, model: Model) -> tuple[VotedRegion, ...]:
    votes = region_votes(image, model)[0]
    centres, extents = np.hsplit(image.positions[0] / 255 * np.tile(image.sizes[0], 2), 2)
    boxes = np.hstack([np.maximum(centres - extents / 2, 0), extents]).round().astype(int).tolist()
    scores = scores_of(model, votes, [False])
    regions = map(VotedRegion, map(Box._make, boxes), votes.tolist(), scores)
    return tuple(sorted(regions, key=lambda region: -region.votes))


def _alone(segment: Segment, slot: int) -> Segment:
    """A segment of only the image in ``slot``."""
    byte, bit = divmod(slot, 8)
    return replace(
        segment,
        hits=np.packbits(np.unpackbits(segment.hits[:, :, byte, None], axis=2)[..., bit, None], 2),
        positions=segment.positions[slot : slot + 1],
        sizes=segment.sizes[slot : slot + 1],
    )
