"""A first scan, beside the layouts that bitmap postings replace."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import psycopg

import gcsearch
from benchmarks import baselines
from benchmarks.harness import median_seconds
from benchmarks.scale.adding import measure_space
from benchmarks.scale.bench import MODEL, Bench, Figures, in_new_process
from gcsearch.db.models import read_current
from gcsearch.db.transaction import Transaction
from gcsearch.features import load
from gcsearch.imaging.decode import decode
from gcsearch.records.learning import Model

VECTOR_SAMPLE = 256
POSTING_ROW_SAMPLE = 16
ROUNDS = 3
SCAN = f"SELECT key, score FROM gcsearch.scan('{MODEL}')"

Timer = Callable[[int], float]
"""Gives the median seconds per image of so many runs."""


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

    def scan(self, layout: str, model: Model, settings: str) -> Timer:
        table = self._tables[layout]
        if layout == "rows":
            query = baselines.posting_rows_query(table, model)
        else:
            query = baselines.vector_query(table, model, self._dims)
        return partial(time_query, self._url, query, settings, self._images(layout))

    @staticmethod
    def _images(layout: str) -> int:
        return POSTING_ROW_SAMPLE if layout == "rows" else VECTOR_SAMPLE


def measure(bench: Bench, peer: DescriptorRows) -> Figures:
    """Seconds and bytes per image."""
    bench.value("VACUUM ANALYZE")
    with psycopg.connect(bench.url) as connection:
        model = read_current(Transaction(connection), "default", MODEL)
    images = bench.images
    figures = measure_space(bench) | {"lists": len(model.stumps)}
    figures |= {f"{layout} stored": size for layout, size in peer.bytes_each.items()}

    in_sql = partial(time_query, bench.url, SCAN, "", images)
    in_python = partial(in_new_process, time_python, bench.url, images)
    vectors = peer.scan("vector", model, baselines.ALL_CORES)
    bench.restart()
    figures |= {"SQL restarted": in_sql(1), "vector restarted": vectors(1)}
    bench.restart()
    figures["Python restarted"] = time_python(bench.url, images, 1)

    alone = {layout: peer.scan(layout, model, baselines.ONE_CORE) for layout in peer.bytes_each}
    alone["SQL"] = partial(time_query, bench.url, SCAN, baselines.ONE_CORE, images)
    alone["Python"] = in_python
    together = {"vector": vectors, "SQL": in_sql, "Python": in_python}
    # A new backend first has to map the pages that it reads, and Python's several take turns.
    small = images < 5000
    runs = {"SQL": 3 if small else 1, "Python": 45 if small else 15, "vector": 5}
    # A shared machine's speed drifts, so the contenders take turns.
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for name, timer in together.items():
            times[name].append(timer(runs[name]))
        with bench.one_core():
            for name, timer in alone.items():
                times[f"{name} alone"].append(timer(runs.get(name, 1)))
    return figures | {name: median(taken) for name, taken in times.items()}


def time_query(url: str, query: str, settings: str, images: int, runs: int) -> float:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(settings)
        return median_seconds(lambda: connection.execute(query).fetchall(), runs) / images


def time_python(url: str, images: int, runs: int) -> float:
    with gcsearch.connect(url) as db:
        return median_seconds(partial(db.collection().scan, MODEL), runs) / images
