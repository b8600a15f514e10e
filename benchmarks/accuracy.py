"""Accuracy on the public image sets, with default settings, beside HOG + linear SVM."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import gcsearch
from benchmarks import hog, protocols
from benchmarks.harness import arguments, print_table, scratch_server
from benchmarks.protocols import Answers, Found, Method, Task, figures


class Row(NamedTuple):
    """A protocol, and the forms of the peer that suit it, of which the best counts."""

    measure: str
    task: Callable[[Path, Path], Task]
    peers: Sequence[Method]


ROWS = {
    "paper": Row("equal-error accuracy", protocols.paper, [hog.whole_images]),
    "caltech101": Row("mean AP, 15 examples", protocols.caltech101, [hog.whole_images]),
    "clutter": Row(
        "mean AP, 15 outlined examples", protocols.clutter, [hog.whole_images, hog.sliding_windows]
    ),
    "boxes": Row("boxes with IoU >= 0.5", protocols.boxes, [hog.sliding_windows]),
    "uiuc-cars": Row("recall at equal precision", protocols.uiuc_cars, [hog.sliding_windows]),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=ROWS, action="append", help="a row; repeat for several")
    parser.add_argument("--features", default="contour")
    parser.add_argument("--classes", type=int, help="for a quick look: only the first N classes")
    parser.add_argument("--every", type=int, default=1, help="for a quick look: each N-th image")
    parser.add_argument("--no-peer", action="store_true", help="leave out HOG + linear SVM")
    options = parser.parse_args()
    summary = []
    with scratch_server() as server, gcsearch.connect(server.url) as db:
        for title in dict.fromkeys(options.only or ROWS):
            row, photos = ROWS[title], db.collection(title)
            task = row.task(options.data.resolve(), server.home)
            task = task.reduced(options.classes, options.every)
            photos.init(options.features)
            columns = {"gcsearch": figures(task, partial(search_with, photos))}
            for peer in () if options.no_peer else row.peers:
                columns[f"HOG, {peer.__name__.replace('_', ' ')}"] = figures(task, peer)
            print_table(
                [title, *columns],
                [[name, *(f"{one[name]:.3f}" for one in columns.values())] for name in task.names],
            )
            ours, *theirs = (f"{fmean(column.values()):.3f}" for column in columns.values())
            sizes = len(task.names), len(task.test)
            summary.append([title, row.measure, *sizes, ours, max(theirs, default="")])
    ours = f"gcsearch, {options.features}"
    print_table(["Set", "Measure", "Classes", "Test images", ours, "HOG + linear SVM"], summary)


def search_with(photos: gcsearch.Collection, task: Task, **settings: Any) -> dict[str, Answers]:
    """Do a task as a user would, in an empty collection. Test photos arrive after the training."""
    _add(photos, [photo.path for photo in task.train])
    for photo in task.train:
        for name, regions in photo.objects.items():
            photos.label(photo.path, name, regions=regions)
    for name in task.names:
        photos.train(name, examples=task.examples, **settings)
    _add(photos, [photo.path for photo in task.test])

    answers = {}
    for name in task.names:
        if task.measure is protocols.recall_at_equal_precision:
            found = [photos.locate(name, photo.path) for photo in task.test]
        else:
            hits = {hit.key: hit for hit in photos.search(name, None)}
            found = [[hits[str(photo.path)]] for photo in task.test]
        answers[name] = [
            (photo, [Found(one.score, one.box) for one in objects])
            for photo, objects in zip(task.test, found, strict=True)
        ]
    return answers


def _add(photos: gcsearch.Collection, paths: Sequence[Path]) -> None:
    if failures := photos.add(paths).failures:
        raise SystemExit(f"Cannot read {failures[0].key}: {failures[0].cause}")


if __name__ == "__main__":
    main()
