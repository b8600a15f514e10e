"""What registering marked examples gains over aligning their boxes, on halves of `train`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from unittest.mock import patch

import numpy as np
from scipy.stats import sem

from benchmarks import protocols
from benchmarks.harness import arguments, print_table
from benchmarks.in_memory import Index
from benchmarks.protocols import FEW, Photo, Task, figures
from gcsearch.boosting import correspondence
from gcsearch.features import load
from gcsearch.settings import TrainingSettings


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--features", default="contour")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    clutter = protocols.annotated(options.data / "clutter/train")
    paper = protocols.every_photo(options.data / "paper/train")[::2]
    index, rows = Index(load(options.features)), []
    for title, photos, count in (
        ("clutter, outlines", clutter, FEW),
        ("clutter, boxes", [without_outlines(photo) for photo in clutter], FEW),
        # More examples than these leave no mistakes to compare.
        ("paper, boxes and outlines", paper, 3),
    ):
        tasks = [task for seed in range(options.splits) for task in halves(photos, count, seed)]
        boxed, registered = np.transpose([both_ways(index, task) for task in tasks])
        gain = f"{np.mean(registered - boxed):+.3f} ± {sem(registered - boxed):.3f}"
        rows.append(
            [title, count, len(tasks), f"{boxed.mean():.3f}", f"{registered.mean():.3f}", gain]
        )
    print_table(["Mean AP", "Examples", "Models", "By box", "Registered", "Gain"], rows)


def without_outlines(photo: Photo) -> Photo:
    objects = photo.objects.items()
    return Photo(photo.path, {name: [replace(r, outline=()) for r in own] for name, own in objects})


def halves(photos: Sequence[Photo], count: int, seed: int) -> Iterator[Task]:
    """For each marked class, ``count`` examples and the negatives from a random half."""
    shuffled = Random(seed).sample(photos, len(photos))
    train, test = shuffled[::2], shuffled[1::2]
    for name in sorted({name for photo in photos for name, own in photo.objects.items() if own}):
        examples = [photo for photo in train if name in photo.objects][:count]
        others = [photo for photo in train if name not in photo.objects]
        yield Task([name], examples + others, test, protocols.average_precision)


def both_ways(index: Index, task: Task) -> list[float]:
    """The task's figure with every part at a fixed place in the box, then with registration."""
    method = partial(index.answer, settings=TrainingSettings())
    with patch.object(correspondence, "register", lambda shapes, at: np.array([at] * len(shapes))):
        boxed = figures(task, method)
    return [*boxed.values(), *figures(task, method).values()]


if __name__ == "__main__":
    main()
