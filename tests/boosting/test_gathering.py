"""What a training takes from a collection that is larger than it can read."""

import pytest

from gcsearch.boosting import training
from gcsearch.records.learning import Evidence

OTHERS = ("car", "house", "sailboat")


class GatheredError(Exception):
    pass


@pytest.fixture
def gather(photos, scenes, monkeypatch):
    """Four labelled segments of eight and three of five unlabelled, with room to read eight."""
    for name in ("bicycle", *OTHERS):
        photos.add(scenes / "train" / name, label=name)
    for name in OTHERS:
        photos.add(scenes / "test" / name)

    def stop(examples, negatives, *_):
        raise GatheredError(examples, negatives)

    def run(**bounds):
        for name, bound in ({"_NEGATIVE_SLOTS": 8, "_MOST_REDESCRIBED": 6} | bounds).items():
            monkeypatch.setattr(f"gcsearch.workflows.training.{name}", bound)
        with pytest.raises(GatheredError) as stopped:
            photos.train("bicycle")
        return stopped.value.args

    monkeypatch.setattr(training, "train", stop)
    return run


def test_one_segment_is_read_and_a_sample_of_the_rest_described(gather):
    _, negatives = gather(_ENOUGH_LABELLED=6)
    read, described = negatives.segments
    assert len(read) == 8
    assert 0 < len(described) < 6
    assert list(negatives.evidence) == [Evidence.OTHER_LABEL] * (8 + len(described))


def test_images_marked_wrong_come_first(gather, photos, scenes):
    for name in OTHERS:
        for number in (0, 1):
            photos.label(scenes / f"test/{name}/{number}.jpg", "bicycle", present=False)
    _, negatives = gather(_ENOUGH_LABELLED=6)
    assert sum(negatives.evidence == Evidence.MARKED_WRONG) == 6
    assert sum(map(len, negatives.segments)) <= 8 + 6


@pytest.mark.parametrize(("enough", "unlabelled"), [(24, 0), (25, 15)])
def test_unlabelled_images_serve_only_where_labelled_ones_are_few(gather, enough, unlabelled):
    _, negatives = gather(_NEGATIVE_SLOTS=47, _MOST_REDESCRIBED=30, _ENOUGH_LABELLED=enough)
    assert sum(negatives.evidence == Evidence.OTHER_LABEL) == 24
    assert sum(negatives.evidence == Evidence.UNLABELLED) == unlabelled


def test_a_sample_of_the_examples_keeps_the_marked_ones(gather, photos, scenes, monkeypatch):
    monkeypatch.setattr(training, "MOST_INSTANCES", 3)
    for number in (2, 5):
        photos.label(scenes / f"train/bicycle/{number}.jpg", "bicycle", box=(10, 10, 90, 90))
    examples, _ = gather(MOST_EXAMPLES=3)
    assert sorted(bool(example.regions) for example in examples) == [False, True, True]
