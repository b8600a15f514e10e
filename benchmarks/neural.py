"""The neural features with default settings, beside two peers on the same network."""

import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import psycopg
from sklearn.linear_model import LogisticRegression

import gcsearch
from benchmarks import baselines, neural_peers, protocols
from benchmarks.harness import arguments, best_seconds, print_table, scratch_server, seconds
from benchmarks.protocols import FEW, Answers, Found, Task
from benchmarks.sights import remembered
from gcsearch.evaluation.metrics import Ranking
from gcsearch.features.neural.network import unit
from gcsearch.records.descriptors import Constellation

SEARCHES = "small", "small-unmarked", "clutter", "caltech101"
ROWS = *SEARCHES, "similar", "scan", "add"
VECTOR_SAMPLE = 64
TIMED_IMAGES = 64


@dataclass(frozen=True)
class Bench:
    """Where the images and the database are."""

    data: Path
    home: Path
    url: str
    db: gcsearch.Database

    def task(self, title: str) -> Task:
        if not title.startswith("small"):
            return getattr(protocols, title)(self.data, self.home)
        train, test = (protocols.annotated(self.small_objects(part)) for part in ("train", "test"))
        counts = Counter(name for photo in train for name in photo.objects)
        if title == "small-unmarked":
            train = [replace(photo, objects=dict.fromkeys(photo.objects, ())) for photo in train]
        names = sorted(name for name in counts if counts[name] == FEW)
        return Task(names, train, test, protocols.average_precision, FEW)

    def small_objects(self, part: str) -> Path:
        folder = self.home / f"small-{part}"
        if not folder.exists():
            script = self.data / "make_small_objects.py"
            command = [sys.executable, script, folder, "--part", part]
            subprocess.run(command, check=True, capture_output=True)
        return folder

    def collection(self, name: str, task: Task) -> gcsearch.Collection:
        """The task's training photos, with their labels."""
        photos = self.db.collection(name)
        photos.init("neural")
        photos.add([photo.path for photo in task.train])
        for photo in task.train:
            for label, regions in photo.objects.items():
                photos.label(photo.path, label, regions=regions)
        return photos


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=ROWS, action="append", help="a row; repeat for several")
    parser.add_argument("--examples", type=int, nargs="+", default=[FEW, 5, 1])
    parser.add_argument("--cache", type=Path, help="a folder that keeps the network's outputs")
    parser.add_argument("--torch", help="for `add`: a Python with torch, transformers and pillow")
    options = parser.parse_args()
    rows = options.only or ROWS
    if "add" in rows and not options.torch:
        parser.error("the row `add` needs --torch: see docs/neural.md")
    with scratch_server() as server, gcsearch.connect(server.url) as db:
        bench = Bench(options.data.resolve(), server.home, server.url, db)
        with remembered(options.cache or server.home / "sights"):
            for title in SEARCHES:
                if title in rows:
                    search(bench, title, options.examples)
            if "similar" in rows:
                similar(bench)
            if "scan" in rows:
                scan(bench)
        if "add" in rows:
            add(bench, options.torch)


def search(bench: Bench, title: str, counts: list[int]) -> None:
    """Mean AP and boxes. A peer's settings are the best on the test images, which favours it."""
    whole = bench.task(title)
    photos = bench.collection(title, whole)
    # Unlabelled, and so never negatives: there are enough labelled ones.
    photos.add([photo.path for photo in whole.test])
    boxed = any(regions for photo in whole.test for regions in photo.objects.values())

    def mean(measure, answers: dict[str, Answers]) -> float:
        return fmean(measure(name, answers[name]) for name in whole.names)

    for count in counts:
        task, ours = replace(whole, examples=count), {}
        for name in task.names:
            photos.train(name, examples=count)
            hits = {hit.key: Found(hit.score, hit.box) for hit in photos.search(name, None)}
            ours[name] = [(photo, [hits[str(photo.path)]]) for photo in task.test]
        rows = [["gcsearch, mean AP", f"{mean(task.measure, ours):.4f}", "defaults"]]
        for peer in neural_peers.whole_images, neural_peers.patches:
            best, how = max((mean(task.measure, answers), how) for how, answers in peer(task))
            rows.append([f"{peer.__name__.replace('_', ' ')}, mean AP", f"{best:.4f}", how])
        if boxed:
            for how, answers in ("gcsearch", ours), *neural_peers.constant_box(task):
                right = mean(protocols.box_accuracy, answers)
                rows.append([f"{how}, boxes with IoU >= 0.5", f"{right:.1%}", ""])
        print_table([f"{title}, {count} examples", "Result", "Settings"], rows)


def similar(bench: Bench) -> None:
    """Caltech-101: each test image is classified by, and retrieves, the training images."""
    task = bench.task("caltech101")
    known, truth = (np.array([min(p.objects) for p in part]) for part in (task.train, task.test))
    photos = bench.collection("similar", task)
    print(photos.train_distances(), end="\n\n")
    given = photos.classify_files([photo.path for photo in task.test]).results
    precisions = []
    for photo, name in zip(task.test, truth, strict=True):
        near = photos.similar(photo.path, None)
        ranking = Ranking.of([-one.distance for one in near], [name in one.labels for one in near])
        precisions.append(ranking.average_precision)
    rows = {"gcsearch": (np.mean([one.label for one in given] == truth), fmean(precisions))}

    tests = neural_peers.embeddings(task.test)
    for form, train in neural_peers.embeddings(task.train).items():
        models = (LogisticRegression(C=cost, max_iter=300) for cost in neural_peers.COSTS)
        cosines = unit(tests[form]) @ unit(train).T
        pairs = zip(cosines, truth, strict=True)
        rows[f"{form}: logistic regression; cosine"] = (
            max(model.fit(train, known).score(tests[form], truth) for model in models),
            fmean(Ranking.of(row, known == name).average_precision for row, name in pairs),
        )
    print_table(
        ["caltech101", "Classification", "Similar images, mean AP"],
        [[method, f"{right:.2%}", f"{ap:.3f}"] for method, (right, ap) in rows.items()],
    )


def scan(bench: Bench) -> None:
    """One core. pgvector gets the least that the patch peer needs: one product per patch."""
    task = bench.task("small")
    photos, name = bench.collection("scan", task), "scene"
    photos.add([photo.path for photo in task.test])
    photos.compact()
    # An object that fills the frame gives the larger kind of model, with both contexts.
    photos.label(task.test[0].path, name)
    print(photos.train(name), end="\n\n")
    status, rows = photos.status(), {}
    grids = [neural_peers.look(photo.path)[0].patches for photo in task.test[:VECTOR_SAMPLE]]
    sample = [Constellation(g.reshape(-1, g.shape[2]), None, (g[..., 0].size,)) for g in grids]
    with psycopg.connect(bench.url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute(baselines.ONE_CORE)

        def taken(query: str) -> float:
            return best_seconds(lambda: connection.execute(query).fetchall(), 10)

        for kind in "vector", "halfvec":
            table = baselines.load_vectors(connection, kind, sample)
            product = f"v <#> '{grids[0][0, 0].tolist()}'"
            rows[f"pgvector `{kind}`, one row per patch"] = (
                baselines.table_bytes(connection, table) / len(sample),
                taken(f"SELECT image, min({product}) FROM {table} GROUP BY image") / len(sample),
            )
        size = status.sizes.postings / status.images
        in_sql = taken(f"SELECT key, score FROM gcsearch.scan('{name}', 'scan')")
        rows["Postings, SQL"] = size, in_sql / status.images
    in_python = best_seconds(lambda: photos.scan(name), 10)
    rows["Postings, Python (client and server)"] = size, in_python / status.images
    their_size, their_time = next(iter(rows.values()))
    print_table(
        ["Layout", "KB/image", "Smaller", "µs/image", "Faster"],
        [
            [
                layout,
                f"{b / 1e3:,.0f}",
                f"{their_size / b:.0f}x",
                f"{s * 1e6:.1f}",
                f"{their_time / s:.0f}x",
            ]
            for layout, (b, s) in rows.items()
        ],
    )


def add(bench: Bench, python: str) -> None:
    """All of `add`, against decoding and inference alone, on all cores at 448 x 448 pixels."""
    warm_up, *files = sorted(bench.small_objects("test").glob("*.jpg"))[: 1 + TIMED_IMAGES]
    folder, tokens = bench.home / "timed", bench.home / "tokens.npy"
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    photos = bench.db.collection("add")
    photos.init("neural")
    photos.add(warm_up)
    ours = seconds(lambda: photos.add(folder)) / len(files)
    command = [python, Path(__file__).with_name("neural_transformers.py"), folder, tokens]
    single, half = map(float, subprocess.check_output(command).split())
    rows = {"`transformers`, float32": single, "`transformers`, bfloat16": half, "`add`": ours}
    print_table(
        ["", "Images/s", "Against float32"],
        [[what, f"{1 / taken:.1f}", f"{single / taken:.1f}x"] for what, taken in rows.items()],
    )
    cosines = []
    for file, theirs in zip(files, unit(np.load(tokens)), strict=False):
        sight = neural_peers.look(file)[0]
        own = np.vstack([sight.summaries[:1], sight.patches.reshape(len(theirs) - 1, -1)])
        cosines.append((own * theirs).sum(axis=1))
    first, *rest = np.mean(cosines, axis=0)
    print(f"Mean cosine with `transformers`: class token {first:.3f}, patches {fmean(rest):.3f}")


if __name__ == "__main__":
    main()
