"""Store each model's scores, as images arrive and as models are trained."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial

from gcsearch.boosting.locate import locate
from gcsearch.db import models, segments
from gcsearch.db.connection import Connector
from gcsearch.db.segments import Roster, StoredSegment
from gcsearch.db.transaction import Transaction
from gcsearch.parallel import map_ahead
from gcsearch.records.learning import Detections, Model
from gcsearch.records.results import Progress, no_progress
from gcsearch.workflows.collections import Store


def hold_models(tx: Transaction, store: Store) -> dict[int, Model]:
    """The current models by id, which stay until the transaction ends."""
    return models.read(tx, tx.column("models.hold_current", collection=store.id))


def score_segment(tx: Transaction, segment: StoredSegment, held: Mapping[int, Model]) -> None:
    """Store what each model finds in a new segment."""
    for model_id, model in held.items():
        models.write_scores(tx, model_id, segment.roster, locate(segment.postings, model))


def score_collection(
    tx: Transaction, store: Store, model_id: int, model: Model, progress: Progress = no_progress
) -> None:
    """Store what a model finds in the segments that it has not scored yet."""
    unscored = tx.column("scores.hold_unscored", model=model_id)
    job = partial(_locate_in, store.connector.during(tx), model)
    with closing(store.connector.executor.run(job, unscored, share=1)) as located:
        for done, found in enumerate(located, 1):
            models.write_scores(tx, model_id, *found)
            progress("Scoring", done, len(unscored))


def _locate_in(
    connector: Connector, model: Model, segment_ids: Iterable[int]
) -> Iterator[tuple[Roster, Detections]]:
    with connector.transaction() as tx:
        stored = (segments.read(tx, one, model.stumps) for one in segment_ids)
        yield from map_ahead(lambda s: (s.roster, locate(s.postings, model)), stored)


def catch_up(store: Store) -> None:
    """Score what a writer and a training, committing side by side, both missed; update statistics.

    Each calls this after its commit, so the later of the two sees the other's work.
    """
    with store.connector.transaction() as tx:
        tx.run("collections.hold", collection=store.id)
        behind = tx.column("scores.models_behind", collection=store.id)
        for model_id, model in models.read(tx, behind).items():
            if tx.value("scores.claim_model", model=model_id):
                score_collection(tx, store, model_id, model)
    # In a caller's transaction, ANALYZE would hold its lock and leave a trace after a rollback.
    if store.connector.commits:
        with store.connector.transaction() as tx:
            tx.run("upkeep.refresh_statistics", collection=store.id)
