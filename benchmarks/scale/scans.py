"""A first scan, beside the layouts that bitmap postings replace."""

from functools import partial
from pathlib import Path

import psycopg

import gcsearch
from benchmarks import baselines
from benchmarks.harness import best_seconds, seconds
from benchmarks.scale.adding import measure_space
from benchmarks.scale.bench import MODEL, Bench, Figures, in_new_process
from gcsearch.db.models import read_current
from gcsearch.db.transaction import Transaction
from gcsearch.features import load
from gcsearch.imaging.decode import decode
from gcsearch.records.learning import Model

VECTOR_SAMPLE = 256
POSTING_ROW_SAMPLE = 16
SCAN = f"SELECT key, score FROM gcsearch.scan('{MODEL}')"


class DescriptorRows:
    """The same descriptors for a sample of the images: 100,000 would take 367 GB as vectors."""

    def __init__(self, url: str, files: list[Path]) -> None:
        self._url, features = url, load("contour")
        self._dims = features.dims
        sample = [
            features.describe(decode(file, features.working_area).pixels)
            for file in files[:VECTOR_SAMPLE]
        ]
        with psycopg.connect(url, autocommit=True) as connection:
            tables = {
                "vector": baselines.load_vectors(connection, "vector", sample),
                "halfvec": baselines.load_vectors(connection, "halfvec", sample),
                "rows": baselines.load_posting_rows(connection, sample[:POSTING_ROW_SAMPLE]),
            }
            self._tables = tables
            self.bytes_each = {
                layout: baselines.table_bytes(connection, table) / self._images(layout)
                for layout, table in tables.items()
            }

    def seconds_each(self, layout: str, model: Model, settings: str, runs: int = 3) -> float:
        table = self._tables[layout]
        if layout == "rows":
            query = baselines.posting_rows_query(table, model)
        else:
            query = baselines.vector_query(table, model, self._dims)
        return time_query(self._url, query, settings, runs) / self._images(layout)

    @staticmethod
    def _images(layout: str) -> int:
        return POSTING_ROW_SAMPLE if layout == "rows" else VECTOR_SAMPLE


def measure(bench: Bench, peer: DescriptorRows) -> Figures:
    """Seconds and bytes per image."""
    bench.value("VACUUM ANALYZE")
    with psycopg.connect(bench.url) as connection:
        model = read_current(Transaction(connection), "default", MODEL)
    images = bench.images
    runs = max(2, min(9, 30_000 // images))
    figures = measure_space(bench) | {"lists": len(model.stumps)}
    figures |= {f"{layout} stored": size for layout, size in peer.bytes_each.items()}

    bench.restart()
    figures["SQL restarted"] = time_query(bench.url, SCAN, "", 1) / images
    figures["vector restarted"] = peer.seconds_each("vector", model, baselines.ALL_CORES, 1)
    bench.restart()
    with gcsearch.connect(bench.url) as db:
        figures["Python restarted"] = seconds(partial(db.collection().scan, MODEL)) / images

    figures["Python"] = in_new_process(time_python, bench.url, 2 * runs) / images
    figures["SQL"] = time_query(bench.url, SCAN, "", runs) / images
    figures["vector"] = peer.seconds_each("vector", model, baselines.ALL_CORES, 5)
    with bench.one_core():
        figures["Python alone"] = in_new_process(time_python, bench.url, 2 * runs) / images
        figures["SQL alone"] = time_query(bench.url, SCAN, baselines.ONE_CORE, runs) / images
        for layout in peer.bytes_each:
            figures[f"{layout} alone"] = peer.seconds_each(layout, model, baselines.ONE_CORE)
    return figures


def time_query(url: str, query: str, settings: str, runs: int) -> float:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(settings)
        return best_seconds(lambda: connection.execute(query).fetchall(), runs)


def time_python(url: str, runs: int) -> float:
    with gcsearch.connect(url) as db:
        return best_seconds(partial(db.collection().scan, MODEL), runs)
