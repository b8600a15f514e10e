"""Logistic regression on the same network's outputs. Each peer answers once per setting."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.protocols import Answers, Found, Photo, Task
from gcsearch import Box
from gcsearch.features.neural.features import NeuralFeatures
from gcsearch.features.neural.network import Sight
from gcsearch.imaging.decode import decode
from gcsearch.parallel import map_ahead

Settings = Iterator[tuple[str, dict[str, Answers]]]

COSTS = 1, 30, 1000
PATCH_COSTS = 1, 30
POOLED_SIDES = 1, 3, 5, 9
PATCH_SAMPLE = 1500
FEATURES = NeuralFeatures(None)


def look(path: Path) -> tuple[Sight, tuple[int, int]]:
    """What the network sees, and the image's width and height."""
    picture = decode(path, FEATURES.working_area)
    return FEATURES.look(picture.pixels), (picture.width, picture.height)


@cache
def _outputs(path: Path) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    sight, size = look(path)
    return np.append(sight.summaries[0], sight.means[0]), sight.patches, size


def embeddings(photos: Sequence[Photo]) -> dict[str, np.ndarray]:
    """One vector per image, in the two usual forms."""
    both = np.array([one for one, _, _ in map_ahead(_outputs, [photo.path for photo in photos])])
    return {"class token": np.hsplit(both, 2)[0], "class token and mean patch": both}


def whole_images(task: Task) -> Settings:
    """One embedding per image."""
    rows, tests = {photo.path: at for at, photo in enumerate(task.train)}, embeddings(task.test)
    for form, train in embeddings(task.train).items():
        for cost in COSTS:
            answers = {}
            for name in task.names:
                sides = task.positives(name), task.negatives(name)
                weights = _fit(*(train[[rows[one.path] for one in side]] for side in sides), cost)
                found = [[Found(score)] for score in (tests[form] @ weights).tolist()]
                answers[name] = list(zip(task.test, found, strict=True))
            yield f"{form}, C = {cost}", answers


def patches(task: Task) -> Settings:
    """Float patch vectors, with a turn of mining. An image scores its best square of patches."""
    rng = np.random.default_rng(0)
    train = {photo.path: _outputs(photo.path)[1] for photo in task.train}
    train = {path: grid.reshape(-1, grid.shape[2]) for path, grid in train.items()}
    positives, negatives = [], []
    for name in task.names:
        marked = np.concatenate([_under_marks(photo, name) for photo in task.positives(name)])
        positives.append(rng.permutation(marked)[:PATCH_SAMPLE])
        drawn = rng.choice(np.array(task.negatives(name)), PATCH_SAMPLE)
        negatives.append([(own := train[one.path])[rng.integers(len(own))] for one in drawn])

    drafts = np.transpose([_fit(*pair, 1) for pair in zip(positives, negatives, strict=True)])
    per_image = max(1, PATCH_SAMPLE // len(task.train))
    for photo in task.train:
        hardest = np.argpartition(-train[photo.path] @ drafts, per_image, axis=0)[:per_image]
        for name, own, rows in zip(task.names, negatives, hardest.T, strict=True):
            if name not in photo.objects:
                own.extend(train[photo.path][rows])

    for cost in PATCH_COSTS:
        weights = np.transpose([_fit(*two, cost) for two in zip(positives, negatives, strict=True)])
        maps = [_outputs(photo.path)[1] @ weights for photo in task.test]
        for side in POOLED_SIDES:
            best = np.array([cv2.blur(one, (side, side)).max(axis=(0, 1)) for one in maps])
            answers = {
                name: [(photo, [Found(s)]) for photo, s in zip(task.test, scores, strict=True)]
                for name, scores in zip(task.names, best.T.tolist(), strict=True)
            }
            yield f"{side} x {side} patches, C = {cost}", answers


def constant_box(task: Task) -> Settings:
    """The examples' median box, whatever the image shows."""
    answers = {}
    for name in task.names:
        shares = [box for photo in task.positives(name) for box in _marks(photo, name)]
        boxes = np.median(shares, axis=0) * [2 * _outputs(photo.path)[2] for photo in task.test]
        answers[name] = [(p, [Found(0, Box(*b))]) for p, b in zip(task.test, boxes, strict=True)]
    yield "median box", answers


def _marks(photo: Photo, name: str) -> list[np.ndarray]:
    """Boxes as shares of the image. An unmarked example counts whole."""
    size = np.tile(_outputs(photo.path)[2], 2)
    return [region.box / size for region in photo.objects[name]] or [np.array([0, 0, 1, 1])]


def _under_marks(photo: Photo, name: str) -> np.ndarray:
    grid = _outputs(photo.path)[1]
    inside = np.zeros(grid.shape[:2], bool)
    for x, y, width, height in np.array(_marks(photo, name)) * np.tile(inside.shape[::-1], 2):
        inside[round(y) : round(y + height), round(x) : round(x + width)] = True
    return grid[inside]


def _fit(positives: np.ndarray, negatives: Sequence[np.ndarray], cost: float) -> np.ndarray:
    vectors = np.concatenate([positives, negatives])
    model = LogisticRegression(C=cost, class_weight="balanced", max_iter=300)
    return model.fit(vectors, np.arange(len(vectors)) < len(positives)).coef_[0].astype(np.float32)
