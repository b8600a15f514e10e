from dataclasses import fields, replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gcsearch.boosting import instances, scan
from gcsearch.boosting.locate import locate
from gcsearch.boosting.training import train
from gcsearch.errors import InputError
from gcsearch.features import load
from gcsearch.records.labels import Box, Region
from gcsearch.records.learning import Evidence, Example, Negatives
from gcsearch.settings import TrainingSettings
from tests.support import overlap, scene

CONTOUR = load("contour")
OTHERS = "house", "car", "sailboat", "balloon", None
NONE = Negatives([], np.empty((0, 2), np.intp), np.empty(0, np.uint8), [])
BLANK = np.full((90, 120, 3), 255, np.uint8)


def index(images):
    return instances.index(images, CONTOUR)


def negatives_of(images, evidence):
    slots = np.column_stack([np.zeros(len(images), np.intp), np.arange(len(images))])
    evidence = np.broadcast_to(evidence, len(images)).astype(np.uint8)
    return Negatives([index(images)], slots, evidence, images[:24])


def learn(examples, negatives, **settings):
    return train(examples, negatives, CONTOUR, TrainingSettings(**settings))


def bare(examples):
    return [Example(example.pixels) for example in examples]


def best_boxes(images, model):
    found = locate(index(images), model)
    return found.boxes[np.unique(found.images, return_index=True)[1]]


def same(one, other):
    return all(np.array_equal(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))


@pytest.fixture(scope="module")
def examples():
    return [Example(p, (Region(box),)) for p, box in (scene("tractor", at) for at in range(8))]


@pytest.fixture(scope="module")
def clutter():
    return [scene(name, at)[0] for at in range(8) for name in OTHERS]


@pytest.fixture(scope="module")
def negatives(clutter):
    return negatives_of(clutter, Evidence.OTHER_LABEL)


@pytest.fixture(scope="module")
def model(examples, negatives):
    return learn(examples, negatives)


@pytest.fixture(scope="module")
def unseen():
    """Eight scenes with a tractor, and their boxes."""
    return tuple(zip(*(scene("tractor", f"unseen {at}") for at in range(8)), strict=True))


@pytest.fixture(scope="module")
def separation(unseen):
    """The share of pairs in which a model ranks a tractor above something else."""
    others = [scene(name, f"unseen {at}")[0] for at in range(3) for name in OTHERS]
    segment = index([*unseen[0], *others])

    def measure(model):
        votes = scan.votes(segment, model)
        return (votes[:8, None] > votes[8:]).mean()

    return measure


def test_unseen_objects_are_matches_and_other_images_are_not(model, unseen):
    others = [scene(name, "unseen")[0] for name in OTHERS]
    assert (scan.votes(index(unseen[0]), model) > model.midpoint).all()
    assert (scan.votes(index(others), model) < model.midpoint).all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_objects_are_boxed_facing_either_way(model, unseen, mirrored):
    images, boxes = unseen
    if mirrored:
        images = [cv2.flip(image, 1) for image in images]
        boxes = [box._replace(x=400 - box.x - box.width) for box in boxes]
    assert min(map(overlap, best_boxes(images, model), boxes)) > 0.6


def test_each_of_two_objects_gets_a_box(model, unseen):
    images, (left, right, *_) = unseen
    found = locate(index([np.hstack(images[:2])]), model)
    boxes = found.boxes[found.votes > model.midpoint]
    truths = left, right._replace(x=right.x + 400)
    assert len(boxes) == 2
    assert min(map(overlap, boxes[boxes[:, 0].argsort()], truths)) > 0.5


def test_every_image_is_located_and_its_first_object_has_its_votes(model, unseen, clutter):
    segment = index([*unseen[0], BLANK, clutter[0][:1], *clutter[:3]])
    found = locate(segment, model)
    images, first = np.unique(found.images, return_index=True)
    assert_array_equal(images, np.arange(len(segment)))
    assert_array_equal(found.votes[first], scan.votes(segment, model))
    assert (found.votes <= found.votes[first][found.images]).all()
    assert (found.boxes >= 0).all()
    assert (found.boxes[:, :2] + found.boxes[:, 2:] <= segment.sizes[found.images] + 0.01).all()


def test_an_image_is_located_alike_alone_and_among_others(model, unseen, clutter):
    images = [unseen[0][0], *clutter[:7], np.hstack(unseen[0][:2]), np.hstack(unseen[0][1:4])]
    together = locate(index(images), model)
    assert len(together.images) > len(images)
    for at, image in enumerate(images):
        alone, own = locate(index([image]), model), together.images == at
        assert_array_equal(alone.votes, together.votes[own])
        assert_array_equal(alone.boxes, together.boxes[own])
        assert_array_equal(alone.parts, together.parts[own])


def test_matches_name_the_descriptors_that_give_the_responses(model, negatives):
    segment = negatives.segments[0]
    best, where = scan.matches(segment, model)
    assert_array_equal(best, scan.responses(segment, model))
    sums = scan.context_sums(segment, model)[..., : len(segment)]
    assert_array_equal(best, np.take_along_axis(sums, where, 1))


def test_blank_images_rank_low(model, clutter):
    speck = BLANK.copy()
    speck[40, 60] = 0
    usual = np.median(scan.votes(index(clutter), model))
    assert (scan.votes(index([BLANK, speck]), model) < usual).all()


def test_the_seed_alone_decides_the_model(model, examples, negatives, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert same(learn(examples, negatives), model)
    assert not same(learn(examples, negatives, seed=1), model)


def test_the_grouping_of_negatives_does_not_matter(model, examples, negatives, clutter):
    slots = np.array([(1, at) if at < 13 else (0, 39 - at) for at in range(40)])
    regrouped = replace(
        negatives, segments=[index(clutter[:12:-1]), index(clutter[:13])], slots=slots
    )
    assert same(learn(examples, regrouped), model)


@pytest.mark.parametrize("n_marked", [0, 2])
def test_the_object_is_found_in_unmarked_examples(examples, negatives, unseen, n_marked):
    model = learn([*examples[:n_marked], *bare(examples[n_marked:])], negatives)
    assert np.median(list(map(overlap, best_boxes(unseen[0], model), unseen[1]))) > 0.55


def test_tight_crops_find_the_object_in_scenes(examples, negatives, unseen):
    boxes = [map(int, example.regions[0].box) for example in examples]
    crops = [
        Example(example.pixels[y : y + height, x : x + width])
        for example, (x, y, width, height) in zip(examples, boxes, strict=True)
    ]
    assert min(map(overlap, best_boxes(unseen[0], learn(crops, negatives)), unseen[1])) > 0.5


def test_one_example_is_enough(examples, negatives, separation):
    assert separation(learn(examples[:1], negatives)) > 0.9


def test_no_negatives_are_needed(examples, separation):
    assert separation(learn(examples, NONE)) > 0.9


def test_unlabelled_negatives_may_hold_the_object(examples, clutter):
    hidden = [scene("tractor", f"hidden {at}")[0] for at in range(12)]
    negatives = negatives_of([*clutter, *hidden], Evidence.UNLABELLED)
    model = learn(examples, negatives)
    assert (scan.votes(negatives.segments[0], model)[40:] > model.midpoint).all()


def test_a_correction_pushes_a_look_alike_down(examples, clutter, unseen):
    def lead(evidence):
        negatives = negatives_of([*clutter, unseen[0][0]], [Evidence.OTHER_LABEL] * 40 + [evidence])
        votes = scan.votes(index(unseen[0]), learn(examples, negatives))
        return (votes[0] - votes[1:].mean()) / votes[1:].std()

    assert lead(Evidence.MARKED_WRONG) < lead(Evidence.UNLABELLED) - 1


@pytest.mark.parametrize(("contexts", "rounds"), [(1, 1), (5, 200)])
def test_contexts_and_rounds_are_as_asked(examples, negatives, contexts, rounds):
    model = learn(examples[:3], negatives, contexts=contexts, rounds=rounds)
    assert np.abs(model.weights).sum(axis=1).tolist() == [rounds] * contexts
    assert len(locate(negatives.segments[0], model).images) >= 40


def test_odd_examples_do_no_harm(examples, negatives, separation):
    pixels = examples[0].pixels
    odd = [
        Example(BLANK),
        Example(pixels[150:151]),
        Example(pixels, (Region(Box(900, 900, 50, 50)), Region(Box(10, 10, 0, 30)))),
        Example(pixels, (Region(Box(200, 150, 1, 1)), Region(Box(-50, 0, 900, 2)))),
    ]
    assert separation(learn([*odd, *examples], negatives)) > 0.9


def test_blank_examples_are_refused(negatives):
    with pytest.raises(InputError, match="blank"):
        learn([Example(BLANK)], negatives)
