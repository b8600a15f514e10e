"""Store and fetch models, and the objects that they find."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from psycopg.types.json import Jsonb

from gcsearch.db.transaction import Transaction
from gcsearch.records.learning import Detections, Model

_PART = np.dtype([("context", ">i2"), ("position", "u1", 2)])


def replace(
    tx: Transaction,
    collection: int,
    name: str,
    model: Model,
    *,
    booster: str,
    examples: int,
    negatives: int,
) -> int:
    """Retire the model of that name, if there is one, and insert its successor."""
    tx.run("models.lock_name", collection=collection, name=name)
    tx.run("models.retire", collection=collection, name=name)
    dims, values = model.stumps.T.tolist()
    model_id: int = tx.value(
        "models.insert",
        collection=collection,
        name=name,
        booster=booster,
        examples=examples,
        negatives=negatives,
        dims=dims,
        values=values,
        biases=model.biases.tolist(),
        radii=model.radii.tolist(),
        midpoint=float(model.midpoint),
        spread=float(model.spread),
        threshold=float(model.threshold),
    )
    contexts = [
        {
            "model_id": model_id,
            "context": context,
            "view": int(model.views[context]),
            "stumps": (np.flatnonzero(weights) + 1).tolist(),
            "weights": weights[weights != 0].tolist(),
            "floor": int(model.floors[context]),
            "gain": int(model.gains[context]),
            "box": model.boxes[context].tolist(),
        }
        for context, weights in enumerate(model.weights)
    ]
    tx.run("models.insert_contexts", contexts=Jsonb(contexts))
    return model_id


def read(tx: Transaction, ids: Sequence[int]) -> dict[int, Model]:
    """The models that still exist, by id."""
    return {row.id: from_row(row) for row in tx.rows("models.read", ids=list(ids))}


def read_current(tx: Transaction, collection: str, name: str) -> Model:
    """The model that searches use now."""
    return from_row(tx.row("models.read_current", collection=collection, name=name))


def write_scores(
    tx: Transaction, model_id: int, segment_id: int, revisions: Sequence[int], found: Detections
) -> None:
    """Store what a model finds in a segment, and note the segment as scored."""
    ranks = np.arange(len(found.images)) - np.searchsorted(found.images, found.images)
    xs, ys, widths, heights = found.boxes.round().astype(int).T.tolist()
    parts = np.empty(found.parts.shape[:2], _PART)
    parts["context"], parts["position"] = np.arange(found.parts.shape[1]), found.parts
    matched = found.parts[:, :, 0] >= 0
    packed, ends = (
        parts[matched].tobytes(),
        (matched.sum(axis=1).cumsum() * _PART.itemsize).tolist(),
    )
    tx.run(
        "scores.insert",
        model=model_id,
        segment=segment_id,
        revisions=np.array(revisions)[found.images].tolist(),
        ranks=ranks.tolist(),
        votes=found.votes.tolist(),
        xs=xs,
        ys=ys,
        widths=widths,
        heights=heights,
        parts=[packed[start:end] for start, end in zip([0, *ends], ends, strict=False)],
    )


def from_row(row: Any) -> Model:
    """The model in a row of ``gcsearch.whole_models``."""
    weights = np.zeros((len(row.contexts), len(row.stump_dims)), np.int8)
    for target, context in zip(weights, row.contexts, strict=True):
        target[np.array(context["stumps"]) - 1] = context["weights"]
    columns = {name: [context[name] for context in row.contexts] for name in row.contexts[0]}
    return Model(
        stumps=np.column_stack([row.stump_dims, row.stump_values]).astype(np.int16),
        weights=weights,
        floors=np.array(columns["floor"], np.int32),
        gains=np.array(columns["gain"], np.int32),
        views=np.array(columns["view"], np.int32),
        biases=np.array(row.biases, np.int32),
        radii=np.array(row.radii, np.float32),
        boxes=np.array(columns["box"], np.float32),
        midpoint=row.midpoint,
        spread=row.spread,
        threshold=row.threshold,
    )
