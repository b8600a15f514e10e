"""Write a model out as one query over the postings."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from psycopg.sql import SQL, Literal

from gcsearch.db.sql import query
from gcsearch.records.learning import Model


def compile_to_sql(model: Model, collection: str) -> str:
    """A query for the key, score and match of every image, as ``gcsearch.scan`` gives them."""
    contexts = []
    for context, weights in enumerate(model.weights):
        dims, levels = model.stumps[weights != 0].T
        numbers = context, model.views[context], model.gains[context], model.floors[context]
        arrays = "".join(
            f",\n     {_array(each)}" for each in (dims, levels, weights[weights != 0])
        )
        contexts.append(f"({_listed(numbers)}{arrays})")
    biases = [
        ", ".join(f"({view}, {scale}, {bias})" for scale, bias in enumerate(row))
        for view, row in enumerate(model.biases)
    ]
    statement = SQL(query("evaluation.compiled").decode()).format(
        contexts=SQL(",\n    ".join(contexts)),
        biases=SQL(",\n    ".join(biases)),
        collection=Literal(collection),
        threshold=Literal(model.threshold),
        midpoint=Literal(model.midpoint),
        spread=Literal(model.spread),
    )
    return statement.as_string().strip()


def _listed(numbers: Iterable[object]) -> str:
    return ", ".join(map(str, numbers))


def _array(numbers: NDArray[np.integer]) -> str:
    return f"ARRAY[{_listed(numbers)}]"
