"""The trainer's use of registration, of a first model without colour, and of either booster."""

import numpy as np
import pytest

from gcsearch.boosting import correspondence, scan, training
from gcsearch.boosting.instances import index
from gcsearch.features import load
from gcsearch.records.labels import Region
from gcsearch.records.learning import Evidence, Example, Negatives
from gcsearch.settings import TrainingSettings
from tests.support import scene

FEATURES = load("contour")


@pytest.fixture(scope="module")
def negatives():
    images = [scene(name, n)[0] for name in ("house", "car", "balloon", None) for n in range(6)]
    slots = np.array([(0, slot) for slot in range(len(images))])
    evidence = np.full(len(images), Evidence.OTHER_LABEL, np.uint8)
    return Negatives([index(images, FEATURES)], slots, evidence, images)


def tractors(marked, unmarked):
    scenes = [scene("tractor", n) for n in range(marked + unmarked)]
    return [
        Example(pixels, (Region(box),) * (n < marked)) for n, (pixels, box) in enumerate(scenes)
    ]


def spy(monkeypatch, module, name):
    """The arguments of each call, which goes through."""
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or real(*args))
    return calls


def sees_colour(model):
    cues = FEATURES.cues()
    return any(cues[dim].colour for dim in model.stumps[:, 0])


def test_marked_examples_are_registered_and_a_colour_blind_model_finds_the_rest(
    negatives, monkeypatch
):
    registered = spy(monkeypatch, correspondence, "register")
    searched = spy(monkeypatch, training, "found_in")
    model = training.train(tractors(4, 3), negatives, FEATURES, TrainingSettings())
    assert {len(shapes) for shapes, _ in registered} == {4}
    ((unmarked, first_model, _),) = searched
    assert (len(unmarked), sees_colour(first_model), sees_colour(model)) == (3, False, True)


@pytest.mark.parametrize(("booster", "heaviest"), [("joint", 1), ("adaboost", 4)])
def test_either_booster_learns_with_the_contexts_and_rounds_asked_for(negatives, booster, heaviest):
    settings = TrainingSettings(booster, contexts=20, rounds=25)
    model = training.train(tractors(8, 0), negatives, FEATURES, settings)
    assert len(model.weights) == 20
    assert 20 < np.count_nonzero(model.weights, axis=1).max() <= 25
    assert np.abs(model.weights).max() >= heaviest
    unseen = [scene(name, n)[0] for name in ("tractor", "house", "car") for n in range(20, 25)]
    assert (np.argsort(-scan.votes(index(unseen, FEATURES), model))[:5] < 5).sum() >= 4
