"""Gather examples and negatives, learn a model, and publish it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcsearch.boosting import training
from gcsearch.boosting.postings import every_stump, gather, squeeze, unpack
from gcsearch.boosting.training import MOST_EXAMPLES
from gcsearch.db import models, segments
from gcsearch.db.labels import regions_from
from gcsearch.db.segments import SegmentGoneError
from gcsearch.db.transaction import Transaction
from gcsearch.errors import NotFoundError
from gcsearch.parallel import map_ahead
from gcsearch.records.descriptors import Constellation
from gcsearch.records.learning import Example, Model, Negatives
from gcsearch.records.results import Progress
from gcsearch.settings import TrainingSettings
from gcsearch.workflows.collections import Store
from gcsearch.workflows.pictures import stored_pixels
from gcsearch.workflows.scoring import catch_up, score_collection

# These bound a training's time and memory, however large the collection.
_NEGATIVE_SLOTS = 2048
_MOST_REDESCRIBED = 256

_ENOUGH_LABELLED = 100
_BACKDROPS = 32


@dataclass(frozen=True)
class Learned:
    """A model, how many images it learned from, and the digests of those."""

    model: Model
    examples: int
    negatives: int
    digests: list[bytes]


def train(
    store: Store, name: str, limit: int | None, settings: TrainingSettings, progress: Progress
) -> None:
    """Learn from the images labelled ``name`` and replace the model of that name, atomically."""
    progress("Learning", 0, None)
    if limit is None:
        examples = _examples(store, name, "training.sampled_examples", sample=MOST_EXAMPLES)
    else:
        examples = labelled_examples(store, name, limit)
    learned = learn(store, name, examples, settings)
    publish(store, name, learned, settings.booster, progress)


def labelled_examples(store: Store, name: str, limit: int | None = None) -> list[Any]:
    """Rows of id, key and regions, by key."""
    return _examples(store, name, "training.examples", limit=limit)


def learn(
    store: Store,
    name: str | None,
    examples: Sequence[Any],
    settings: TrainingSettings,
    among: Collection[str] | None = None,
) -> Learned:
    """Learn from rows of id and regions, against the collection or only the keys ``among``."""
    ids = [example.id for example in examples]
    taken = training.most_telling(examples, store.features)
    with store.connector.transaction() as tx:
        pixels = stored_pixels(tx, [row.id for row in taken])
        negatives, against = _negatives(tx, store, name, ids, among)
        stored = _stored_constellations(tx, store, list(pixels))
        digests = tx.column("evaluation.digests", ids=[*pixels, *against])
    positives = [
        Example(
            image, regions_from(row.regions, image.shape[1], image.shape[0]), stored.get(row.id)
        )
        for row in taken
        if (image := pixels.get(row.id)) is not None
    ]
    model = training.train(positives, negatives, store.features, settings)
    return Learned(model, len(positives), len(negatives.slots), digests)


def publish(store: Store, name: str, learned: Learned, booster: str, progress: Progress) -> None:
    """Make a model, with all its scores, the one that searches for ``name`` use."""
    with store.connector.transaction() as tx:
        model_id = models.replace(
            tx,
            store.id,
            name,
            learned.model,
            booster=booster,
            examples=learned.examples,
            negatives=learned.negatives,
        )
        tx.run("evaluation.record_training", model=model_id, digests=learned.digests)
        score_collection(tx, store, model_id, learned.model, progress)
    with store.connector.transaction() as tx:
        tx.run("models.delete_retired", collection=store.id)
    catch_up(store)


def _examples(store: Store, name: str, query: str, **bound: int | None) -> list[Any]:
    with store.connector.transaction() as tx:
        rows = tx.rows(query, collection=store.id, name=name, **bound)
    if not rows:
        raise NotFoundError(
            f"No image in collection {store.name!r} is labelled {name!r}: add examples with that "
            "label first."
        )
    return rows


def _negatives(
    tx: Transaction,
    store: Store,
    name: str | None,
    examples: list[int],
    among: Collection[str] | None,
) -> tuple[Negatives, list[int]]:
    """The negatives, and their ids."""
    keys = None if among is None else list(among)
    while True:
        rows = tx.rows(
            "training.negatives",
            collection=store.id,
            name=name,
            examples=examples,
            among=keys,
            enough=_ENOUGH_LABELLED,
            sample=_MOST_REDESCRIBED,
            slots=_NEGATIVE_SLOTS,
        )
        try:
            return _load(tx, store, rows)
        except SegmentGoneError:
            continue


def _load(tx: Transaction, store: Store, rows: list[Any]) -> tuple[Negatives, list[int]]:
    """Read the segments that the rows name, and describe anew the images outside them."""
    features = store.features
    chosen = sorted({row.segment for row in rows} - {None})
    stumps = every_stump(features.dims, features.levels)
    postings = [segments.read(tx, segment, stumps).postings for segment in chosen]
    places = {row.id: (chosen.index(row.segment), row.slot) for row in rows if row.segment}

    outside = sorted((row for row in rows if not row.segment), key=lambda row: -row.evidence)
    if pixels := stored_pixels(tx, [row.id for row in outside[:_MOST_REDESCRIBED]]):
        places |= {image: (len(postings), slot) for slot, image in enumerate(pixels)}
        sizes = [image.shape[1::-1] for image in pixels.values()]
        stored = _stored_constellations(tx, store, list(pixels))
        described = map_ahead(lambda i: stored.get(i) or features.describe(pixels[i]), pixels)
        squeezed = [squeeze(one, features.levels) for one in described]
        postings.append(gather(squeezed, sizes, features.levels))

    used = [row for row in rows if row.id in places]
    negatives = Negatives(
        postings,
        np.array([places[row.id] for row in used], np.intp).reshape(-1, 2),
        np.array([row.evidence for row in used], np.uint8),
        list(stored_pixels(tx, [row.id for row in used[:_BACKDROPS]]).values()),
    )
    return negatives, [row.id for row in used]


def _stored_constellations(
    tx: Transaction, store: Store, ids: list[int]
) -> dict[int, Constellation]:
    """Where a network would describe images, reading their segments whole is quicker."""
    if store.network is None:
        return {}
    stumps = every_stump(store.features.dims, store.features.levels)
    stored = {}
    for place in tx.rows("training.places", collection=store.id, ids=ids):
        with suppress(SegmentGoneError):
            postings = segments.read(tx, place.segment, stumps).postings
            for image, slot in zip(place.images, place.slots, strict=True):
                stored[image] = unpack(postings, slot)
    return stored
