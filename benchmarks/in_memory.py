"""The trainer and the scan without a database, for benchmarks that train many times over."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.protocols import Answers, Found, Photo, Task
from gcsearch.boosting import scan, training
from gcsearch.boosting.postings import pack
from gcsearch.imaging.decode import decode
from gcsearch.records.descriptors import Constellation, Features, Pixels, Segment
from gcsearch.records.learning import Evidence, Example, Model, Negatives
from gcsearch.settings import TrainingSettings

SEGMENT = 64
BACKDROPS = 32
REMEMBERED = 800

picture = cache(decode)


class Remembering:
    """Features that do not describe again what they have lately described."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._seen: dict[object, Constellation] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._features, name)

    def describe(self, pixels: Pixels) -> Constellation:
        key = pixels.shape, hash(pixels.tobytes())
        described = self._seen[key] = self._seen.pop(key, None) or self._features.describe(pixels)
        if len(self._seen) > REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return described


class Index:
    """The postings of every photo met so far. `answer` is a method for `protocols.figures`."""

    def __init__(self, features: Features) -> None:
        self.features = Remembering(features)
        self.models: list[Model] = []
        self._segments: list[Segment] = []
        self._places: dict[Path, tuple[int, int]] = {}

    def answer(self, task: Task, settings: TrainingSettings) -> dict[str, Answers]:
        segments, slots = self._postings(task.test)
        answers = {}
        for name in task.names:
            self.models.append(self._train(task, name, settings))
            votes = [scan.votes(segment, self.models[-1]) for segment in segments]
            answers[name] = [
                (photo, [Found(votes[segment][slot])])
                for photo, (segment, slot) in zip(task.test, slots, strict=True)
            ]
        return answers

    def _train(self, task: Task, name: str, settings: TrainingSettings) -> Model:
        others = task.negatives(name)
        negatives = Negatives(
            *self._postings(others),
            np.full(len(others), Evidence.OTHER_LABEL, np.uint8),
            [self._example(photo, name).pixels for photo in others[:BACKDROPS]],
        )
        examples = [self._example(photo, name) for photo in task.positives(name)]
        return training.train(examples, negatives, self.features, settings)

    def _example(self, photo: Photo, name: str) -> Example:
        shown = picture(photo.path, self.features.working_area)
        zooms = np.divide(shown.pixels.shape[1::-1], (shown.width, shown.height))
        regions = photo.objects.get(name, ())
        return Example(shown.pixels, tuple(region.scaled(*zooms) for region in regions))

    def _postings(self, photos: Iterable[Photo]) -> tuple[list[Segment], np.ndarray]:
        """The segments that hold the photos, and each photo's segment among those and its slot."""
        paths = [photo.path for photo in photos]
        new = sorted(set(paths) - self._places.keys())
        for start in range(0, len(new), SEGMENT):
            self._add(new[start : start + SEGMENT])
        slots = np.array([self._places[path] for path in paths])
        held, slots[:, 0] = np.unique(slots[:, 0], return_inverse=True)
        return [self._segments[at] for at in held], slots

    def _add(self, paths: list[Path]) -> None:
        pictures = [picture(path, self.features.working_area) for path in paths]
        described = [self.features.describe(one.pixels) for one in pictures]
        sizes = [(one.width, one.height) for one in pictures]
        self._places |= {path: (len(self._segments), slot) for slot, path in enumerate(paths)}
        self._segments.append(pack(described, sizes, self.features.levels))
