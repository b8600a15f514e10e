"""Similar images and classification on Caltech-101: accuracy, training speed and query time."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psycopg
from threadpoolctl import threadpool_info, threadpool_limits

import gcsearch
from benchmarks import harness
from gcsearch.evaluation.metrics import Ranking
from gcsearch.workflows.parallel import CORES, map_ahead

QUERIES = 20


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("parts", nargs="*", help="any of accuracy, speed and scale; default: all")
    arguments = parser.parse_args()
    parts = {"accuracy": accuracy, "speed": speed, "scale": scale}
    for name in arguments.parts or parts:
        with harness.scratch_server() as server, gcsearch.connect(server.url) as db:
            photos = db.collection()
            photos.add(arguments.data / "caltech101" / "train", label_from_folder=True)
            with psycopg.connect(server.url, autocommit=True) as connection:
                parts[name](photos, connection, arguments.data, server.home)


def accuracy(photos: gcsearch.Collection, _: psycopg.Connection, data: Path, home: Path) -> None:
    """Train on ``train`` and query with ``test``, whose classes are all of one size."""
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


def speed(photos: gcsearch.Collection, connection: psycopg.Connection, *_: Path) -> None:
    """All of training, against NumPy finding only the feature-to-image distances of all pairs."""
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


def scale(
    photos: gcsearch.Collection, connection: psycopg.Connection, data: Path, home: Path
) -> None:
    """The same queries before and after crops of other photos enlarge the collection tenfold."""
    photos.train_distances()
    keys = [str(path) for path in sorted(data.resolve().glob("caltech101/train/*/*.jpg"))]
    keys = keys[:: len(keys) // QUERIES]
    queries: dict[str, Callable[[str], object]] = {
        "`similar`, Python": lambda key: photos.similar(key=key, limit=10),
        "`classify`, Python": lambda key: photos.classify(key=key),
        "`similar_to`, SQL": lambda key: connection.execute(
            "SELECT * FROM gcsearch.similar_to(%s, 10)", [key]
        ),
        "`classify`, SQL": lambda key: connection.execute(
            "SELECT * FROM gcsearch.classify(%s)", [key]
        ),
    }

    def milliseconds() -> list[float]:
        return [
            1000 * np.mean([harness.best_seconds(lambda q=query, k=key: q(k), 2) for key in keys])
            for query in queries.values()
        ]

    small, before = photos.status().images, milliseconds()
    photos.add(harness.write_crops(data, home / "crops", 9 * small))
    shutil.rmtree(home / "crops")
    large, after = photos.status().images, milliseconds()
    harness.print_table(
        ["Query", f"ms at {small:,} images", f"at {large:,}", "Growth"],
        [
            [n, f"{a:.0f}", f"{b:.0f}", f"{b / a:.2f}x"]
            for n, a, b in zip(queries, before, after, strict=True)
        ],
    )
    [(size,)] = connection.execute(
        "SELECT pg_total_relation_size('gcsearch.patches')"
        " + pg_total_relation_size('gcsearch.patch_weights')"
    )
    print(f"Patches, weights and their indexes take {size / large / 1000:.1f} KB per image.\n")


if __name__ == "__main__":
    main()
