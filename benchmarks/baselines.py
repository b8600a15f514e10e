"""The layouts that bitmap postings replace, each at its best settings."""

from collections.abc import Sequence

import numpy as np
import psycopg

from gcsearch.records.descriptors import Constellation
from gcsearch.records.learning import Model

_ROOMY = "SET jit = off; SET work_mem = '1GB'"
ONE_CORE = f"{_ROOMY}; SET max_parallel_workers_per_gather = 0"
ALL_CORES = f"{_ROOMY}; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0"


def table_bytes(connection: psycopg.Connection, table: str) -> int:
    """With its indexes and TOAST table."""
    return connection.execute("SELECT pg_total_relation_size(%s::regclass)", [table]).fetchall()[0][
        0
    ]


def on_the_wire(vector: np.ndarray, kind: str = "vector") -> bytes:
    """A ``vector`` or ``halfvec`` as a binary COPY takes it."""
    values = vector.astype(">f4" if kind == "vector" else ">f2")
    return np.array([len(vector), 0], ">i2").tobytes() + values.tobytes()


def load_vectors(connection: psycopg.Connection, kind: str, images: Sequence[Constellation]) -> str:
    """One row per descriptor, as ``vector`` or ``halfvec``, kept inline. Returns the table."""
    table, dims = f"{kind}_rows", images[0].levels.shape[1]
    connection.execute(
        f"CREATE TABLE {table} (image integer, scale smallint, v {kind}({dims}));"
        f"ALTER TABLE {table} ALTER v SET STORAGE PLAIN"
    )
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "int2", "bytea"])
        for number, image in enumerate(images):
            for scale, vector in zip(_scales(image).tolist(), image.levels, strict=True):
                copy.write_row((number, scale, on_the_wire(vector, kind)))
    connection.execute(f"VACUUM ANALYZE {table}")
    return table


def vector_query(table: str, model: Model, dims: int) -> str:
    """One inner product per context and descriptor, in a single pass over the table."""
    linear = np.zeros((len(model.weights), dims), int)
    np.add.at(linear.T, model.stumps[:, 0], model.weights.T)
    total = " + ".join(f"min(v <#> '{weights.tolist()}')" for weights in linear)
    return (
        f"SELECT image, max(-total) FROM (SELECT image, {total} AS total FROM {table} "
        "GROUP BY image, scale) scales GROUP BY image"
    )


def load_posting_rows(connection: psycopg.Connection, images: Sequence[Constellation]) -> str:
    """One row per non-zero value, under a covering B-tree. Returns the table."""
    connection.execute(
        "CREATE TABLE posting_rows "
        "(dim smallint, value smallint, image integer, scale smallint, descriptor smallint)"
    )
    with connection.cursor().copy("COPY posting_rows FROM STDIN") as copy:
        for number, image in enumerate(images):
            descriptor, dim = np.nonzero(image.levels)
            columns = dim, image.levels[descriptor, dim], _scales(image)[descriptor], descriptor
            rows = np.column_stack(columns).tolist()
            copy.write("".join(f"{d}\t{v}\t{number}\t{s}\t{p}\n" for d, v, s, p in rows))
    connection.execute(
        "CREATE INDEX ON posting_rows (dim, value) INCLUDE (image, scale, descriptor)"
    )
    connection.execute("VACUUM ANALYZE posting_rows")
    return "posting_rows"


def posting_rows_query(table: str, model: Model) -> str:
    """One range look-up per stump, then the sums and maxima by GROUP BY."""
    stumps = ", ".join(
        f"({context}, {model.stumps[stump, 0]}, {model.stumps[stump, 1]}, {weight})"
        for (context, stump), weight in np.ndenumerate(model.weights)
        if weight
    )
    return f"""
        WITH sums AS (
            SELECT image, scale, context, sum(weight) AS votes
            FROM (VALUES {stumps}) stump (context, dim, value, weight)
            JOIN {table} p ON p.dim = stump.dim AND p.value >= stump.value
            GROUP BY image, scale, context, descriptor),
        contexts AS (
            SELECT image, scale, max(votes) AS votes FROM sums GROUP BY image, scale, context),
        scales AS (SELECT image, sum(votes) AS votes FROM contexts GROUP BY image, scale)
        SELECT image, max(votes) FROM scales GROUP BY image"""


def _scales(image: Constellation) -> np.ndarray:
    return np.repeat(np.arange(len(image.points)), image.points)
