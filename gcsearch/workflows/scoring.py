"""Store each model's scores, as images arrive and as models are trained."""

from collections.abc import Iterable, Mapping

from gcsearch.boosting.locate import locate
from gcsearch.db import models, segments
from gcsearch.db.segments import StoredSegment
from gcsearch.db.transaction import Transaction
from gcsearch.parallel import map_ahead
from gcsearch.records.learning import Model
from gcsearch.records.results import Progress, no_progress
from gcsearch.workflows.collections import Store


def hold_models(tx: Transaction, store: Store) -> dict[int, Model]:
    """The current models by id, which stay until the transaction ends."""
    return models.read(tx, tx.column("models.hold_current", collection=store.id))


def score_segment(tx: Transaction, segment: StoredSegment, held: Mapping[int, Model]) -> None:
    """Store what each model finds in a new segment."""
    for model_id, model in held.items():
        models.write_scores(tx, model_id, segment, locate(segment.postings, model))


def score_collection(
    tx: Transaction, model_id: int, model: Model, progress: Progress = no_progress
) -> None:
    """Store what a model finds in the segments that it has not scored yet."""
    unscored = tx.column("scores.hold_unscored", model=model_id)
    stored: Iterable[StoredSegment] = (segments.read(tx, one, model.stumps) for one in unscored)
    located = map_ahead(lambda segment: (segment, locate(segment.postings, model)), stored)
    for done, (segment, found) in enumerate(located, 1):
        models.write_scores(tx, model_id, segment, found)
        progress("Scoring", done, len(unscored))


def catch_up(store: Store) -> None:
    """Score what an add and a training, committing side by side, both missed; update statistics.

    Each calls this after its commit, so the later of the two sees the other's work.
    """
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        behind = tx.column("scores.models_behind", collection=store.id)
        for model_id, model in models.read(tx, behind).items():
            if tx.value("scores.claim_model", model=model_id):
                score_collection(tx, model_id, model)
    # In a caller's transaction, ANALYZE would hold its lock and leave a trace after a rollback.
    if store.connector.commits:
        with store.connector.transaction() as tx:
            tx.run("upkeep.refresh_statistics")
