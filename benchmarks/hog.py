"""The classic peer: histograms of oriented gradients with a linear SVM (Dalal and Triggs, 2005)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from skimage.feature import hog
from sklearn.svm import SVC, LinearSVC

from benchmarks.protocols import Answers, Found, Photo, Task
from gcsearch import Box
from gcsearch.evaluation.metrics import overlaps

CELL = 8
WHOLE_SIDE = 128
WINDOW_CELLS = 64
MARGIN = 1
"""Cells by which a window may pass the image's border."""
SIZES = 0.18 * 2 ** (np.arange(14) / 5)
"""Of the objects looked for, as shares of the square root of the image's area."""
SHIFTS = ((0, 0), (-0.3, -0.3), (-0.3, 0.3), (0.3, -0.3), (0.3, 0.3))
MOST_UNMARKED = 100
MOST_MINED = 150
MOST_OBJECTS = 8
C = 0.03


def whole_images(task: Task) -> dict[str, Answers]:
    """One descriptor per image, squeezed into a square. Ranks, and gives no boxes."""
    train, test = (
        np.stack([_blocks(_grey(p.path).resize((WHOLE_SIDE,) * 2)).ravel() for p in photos])
        for photos in (task.train, task.test)
    )
    row_of = {photo.path: row for row, photo in enumerate(task.train)}
    among_train, to_train = train @ train.T, test @ train.T
    answers = {}
    for name in task.names:
        positives = task.positives(name)
        rows = [row_of[photo.path] for photo in positives + task.negatives(name)]
        svm = SVC(C=C, kernel="precomputed", class_weight="balanced")
        svm.fit(among_train[np.ix_(rows, rows)], np.arange(len(rows)) < len(positives))
        scores = svm.decision_function(to_train[:, rows])
        answers[name] = [(p, [Found(score)]) for p, score in zip(task.test, scores, strict=True)]
    return answers


def sliding_windows(task: Task) -> dict[str, Answers]:
    """A window over a pyramid, with hard negatives, and boxes found in the unmarked examples."""
    answers = {}
    for name in task.names:
        window, svm = _train_detector(name, task.positives(name), task.negatives(name))
        answers[name] = [(p, [found for found, _ in window.detect(p, svm)]) for p in task.test]
    return answers


@dataclass(frozen=True)
class Window:
    """An object's extent, and the context around it, in cells."""

    columns: int
    rows: int
    context: int

    def describe(
        self, image: Image.Image, box: Box, shift: tuple[float, float] = (0, 0)
    ) -> NDArray[np.float32]:
        """The descriptor of the window around ``box``, moved by ``shift`` cells."""
        extent = np.array([self.columns, self.rows])
        cell, cells = box[2:] / extent, extent + 2 * self.context
        pad = int(cell.max() * (self.context + 1))
        corner = pad + cell * (np.array(shift) - self.context) + box[:2]
        crop = Image.fromarray(np.pad(image, pad, "edge")).crop((*corner, *corner + cell * cells))
        return _blocks(crop.resize(tuple(CELL * cells))).ravel()

    def detect(self, photo: Photo, svm: LinearSVC) -> list[tuple[Found, NDArray[np.float32]]]:
        """The best windows that hardly overlap, with their descriptors."""
        candidates = []
        for zoom, windows in self._pyramid(_grey(photo.path)):
            weights = svm.coef_.astype(np.float32).reshape(windows.shape[2:])
            scores = np.einsum("yxijk,ijk->yx", windows, weights) + svm.intercept_[0]
            for at in np.argsort(-scores, axis=None)[: 4 * MOST_OBJECTS]:
                y, x = np.unravel_index(at, scores.shape)
                box = np.array([x - MARGIN, y - MARGIN, self.columns, self.rows]) * CELL / zoom
                candidates.append((Found(scores[y, x], Box(*box)), windows[y, x]))
        candidates.sort(key=lambda candidate: -candidate[0].score)
        kept = []
        while candidates and len(kept) < MOST_OBJECTS:
            best, descriptor = candidates[0]
            kept.append((best, descriptor.ravel()))
            apart = overlaps(best.box, [found.box for found, _ in candidates]) < 0.25
            candidates = [one for one, keep in zip(candidates, apart, strict=True) if keep]
        return kept

    def _pyramid(self, image: Image.Image) -> Iterator[tuple[float, NDArray[np.float32]]]:
        """Each level's zoom, and its windows as (y, x, block row, block column, bin)."""
        shape = self.rows + 2 * self.context - 1, self.columns + 2 * self.context - 1
        for size in SIZES:
            zoom = CELL * np.sqrt(self.columns * self.rows / image.width / image.height) / size
            level = image.resize((round(zoom * image.width), round(zoom * image.height)))
            blocks = _blocks(np.pad(level, (MARGIN + self.context) * CELL, "edge"))
            if blocks.shape[0] >= shape[0] and blocks.shape[1] >= shape[1]:
                yield zoom, np.moveaxis(sliding_window_view(blocks, shape, (0, 1)), 2, -1)


def _train_detector(
    name: str, positives: Sequence[Photo], negatives: Sequence[Photo]
) -> tuple[Window, LinearSVC]:
    marked = [(_grey(p.path), region.box) for p in positives for region in p.objects[name]]
    unmarked = [photo for photo in positives if not photo.objects[name]]
    context, shifts = 1, SHIFTS
    if not marked:  # Then the examples are tight crops, with nothing around them.
        marked, unmarked, context, shifts = [_whole(p) for p in unmarked], [], 0, SHIFTS[:1]
    aspect = np.median([box.width / box.height for _, box in marked])
    columns, rows = (round((WINDOW_CELLS * side) ** 0.5) for side in (aspect, 1 / aspect))
    window = Window(columns, rows, context)
    objects = [window.describe(*example, shift) for example in marked for shift in shifts]
    others = [window.describe(*_whole(photo)) for photo in negatives]
    mined = negatives[:: -(-len(negatives) // MOST_MINED)]
    for half in (mined[::2], mined[1::2]):
        svm = _fit(objects, others)
        others += [descriptor for photo in half for _, descriptor in window.detect(photo, svm)]
    svm = _fit(objects, others)
    objects += [window.detect(photo, svm)[0][1] for photo in unmarked[:MOST_UNMARKED]]
    return window, _fit(objects, others)


def _fit(objects: list[NDArray[np.float32]], others: list[NDArray[np.float32]]) -> LinearSVC:
    svm = LinearSVC(C=C, class_weight="balanced", intercept_scaling=10, dual=False)
    return svm.fit(objects + others, [True] * len(objects) + [False] * len(others))


def _whole(photo: Photo) -> tuple[Image.Image, Box]:
    image = _grey(photo.path)
    return image, Box(0, 0, *image.size)


def _grey(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("L")


def _blocks(image: Image.Image | NDArray[np.uint8]) -> NDArray[np.float32]:
    """(rows, columns, 36): normalised blocks of 2 x 2 cells with 9 orientations."""
    blocks = hog(np.asarray(image, np.float32), 9, (CELL, CELL), (2, 2), feature_vector=False)
    return blocks.reshape(*blocks.shape[:2], -1)
