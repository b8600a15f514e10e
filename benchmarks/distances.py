"""Similar images and classification on Caltech-101: accuracy, training speed and query time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psycopg
from threadpoolctl import threadpool_info, threadpool_limits

import gcsearch
from benchmarks import harness
from benchmarks.catalogue import write_catalogue
from gcsearch.evaluation.metrics import Ranking
from gcsearch.parallel import CORES, map_ahead

QUERIES = 20
SIMILAR_TO = "SELECT * FROM gcsearch.similar_to(%s, 10)"
CLASSIFY = "SELECT * FROM gcsearch.classify(%s)"


class Bench(NamedTuple):
    photos: gcsearch.Collection
    sql: psycopg.Connection
    home: Path


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("parts", nargs="*", help="any of accuracy, speed and scale; default: all")
    arguments = parser.parse_args()
    parts = {"accuracy": accuracy, "speed": speed, "scale": scale}
    for name in arguments.parts or parts:
        with loaded(arguments.data) as bench:
            parts[name](bench, arguments.data)


@contextmanager
def loaded(data: Path) -> Iterator[Bench]:
    """A scratch server that holds the labelled ``train`` images."""
    with (
        harness.scratch_server() as server,
        psycopg.connect(server.url, autocommit=True) as connection,
        gcsearch.connect(server.url) as db,
    ):
        db.collection().add(data / "caltech101" / "train", label_from_folder=True)
        yield Bench(db.collection(), connection, server.home)


def accuracy(bench: Bench, data: Path) -> None:
    """Train on ``train`` and query with ``test``, whose classes are all of one size."""
    photos = bench.photos
    tests = sorted((data / "caltech101" / "test").glob("*/*.jpg"))

    def correct(exact: bool) -> list[tuple[bool, float]]:
        results = photos.classify_files(tests, exact=exact).results
        return [
            (r.label == p.parent.name, r.confidence) for r, p in zip(results, tests, strict=True)
        ]

    def retrieved(path: Path) -> tuple[float, float]:
        every = photos.similar(path, None)
        wanted = [path.parent.name in one.labels for one in every]
        precision = Ranking.of([-one.distance for one in every], wanted).average_precision
        found = {one.key for one in photos.similar(path, 10)} & {one.key for one in every[:10]}
        return precision, len(found) / 10

    def row(name: str) -> list[str]:
        right, sure = np.mean(correct(exact=False), axis=0)
        exact, _ = np.mean(correct(exact=True), axis=0)
        mean_ap, recall = np.mean(list(map_ahead(retrieved, tests)), axis=0)
        return [
            name,
            f"{right:.1%}",
            f"{exact:.1%}",
            f"{sure:.1%}",
            f"{mean_ap:.3f}",
            f"{recall:.0%}",
        ]

    equal = row("Equal")
    training = photos.train_distances()
    header = (
        "Weights",
        "Accuracy",
        "With `--exact`",
        "Mean confidence",
        "Mean AP",
        "Exact top 10 found",
    )
    harness.print_table(header, [equal, row("Learned")])
    print(f"{training}\n")

    # Every other test image joins without a label, and the rest are queries.
    later = {str(path) for path in tests[::2]}
    photos.add(later)
    places = [one.key in later for path in tests[1::2] for one in photos.similar(path, 10)]
    print(
        f"Images added later are {len(later) / photos.status().images:.0%} of the collection and "
        f"take {np.mean(places):.0%} of the first ten places.\n"
    )


def speed(bench: Bench, data: Path) -> None:
    """All of training, against NumPy finding only the feature-to-image distances of all pairs."""
    photos, connection, _ = bench
    describing = harness.seconds(photos.prepare_similar)
    ours = harness.best_seconds(photos.train_distances, 3)
    [(counts,)] = connection.execute("SELECT counts FROM gcsearch.patch_sets")
    rows = connection.execute("SELECT features FROM gcsearch.patches")
    features = np.array([np.frombuffer(row, np.uint8).reshape(sum(counts), -1) for (row,) in rows])
    with threadpool_limits(1):
        theirs = harness.seconds(lambda: all_pairs_in_numpy(features, counts))
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    harness.print_table(
        ["Job", "Seconds", "NumPy's time over it"],
        [
            [f"NumPy, all pairs (BLAS for {', '.join(kernels)})", f"{theirs:.1f}", ""],
            ["`train-distances`", f"{ours:.1f}", f"{theirs / ours:.1f}x"],
            ["Describing the patches, once", f"{describing:.1f}", ""],
        ],
    )


def all_pairs_in_numpy(features: np.ndarray, counts: Sequence[int]) -> None:
    """One float32 product and one minimum, in blocks that fit the cache, on every core."""
    for kind in np.split(features.astype(np.float32), np.cumsum(counts)[:-1], axis=1):
        squares = (kind**2).sum(axis=2, keepdims=True)
        targets = np.concatenate([kind, squares], axis=2)
        sources = np.concatenate([-2 * kind, np.ones_like(squares)], axis=2)

        def from_block(start: int, kind=(sources, squares, targets)) -> None:
            sources, squares, targets = kind
            block = sources[start : start + 8].reshape(-1, sources.shape[2]).T.copy()
            least = np.array([(target @ block).min(axis=0) for target in targets])
            np.sqrt(least + squares[start : start + 8].ravel())

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(from_block, range(0, len(kind), 8)))


def scale(small: Bench, data: Path) -> None:
    """The same queries, in turn, on a twin that crops of other photos make ten times as large."""
    queries: dict[str, Callable[[Bench, str], object]] = {
        "`similar`, Python": lambda on, key: on.photos.similar(key=key, limit=10),
        "`classify`, Python": lambda on, key: on.photos.classify(key=key),
        "`similar_to`, SQL": lambda on, key: on.sql.execute(SIMILAR_TO, [key]),
        "`classify`, SQL": lambda on, key: on.sql.execute(CLASSIFY, [key]),
    }
    keys = [key for (key,) in small.sql.execute("SELECT key FROM gcsearch.images ORDER BY key")]

    def row(name: str, benches: Sequence[Bench]) -> list[str]:
        seconds = [
            [harness.best_seconds(partial(queries[name], on, key), 3) for on in benches]
            for key in keys[:: len(keys) // QUERIES]
        ]
        before, after = 1000 * np.mean(seconds, axis=0)
        return [name, f"{before:.0f}", f"{after:.0f}", f"{after / before:.2f}x"]

    with loaded(data) as large:
        small.photos.train_distances()
        large.photos.train_distances()
        large.photos.add(write_catalogue(data, large.home / "crops", 9 * len(keys)))
        images = large.photos.status().images
        header = "Query", f"ms at {len(keys):,} images", f"at {images:,}", "Growth"
        harness.print_table(header, [row(name, (small, large)) for name in queries])
        [(size,)] = large.sql.execute(
            "SELECT pg_total_relation_size('gcsearch.patches')"
            " + pg_total_relation_size('gcsearch.patch_weights')"
        )
    print(f"Patches, weights and their indexes take {size / images / 1000:.1f} KB per image.\n")


if __name__ == "__main__":
    main()
