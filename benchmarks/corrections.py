"""How much corrections teach, and how long a click on "Retrain" takes.

All the photos of ``clutter`` are in one collection, without labels. For each class, one training
photo is boxed. Each round then marks ten more training photos right or wrong, by their true labels
and without boxes, and retrains. Test photos are never marked; the average precision is theirs.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean, median

from playwright.sync_api import Page

import gcsearch
from benchmarks import harness, protocols
from benchmarks.catalogue import write_catalogue
from benchmarks.protocols import Found, Photo, Task
from tests.web.support import chromium, serving

ROUNDS = 3
CORRECTIONS = 10
CLICKS = 5

Listing = Callable[[gcsearch.Collection, str], Sequence[gcsearch.Hit]]
VIEWS: dict[str, Listing] = {
    "Results": lambda photos, name: photos.search(name, None),
    "Least sure": lambda photos, name: photos.unsure(name, photos.status().images),
}


def teach(
    photos: gcsearch.Collection, task: Task, name: str, example: Photo, listing: Listing
) -> Iterator[float]:
    """The average precision from the example alone, and after each round."""
    photos.unlabel(list(photos.labels()), name)
    boxes = [region.box for region in example.objects[name]]
    photos.label(example.path, name, box=max(boxes, key=lambda box: box.width * box.height))
    yield _retrained(photos, task, name)
    unmarked = {str(photo.path): photo for photo in task.train if photo != example}
    for _ in range(ROUNDS):
        for key in [hit.key for hit in listing(photos, name) if hit.key in unmarked][:CORRECTIONS]:
            photos.label(key, name, present=name in unmarked.pop(key).objects)
        yield _retrained(photos, task, name)


def _retrained(photos: gcsearch.Collection, task: Task, name: str) -> float:
    photos.train(name)
    scores = {hit.key: hit.score for hit in photos.search(name, None)}
    return task.measure(name, [(photo, [Found(scores[str(photo.path)])]) for photo in task.test])


def print_gains(photos: gcsearch.Collection, task: Task, starts: int) -> None:
    def row(view: str) -> list[str]:
        runs = []
        for name in task.names:
            for example in task.positives(name)[:starts]:
                runs.append(list(teach(photos, task, name, example, VIEWS[view])))
            # One class's marks must not serve another as negatives.
            photos.unlabel(list(photos.labels()), name)
        return [view, *(f"{fmean(stage):.2f}" for stage in zip(*runs, strict=True))]

    stages = [f"+{CORRECTIONS * (done + 1)}" for done in range(ROUNDS)]
    harness.print_table(["Mean AP, marking from", "One box", *stages], map(row, VIEWS))


def print_wait(db: gcsearch.Database, photos: gcsearch.Collection, task: Task) -> None:
    """In Chromium, with the marks of all the rounds, until the new tiles are on the page."""
    name = task.names[0]
    list(teach(photos, task, name, task.positives(name)[0], VIEWS["Results"]))
    with serving(db) as address, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{address}#teach?object={name}")
        waits = [_wait_for_retraining(page) for _ in range(CLICKS)]
    training = median(harness.seconds(partial(photos.train, name)) for _ in range(CLICKS))
    figures = [f"{seconds:.2f} s" for seconds in (median(waits), max(waits), training)]
    harness.print_table(
        ["Images", "Click to new results, median", "Slowest", "`train` alone"],
        [[f"{photos.status().images:,}", *figures]],
    )


def _wait_for_retraining(page: Page) -> float:
    old = page.wait_for_selector(".tile")
    page.wait_for_timeout(1000)  # For the last results to finish loading and moving.

    def retrain() -> None:
        page.locator("#train").click()
        # Playwright's own waits look only every half second.
        page.wait_for_function("tile => !tile.isConnected", arg=old, polling=20, timeout=120_000)

    return harness.seconds(retrain)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--starts", type=int, default=3, help="first examples tried per class")
    parser.add_argument("--classes", type=int, help="only the first few")
    parser.add_argument("--images", type=int, default=5000, help="in the timed collection")
    given = parser.parse_args()
    with harness.scratch_server() as server, gcsearch.connect(server.url) as db:
        task = protocols.clutter(given.data, server.home).reduced(given.classes, 1)
        paths = [photo.path for photo in [*task.train, *task.test]]
        photos = db.collection()
        photos.add(paths)
        print_gains(photos, task, given.starts)
        photos.add(write_catalogue(given.data, server.home / "crops", given.images - len(paths)))
        print_wait(db, photos, task)


if __name__ == "__main__":
    main()
