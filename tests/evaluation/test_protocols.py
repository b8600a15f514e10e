"""The accuracy benchmark's own rules."""

from pathlib import Path

import pytest

from benchmarks import protocols
from benchmarks.protocols import Found, Photo
from gcsearch import Box, Region


def car(x, y):
    return Box(x, y, *protocols.CAR)


@pytest.mark.parametrize(
    ("corners", "recall"),
    [
        ([(25, 0), (200, 10)], 1),
        ([(20, 8), (200, 0)], 0.5),
        ([(0, 0), (1, 0), (200, 0)], 0.5),
        ([(200, 0)], 0.5),
        ([(100, 0)], 0),
    ],
    ids=["on the ellipse", "outside it", "the same car twice", "too few", "none"],
)
def test_cars_are_counted_once_within_the_ellipse(corners, recall):
    scene = Photo(Path(), {"car": [Region(car(0, 0)), Region(car(200, 0))]})
    found = [Found(-rank, car(*corner)) for rank, corner in enumerate(corners)]
    assert protocols.recall_at_equal_precision("car", [(scene, found)]) == recall


def test_equal_error_is_against_the_background_alone():
    scores = {"car": 3, "face": 2, "background": 1}
    answers = [(Photo(Path(), {name: ()}), [Found(score)]) for name, score in scores.items()]
    assert protocols.equal_error_accuracy("face", answers) == 1
    assert protocols.average_precision("face", answers) == 0.5


def test_the_sets_are_read_whole(shared_data, tmp_path):
    cars = protocols.uiuc_cars(shared_data, tmp_path)
    assert (len(cars.positives("car")), len(cars.negatives("car"))) == (550, 500)
    assert sum(len(scene.objects["car"]) for scene in cars.test) == 200
    for protocol, sizes in [
        (protocols.paper, (5, 1413, 704)),
        (protocols.caltech101, (101, 1515, 1515)),
        (protocols.clutter, (5, 407, 305)),
    ]:
        task = protocol(shared_data, tmp_path)
        assert (len(task.names), len(task.train), len(task.test)) == sizes
