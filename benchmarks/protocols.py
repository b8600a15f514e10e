"""What the accuracy benchmarks train on, test on and measure, whatever the method."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from PIL import Image

from gcsearch import Box, Region
from gcsearch.evaluation.metrics import GOOD_OVERLAP, Ranking, overlaps
from gcsearch.imaging.regions import polygon_from

FEW = 15
MARKED = 10
CAR = (100, 40)
CAR_TOLERANCE = (25, 10)


@dataclass(frozen=True)
class Photo:
    """An image, and the marked regions, if any, of each object that it holds."""

    path: Path
    objects: Mapping[str, Sequence[Region]]


class Found(NamedTuple):
    """An object that a method reports. A method that only ranks gives no box."""

    score: float
    box: Box | None = None


Answers = list[tuple[Photo, Sequence[Found]]]
"""Each test photo, with at least one object found in it, best first."""


@dataclass(frozen=True)
class Task:
    """Learn each of ``names`` from its first ``examples`` photos by path, or from all of them."""

    names: Sequence[str]
    train: Sequence[Photo]
    test: Sequence[Photo]
    measure: Callable[[str, Answers], float]
    examples: int | None = None

    def positives(self, name: str) -> list[Photo]:
        holding = [photo for photo in self.train if name in photo.objects]
        return sorted(holding, key=lambda photo: str(photo.path))[: self.examples]

    def negatives(self, name: str) -> list[Photo]:
        return [photo for photo in self.train if name not in photo.objects]

    def reduced(self, classes: int | None, every: int) -> "Task":
        """For a quick look: the first classes, their first examples, and every n-th other photo."""
        names = self.names[:classes]
        kept = {photo.path for name in names for photo in self.positives(name)[:FEW]}
        train = [p for at, p in enumerate(self.train) if at % every == 0 or p.path in kept]
        return replace(self, names=names, train=train, test=self.test[::every])


Method = Callable[[Task], Mapping[str, Answers]]
"""Trains, and answers for each name. It may not look at the test photos' objects."""


def figures(task: Task, method: Method) -> dict[str, float]:
    """The task's measure for each name. The method gets the test photos without their labels."""
    answers = method(replace(task, test=[Photo(photo.path, {}) for photo in task.test]))
    truth = {photo.path: photo for photo in task.test}
    return {
        name: task.measure(name, [(truth[photo.path], found) for photo, found in answers[name]])
        for name in task.names
    }


def paper(data: Path, scratch: Path) -> Task:
    """Each class against the background images, learned from labels alone."""
    train, test = in_folders(data / "paper/train"), in_folders(data / "paper/test")
    names = [name for name in _names(train) if name != "background"]
    return Task(names, train, test, equal_error_accuracy)


def caltech101(data: Path, scratch: Path) -> Task:
    """Each class among all the test images, learned from labels alone."""
    train, test = in_folders(data / "caltech101/train"), in_folders(data / "caltech101/test")
    return Task(_names(train), train, test, average_precision, FEW)


def clutter(data: Path, scratch: Path) -> Task:
    """Everyday photos, learned from outlined examples."""
    train, test = annotated(data / "clutter/train"), annotated(data / "clutter/test")
    return Task(_names(train), train, test, average_precision, FEW)


def boxes(data: Path, scratch: Path) -> Task:
    """Boxes in pasted images, learned from a few marked examples and the rest unmarked."""
    marks = annotated(data / "paper/train")
    names = _names(marks)
    marked = {
        photo.path: photo
        for name in names
        for photo in [photo for photo in marks if name in photo.objects][:MARKED]
    }
    train = [marked.get(photo.path, photo) for photo in in_folders(data / "paper/train")]
    backgrounds, random = sorted(data.glob("paper/test/background/*")), Random(0)
    test = [
        _pasted(photo, random.choice(backgrounds), scratch / f"pasted-{number}.jpg", random)
        for number, photo in enumerate(annotated(data / "paper/test"))
    ]
    return Task(names, train, test, box_accuracy)


def uiuc_cars(data: Path, scratch: Path) -> Task:
    """Every car in grey scenes, learned from tight crops."""
    train = [
        Photo(path, {"car" if path.name.startswith("pos") else "other": ()})
        for path in sorted(data.glob("uiuc-cars/train/*.pgm"))
    ]
    test = []
    lines = (data / "uiuc-cars/trueLocations.txt").read_text()
    for number, corners in re.findall(r"^(\d+):(.*)", lines, re.MULTILINE):
        cars = [
            Region(Box(int(column), int(row), *CAR))
            for row, column in re.findall(r"(-?\d+),(-?\d+)", corners)
        ]
        test.append(Photo(data / f"uiuc-cars/test/test-{number}.pgm", {"car": cars}))
    return Task(["car"], train, test, recall_at_equal_precision)


def average_precision(name: str, answers: Answers) -> float:
    return _ranking(name, answers).average_precision


def equal_error_accuracy(name: str, answers: Answers) -> float:
    """One minus the equal-error rate, against the background images alone."""
    relevant = [answer for answer in answers if answer[0].objects.keys() & {name, "background"}]
    return 1 - _ranking(name, relevant).equal_error_rate


def box_accuracy(name: str, answers: Answers) -> float:
    """The share of the photos with the object whose best box is right."""
    return fmean(
        overlaps(found[0].box, [region.box for region in photo.objects[name]]).max() >= GOOD_OVERLAP
        for photo, found in answers
        if name in photo.objects
    )


def recall_at_equal_precision(name: str, answers: Answers) -> float:
    """Recall of as many detections as there are cars. A second hit on a car is a false one."""
    scores, right = [], []
    for photo, found in answers:
        free = [region.box for region in photo.objects[name]]
        for score, box in found:
            car = next((car for car in free if _within_ellipse(box, car)), None)
            free = [other for other in free if other is not car]
            scores.append(score)
            right.append(car is not None)
    cars = sum(len(photo.objects[name]) for photo, _ in answers)
    if len(set(right)) == 1:
        return sum(right) / cars
    return Ranking.of(scores, right).precision_at(cars)


def in_folders(root: Path) -> list[Photo]:
    """Photos labelled by the folder that they lie in."""
    return [Photo(path, {path.parent.name: ()}) for path in sorted(root.glob("*/*.jpg"))]


def annotated(root: Path) -> list[Photo]:
    """The photos of a folder's ``instances.json``, by file name."""
    coco = json.loads((root / "instances.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    objects: dict[int, dict[str, list[Region]]] = {image["id"]: {} for image in coco["images"]}
    for one in coco["annotations"]:
        region = Region(Box(*one["bbox"]), tuple(map(polygon_from, one.get("segmentation", ()))))
        objects[one["image_id"]].setdefault(names[one["category_id"]], []).append(region)
    photos = [Photo(root / image["file_name"], objects[image["id"]]) for image in coco["images"]]
    return sorted(photos, key=lambda photo: photo.path)


def every_photo(root: Path) -> list[Photo]:
    """`in_folders`, with the marks of those that are `annotated`."""
    marked = {photo.path: photo for photo in annotated(root)}
    return [marked.get(photo.path, photo) for photo in in_folders(root)]


def _names(photos: Iterable[Photo]) -> list[str]:
    return sorted({name for photo in photos for name in photo.objects})


def _ranking(name: str, answers: Answers) -> Ranking:
    scores = [found[0].score for _, found in answers]
    return Ranking.of(scores, [name in photo.objects for photo, _ in answers])


def _within_ellipse(box: Box, car: Box) -> bool:
    across, down = CAR_TOLERANCE
    return ((box.x - car.x) / across) ** 2 + ((box.y - car.y) / down) ** 2 <= 1


def _pasted(photo: Photo, background: Path, target: Path, random: Random) -> Photo:
    """The photo at a random place on a background twice as wide and high."""
    with Image.open(photo.path) as image, Image.open(background) as backdrop:
        left, top = random.randint(0, image.width), random.randint(0, image.height)
        scene = backdrop.convert("RGB").resize((2 * image.width, 2 * image.height))
        scene.paste(image, (left, top))
    scene.save(target, quality=92)
    objects = {
        name: [Region(one.box._replace(x=one.box.x + left, y=one.box.y + top)) for one in regions]
        for name, regions in photo.objects.items()
    }
    return Photo(target, objects)
