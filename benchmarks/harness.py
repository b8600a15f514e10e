"""What the benchmarks share: a scratch server, timing and tables."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gcsearch
from gcsearch.db.embedded import EmbeddedServer
from gcsearch.workflows import training


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser that knows where the public image sets are."""
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=default, help="the public image sets")
    return parser


@contextmanager
def scratch_server() -> Iterator[EmbeddedServer]:
    """A running, migrated server that is deleted afterwards. ``home`` has room for files too."""
    with tempfile.TemporaryDirectory(prefix="gcsearch-benchmark-") as home:
        server = EmbeddedServer(Path(home))
        try:
            gcsearch.migrate(server.start())
            yield server
        finally:
            server.stop(immediately=True)


def seconds(job: Callable[[], object]) -> float:
    """The time that one run takes."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_seconds(job: Callable[[], object], runs: int = 4) -> float:
    """The shortest of several runs, which is a warm one."""
    return min(seconds(job) for _ in range(runs))


def median_seconds(job: Callable[[], object], runs: int) -> float:
    """The middle one of several runs."""
    return statistics.median(seconds(job) for _ in range(runs))


def time_training(train: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock before the scan starts, and from then on."""

    def note_start(*args: Any) -> None:
        marks.append(time.perf_counter())
        score_collection(*args)

    score_collection, marks = training.score_collection, [time.perf_counter()]
    with patch.object(training, "score_collection", note_start):
        train()
    start, scan = marks
    return scan - start, time.perf_counter() - scan


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
