"""The other things that users wait for."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import gcsearch
from benchmarks.harness import best_seconds, median_seconds, seconds, time_training
from benchmarks.scale.bench import MODEL, Bench, Figures
from gcsearch.db.embedded import EmbeddedServer

COMMAND = Path(sys.executable).with_name("gcsearch")
SINGLE_ADDS = 100


def measure_training(bench: Bench) -> Figures:
    """From 15 examples with labels alone. Scoring runs the model over the collection."""
    with gcsearch.connect(bench.url) as db:
        photos = db.collection()
        photos.add(bench.data / "caltech101/train/Motorbikes", label=MODEL)
        runs = [time_training(partial(photos.train, MODEL)) for _ in range(3)]
    learning, scoring = map(min, zip(*runs, strict=True))
    return {"learn": learning, "score": scoring}


def measure(bench: Bench) -> Figures:
    """Last, since it adds images."""
    search = [COMMAND, "--db", bench.url, "search", MODEL]
    bare = [sys.executable, "-c", "import psycopg"]
    cached = environment_with(PYTHONPYCACHEPREFIX=bench.server.home / "bytecode")
    pairs = [(run_command(search, cached), run_command(bare, cached)) for _ in range(21)]
    medians = map(statistics.median, zip(*pairs, strict=True))
    figures = dict(zip(("CLI search", "import psycopg"), medians, strict=True))

    key = str(min(bench.folders[-1].iterdir()))
    fresh = sorted(bench.data.glob("paper/train/*/*.jpg"))
    with gcsearch.connect(bench.url) as db:
        photos = db.collection()
        figures["search"] = median_seconds(partial(photos.search, MODEL), 200)
        figures["locate"] = median_seconds(partial(photos.locate, MODEL, key), 200)
        figures["explain"] = median_seconds(partial(photos.explain, MODEL, key), 5)
        figures["status"] = median_seconds(photos.status, 5)
        figures["label"] = median_seconds(partial(photos.label, key, "kept"), 20)
        figures["sync"] = best_seconds(photos.sync, 3)
        figures["walk"] = best_seconds(lambda: [bare_walk(one) for one in bench.folders], 3)
        singles = [seconds(partial(photos.add, file)) for file in fresh[:SINGLE_ADDS]]
        figures |= {"add one": statistics.median(singles), "add one, worst": max(singles)}
    busy = search_while_adding(bench.url, fresh[SINGLE_ADDS:])
    return figures | {
        "search, writing": statistics.median(busy),
        "search, writing, worst": max(busy),
    }


def search_while_adding(url: str, files: list[Path]) -> list[float]:
    """The seconds of each search, while another process adds files on all cores."""
    times = []
    command = [COMMAND, "--db", url, "add", *files]
    with (
        gcsearch.connect(url) as db,
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as writer,
    ):
        while writer.poll() is None:
            times.append(seconds(partial(db.collection().search, MODEL)))
            time.sleep(0.01)
    assert writer.returncode == 0
    return times


def measure_first_run(home: Path) -> Figures:
    """`gcsearch demo` with no server installed and nothing compiled, and then again."""
    environment = environment_with(
        GCSEARCH_HOME=home / "first",
        NUMBA_CACHE_DIR=home / "first kernels",
        PYTHONPYCACHEPREFIX=home / "first bytecode",
    )
    try:
        return {run: run_command([COMMAND, "demo"], environment) for run in ("first", "second")}
    finally:
        EmbeddedServer(home / "first").stop()


def environment_with(**folders: Path) -> dict[str, str]:
    """As a user's would be, whatever this shell has set."""
    unwanted = "GCSEARCH_DB", "PYTHONDONTWRITEBYTECODE"
    kept = {name: value for name, value in os.environ.items() if name not in unwanted}
    return kept | {name: str(folder) for name, folder in folders.items()}


def run_command(command: list[str | Path], environment: dict[str, str]) -> float:
    return seconds(
        partial(subprocess.run, command, env=environment, capture_output=True, check=True)
    )


def bare_walk(folder: Path) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            entry.stat()
