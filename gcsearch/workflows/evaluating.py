"""Measure an object's model on labelled images that it did not learn from."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from gcsearch.db import models
from gcsearch.db.labels import regions_from
from gcsearch.errors import InputError
from gcsearch.evaluation.metrics import overlaps
from gcsearch.evaluation.summary import summarise
from gcsearch.records.evaluation import Evaluation, Verdict
from gcsearch.records.labels import Box
from gcsearch.records.learning import Model
from gcsearch.records.results import Progress
from gcsearch.settings import TrainingSettings
from gcsearch.workflows.collections import Store
from gcsearch.workflows.ranking import rank
from gcsearch.workflows.removal import resolve
from gcsearch.workflows.training import labelled_examples, learn

log = logging.getLogger(__name__)

_HOW_TO_GET_NEGATIVES = (
    "mark some as wrong, give some another label, or pass --assume-absent if the unlabelled "
    "images do not hold it"
)


@dataclass(frozen=True)
class Truth:
    """What is known of one image and its copies. ``present`` is None where nothing is."""

    digest: bytes
    keys: list[str]
    present: bool | None
    boxes: list[Box]


def cross_validate(
    store: Store,
    name: str,
    folds: int,
    limit: int | None,
    settings: TrainingSettings,
    assume_absent: bool,
    progress: Progress,
) -> Evaluation:
    """Score each labelled image with a model that never saw it. Nothing is stored."""
    examples = labelled_examples(store, name)
    truths = _truths(store, name, assume_absent)
    positives = [truth for truth in truths if truth.present]
    negatives = [truth for truth in truths if truth.present is False]
    if len(positives) < 2:
        raise InputError(
            f"Only one distinct image is labelled {name!r}. Cross-validation needs one to learn "
            "from and one to hold out: label more."
        )
    if not negatives:
        raise InputError(f"No image is known to be without {name!r}: {_HOW_TO_GET_NEGATIVES}.")

    folds = min(folds, len(positives))
    random = Random(settings.seed)
    dealt = random.sample(positives, len(positives)) + random.sample(negatives, len(negatives))
    every_key = {key for truth in truths for key in truth.keys}
    verdicts: list[Verdict] = []
    for fold in range(folds):
        progress("Cross-validating", fold, folds)
        held_out = dealt[fold::folds]
        allowed = every_key.difference(*(truth.keys for truth in held_out))
        taught = [example for example in examples if example.key in allowed][:limit]
        model = learn(store, name, taught, settings, among=allowed).model
        verdicts += _verdicts(store, model, held_out, every_key)
    return summarise(name, verdicts, folds)


def evaluate_stored(
    store: Store, name: str, images: Sequence[object], assume_absent: bool
) -> Evaluation:
    """Score the given images with the stored model, leaving out all that it learned from."""
    with store.connector.transaction() as tx:
        row = tx.row("evaluation.stored_model", collection=store.name, name=name)
        asked = {image.key for image in resolve(tx, store, images)}
    learned_from = set(row.digests)
    if not learned_from:
        log.warning(
            "Model %r was imported, so the images that it learned from are unknown. If any is "
            "among these, the figures flatter it.",
            name,
        )
    known = [
        truth
        for truth in _truths(store, name, assume_absent)
        if truth.present is not None and not asked.isdisjoint(truth.keys)
    ]
    for present, kind, fix in (
        (True, f"labelled {name!r}", "label those that hold it"),
        (False, f"known to be without {name!r}", _HOW_TO_GET_NEGATIVES),
    ):
        digests = {truth.digest for truth in known if truth.present == present}
        if not digests:
            raise InputError(f"None of these images is {kind}: {fix}.")
        if digests <= learned_from:
            raise InputError(
                f"The model learned from each of these images that is {kind}, so none is held "
                "out: add others after training, or leave out --on to cross-validate."
            )
    held_out = [truth for truth in known if truth.digest not in learned_from]
    verdicts = _verdicts(store, models.from_row(row), held_out, asked)
    return summarise(name, verdicts, None, len(known) - len(held_out))


def _truths(store: Store, name: str, assume_absent: bool) -> list[Truth]:
    """In an order that follows from the images' content alone."""
    with store.connector.transaction() as tx:
        rows = tx.rows("evaluation.truths", collection=store.id, name=name)
    return [
        Truth(
            row.digest,
            row.keys,
            bool(row.present) if assume_absent else row.present,
            [region.box for region in regions_from(row.regions or [], row.width, row.height)],
        )
        for row in rows
    ]


def _verdicts(
    store: Store, model: Model, truths: Sequence[Truth], among: Collection[str]
) -> Iterator[Verdict]:
    """One for each image, under the first of its keys ``among`` those given."""
    by_key = {min(key for key in truth.keys if key in among): truth for truth in truths}
    for hit in rank(store, model, by_key):
        truth = by_key[hit.key]
        overlap = float(overlaps(hit.box, truth.boxes).max()) if truth.boxes else None
        yield Verdict(hit.key, hit.score, hit.box, hit.match, bool(truth.present), overlap)
