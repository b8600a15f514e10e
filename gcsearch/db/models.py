"""Store and fetch models, and the objects that they find."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.types.json import Jsonb

from gcsearch.db.adders import share_additions
from gcsearch.db.segments import Roster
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
    for view in range(len(model.biases)):
        _write_view(tx, model_id, model, view)
    return model_id


def _write_view(tx: Transaction, model_id: int, model: Model, view: int) -> None:
    owner = {"model_id": model_id, "view": view}
    own = np.flatnonzero(model.views == view)
    shared, terms = share_additions(model.weights[own])
    contexts = [
        owner
        | _sparse("stumps", "weights", model.weights[context])
        | _sparse("lists", "list_weights", weights)
        | {
            "context": context,
            "floor": int(model.floors[context]),
            "gain": int(model.gains[context]),
            "box": model.boxes[context].tolist(),
        }
        for context, weights in zip(own.tolist(), terms, strict=True)
    ]
    adders = [
        owner
        | {
            "parity": len(model.stumps) + 2 * at + 1,
            "inputs": [column + 1 for column in adder.inputs],
            "subtracts": adder.subtracts,
        }
        for at, adder in enumerate(shared)
    ]
    tx.run("models.insert_contexts", contexts=Jsonb(contexts))
    tx.run("models.insert_adders", adders=Jsonb(adders))


def _sparse(subscripts: str, values: str, row: NDArray[Any]) -> dict[str, Any]:
    """A row without its zeros, as two columns of the given names."""
    return {subscripts: (np.flatnonzero(row) + 1).tolist(), values: row[row != 0].tolist()}


def read(tx: Transaction, ids: Sequence[int]) -> dict[int, Model]:
    """The models that still exist, by id."""
    return {row.id: from_row(row) for row in tx.rows("models.read", ids=list(ids))}


def read_current(tx: Transaction, collection: str, name: str) -> Model:
    """The model that searches use now."""
    return from_row(tx.row("models.read_current", collection=collection, name=name))


def write_scores(tx: Transaction, model_id: int, roster: Roster, found: Detections) -> None:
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
        segment=roster.segment,
        edition=roster.edition,
        revisions=np.array(roster.revisions)[found.images].tolist(),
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
