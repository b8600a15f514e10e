"""From files to searchable: time, memory and space."""

import re
from pathlib import Path

import gcsearch
from benchmarks.harness import seconds
from benchmarks.scale.bench import Bench, Figures, in_new_process
from benchmarks.scale.embeddings import Embedder

ALL_TABLES = """
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'gcsearch'::regnamespace AND relkind = 'r'"""


def measure(bench: Bench, peer: Embedder) -> Figures:
    """The fastest peer runs just before and just after, since the machine's speed drifts."""
    bench.value("CHECKPOINT")
    before = peer.seconds(bench.folders[0])
    taken, peak = in_new_process(_add, bench.url, bench.folders)
    bench.value("CHECKPOINT")
    embedding = (before + peer.seconds(bench.folders[-1])) / 2
    return {"add": taken / bench.images, "add memory": peak, "embed int8": embedding}


def measure_space(bench: Bench) -> Figures:
    """Per image, with indexes."""
    postings = bench.value("SELECT pg_total_relation_size('gcsearch.postings')")
    return {"stored": bench.value(ALL_TABLES) / bench.images, "postings": postings / bench.images}


def _add(url: str, folders: list[Path]) -> tuple[float, int]:
    """Seconds, apart from loading the kernels, and this process's peak memory in bytes."""
    with gcsearch.connect(url) as db:
        db.collection("warm-up").add(sorted(folders[0].iterdir())[:300])
        db.collection("warm-up").drop()
        taken = seconds(lambda: db.collection().add(folders))
    # Unlike getrusage, this does not start from the parent's peak.
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return taken, 1024 * int(peak)
