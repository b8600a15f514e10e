"""The best 20 rows of an application's table under a filter, beside pgvector's HNSW index.

The peer keeps one vector in each of the table's own rows, so it needs no join. Both sides have a
B-tree on the filtered column. pgvector is measured twice: through its HNSW index with iterative
scans, and exactly, by sorting the rows that pass. With few such rows the second is the faster.
A bare join, to a hand-made table of keys and scores, shows what any stored scores must cost.
"""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg.conninfo import make_conninfo
from psycopg.pq import ExecStatus

from benchmarks.baselines import on_the_wire
from benchmarks.harness import seconds
from benchmarks.scale.bench import MODEL, Bench, Figures

FILTERS = {"100%": "shop < 1000", "10%": "shop < 100", "0.1%": "shop < 1"}
OURS, HNSW, EXACT, BARE = "gcsearch", "pgvector HNSW", "pgvector exact", "bare join"
LIMIT = 20
QUERY_VECTORS = 10
WANTED_RECALL = 0.95
CLIENTS = 16


@dataclass(frozen=True)
class Contender:
    """Statements that take turns, their settings, and the share of the true rows they find."""

    statements: Sequence[str]
    settings: Mapping[str, object]
    recall: float = 1.0


def measure(bench: Bench, vectors: NDArray[np.float32]) -> Figures:
    """For each filter, contender and protocol; then with many clients, and after a restart."""
    shop = Shop(bench.url, vectors)
    shop.build()
    figures = {"round trip": shop.median_seconds(Contender(["SELECT 1"], {}), prepared=True)}
    by_filter = {passing: shop.contenders(condition) for passing, condition in FILTERS.items()}
    for passing, contenders in by_filter.items():
        for name, contender in contenders.items():
            figures[f"{name} {passing} recall"] = contender.recall
            figures[f"{name} {passing} prepared"] = shop.median_seconds(contender, prepared=True)
            figures[f"{name} {passing} simple"] = shop.median_seconds(contender, prepared=False)
    for name in (OURS, HNSW):
        contender = by_filter["10%"][name]
        figures[f"{name} clients"] = shop.transactions_per_second(contender, bench.server.bin)
        bench.restart()
        figures[f"{name} restarted"] = shop.first_seconds(contender)
    return figures


class Shop:
    """A table with a row for each image of the collection, with and without vectors."""

    def __init__(self, url: str, vectors: NDArray[np.float32]) -> None:
        """``vectors`` is (n_images, dims), in the order of the keys."""
        self._url = url
        self._vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def build(self) -> None:
        """Create both tables and their indexes. The shops are dealt at random."""
        count, dims = self._vectors.shape
        shops = np.random.default_rng(0).permutation(count) % 1000
        with self._session({"maintenance_work_mem": "1GB"}) as connection:
            keys = connection.execute("SELECT key FROM gcsearch.images ORDER BY key").fetchall()
            connection.execute(
                "CREATE TABLE embedded_products "
                f"(sku text PRIMARY KEY, shop integer, price integer, embedding vector({dims}))"
            )
            with connection.cursor().copy("COPY embedded_products FROM STDIN BINARY") as copy:
                copy.set_types(["text", "int4", "int4", "bytea"])
                for (key,), shop, vector in zip(keys, shops.tolist(), self._vectors, strict=True):
                    copy.write_row((key, shop, 100, on_the_wire(vector)))
            connection.execute(f"""
                CREATE TABLE ranking AS SELECT key, score FROM gcsearch.search('{MODEL}');
                CREATE INDEX ON ranking USING hash (key);
                CREATE INDEX ON ranking (score DESC);
                CREATE TABLE products AS SELECT sku, shop, price FROM embedded_products;
                ALTER TABLE products ADD PRIMARY KEY (sku);
                CREATE INDEX ON products (shop);
                CREATE INDEX ON embedded_products (shop);
                CREATE INDEX ON embedded_products USING hnsw (embedding vector_ip_ops)""")
            connection.execute(
                "VACUUM ANALYZE ranking, products, embedded_products, "
                "gcsearch.images, gcsearch.scores, gcsearch.segments, gcsearch.scored_segments"
            )

    def contenders(self, condition: str) -> dict[str, Contender]:
        """The ways to answer, for one of `FILTERS`."""

        def joined(scores: str) -> Contender:
            statement = (
                f"SELECT p.sku, p.price, s.score FROM {scores} s JOIN products p "
                f"ON p.sku = s.key WHERE {condition} ORDER BY s.score DESC LIMIT {LIMIT}"
            )
            return Contender([statement], {})

        # Adding zero keeps the planner from the HNSW index.
        exact = Contender(self._nearest(condition, " + 0"), {"jit": "off"})
        return {
            OURS: joined(f"gcsearch.search('{MODEL}')"),
            BARE: joined("ranking"),
            HNSW: self._tuned(condition, exact),
            EXACT: exact,
        }

    def median_seconds(self, contender: Contender, prepared: bool) -> float:
        """The time of one statement and its round trip, through bare libpq."""
        statements = contender.statements
        times: list[float] = []
        with self._session(contender.settings) as connection:
            libpq = connection.pgconn
            names = [f"top{number}".encode() for number in range(len(statements))]
            texts = [statement.encode() for statement in statements]
            for name, text in zip(names, texts, strict=True):
                libpq.prepare(name, text)
            end = time.perf_counter() + 0.5
            while time.perf_counter() < end or len(times) < 3 * QUERY_VECTORS:
                for name, text in zip(names, texts, strict=True):
                    start = time.perf_counter()
                    result = libpq.exec_prepared(name, None) if prepared else libpq.exec_(text)
                    times.append(time.perf_counter() - start)
                    if result.status != ExecStatus.TUPLES_OK:
                        raise RuntimeError(result.get_error_message())
        return statistics.median(times)

    def first_seconds(self, contender: Contender) -> float:
        """The time of a new session's first statement."""
        with self._session(contender.settings) as connection:
            return seconds(lambda: connection.execute(contender.statements[0]))

    def transactions_per_second(self, contender: Contender, programs: Path) -> float:
        """Prepared, under pgbench from the folder ``programs``, with `CLIENTS` clients."""
        command: list[str | Path] = [programs / "pgbench", "--no-vacuum", "--jobs=2"]
        command += [f"--client={CLIENTS}", "--time=4", "--protocol=prepared"]
        with tempfile.TemporaryDirectory() as folder:
            for number, statement in enumerate(contender.statements):
                script = Path(folder) / f"{number}.sql"
                script.write_text(statement)
                command += ["--file", script]
            report = subprocess.check_output(
                [*command, self._address(contender.settings)], text=True
            )
        return float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0])

    def _nearest(self, condition: str, suffix: str = "") -> list[str]:
        """The peer's queries. They ask for stored vectors, which a graph finds most easily."""
        asked = np.random.default_rng(1).choice(self._vectors, QUERY_VECTORS)
        literals = (",".join(f"{value:.4f}" for value in vector) for vector in asked)
        return [
            f"SELECT sku, price, (embedding <#> '[{literal}]'){suffix} AS distance "
            f"FROM embedded_products WHERE {condition} ORDER BY distance LIMIT {LIMIT}"
            for literal in literals
        ]

    def _tuned(self, condition: str, exact: Contender) -> Contender:
        """The HNSW search with the shortest candidate list that reaches `WANTED_RECALL`."""
        statements, due = self._nearest(condition), self._found(exact)
        for candidates in (LIMIT, 40, 80, 160, 320, 640, 1000):
            settings = {
                "jit": "off",
                "enable_sort": "off",
                "hnsw.iterative_scan": "relaxed_order",
                "hnsw.ef_search": candidates,
                "hnsw.max_scan_tuples": len(self._vectors),
                "hnsw.scan_mem_multiplier": 100,
            }
            recall = len(self._found(Contender(statements, settings)) & due) / len(due)
            if recall >= WANTED_RECALL:
                break
        return Contender(statements, settings, recall)

    def _found(self, contender: Contender) -> set[tuple[int, str]]:
        with self._session(contender.settings) as connection:
            return {
                (number, row[0])
                for number, statement in enumerate(contender.statements)
                for row in connection.execute(statement)
            }

    def _address(self, settings: Mapping[str, object]) -> str:
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        return make_conninfo(self._url, options=options)

    def _session(self, settings: Mapping[str, object]) -> psycopg.Connection:
        return psycopg.connect(self._address(settings), autocommit=True)
