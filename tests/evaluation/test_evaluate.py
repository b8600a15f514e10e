import sys
from dataclasses import replace

import pytest
from PIL import Image

import gcsearch.evaluation
from gcsearch import InputError, NotFoundError
from gcsearch.evaluation.plots import plot_evaluation
from gcsearch.workflows import evaluating
from tests.support import overlap, scene


def test_the_stored_model_is_measured_on_what_it_did_not_see(labelled, scenes):
    result = labelled.evaluate("bicycle", on=scenes)
    assert (result.folds, result.positives, result.negatives, result.left_out) == (None, 5, 15, 32)
    hits = [hit for hit in labelled.search("bicycle", None) if "/test/" in hit.key]
    assert {one.key: (one.box, one.match) for one in result.ranking} == {
        hit.key: (hit.box, hit.match) for hit in hits
    }
    assert [one.score for one in result.ranking] == pytest.approx([hit.score for hit in hits])
    assert all(one.present == ("/bicycle/" in one.key) for one in result.ranking)


def test_copies_of_what_it_learned_from_are_left_out_even_once_the_originals_are_gone(
    labelled, scenes
):
    for name in ("bicycle", "car"):
        labelled.add((scenes / f"train/{name}/0.jpg").read_bytes(), key=name, label=name)
    labelled.remove(scenes / "train")
    result = labelled.evaluate("bicycle", on=[scenes / "test", "bicycle", "car"])
    assert (result.positives, result.negatives, result.left_out) == (5, 15, 2)


def test_retraining_uses_up_the_images_that_were_held_out(labelled, scenes):
    labelled.train("bicycle", examples=3)
    with pytest.raises(InputError, match="learned from each of these images that is known to be"):
        labelled.evaluate("bicycle", on=scenes / "test")


def test_unlabelled_images_count_only_when_assumed_absent(photos, scenes):
    with pytest.raises(InputError, match="None of these images is labelled 'bicycle'"):
        photos.evaluate("bicycle", on=scenes / "test")
    photos.label(scenes / "test/bicycle", "bicycle")
    photos.label(scenes / "test/house", "car", present=False)
    with pytest.raises(InputError, match="--assume-absent"):
        photos.evaluate("bicycle", on=scenes / "test")
    assert photos.evaluate("bicycle", on=scenes / "test", assume_absent=True).negatives == 15
    photos.label(scenes / "test/car/0.jpg", "bicycle", present=False)
    assert photos.evaluate("bicycle", on=scenes / "test").negatives == 1


def test_an_image_with_two_objects_is_a_positive(labelled, scenes):
    labelled.label(scenes / "test/bicycle", "car")
    assert labelled.evaluate("bicycle", on=scenes / "test").positives == 5


def test_boxes_are_compared_with_the_nearest_marked_region(labelled, scenes):
    right, wrong = (str(scenes / f"test/bicycle/{number}.jpg") for number in (0, 1))
    box = labelled.locate("bicycle", right)[0].box
    marked = box._replace(width=0.8 * box.width)
    corner = gcsearch.Region(gcsearch.Box(0, 0, 2, 2))
    labelled.label(right, "bicycle", box=marked, regions=[corner])
    labelled.label(wrong, "bicycle", regions=[corner])
    result = labelled.evaluate("bicycle", on=scenes / "test")
    assert (result.boxed, result.box_accuracy) == (2, 0.5)
    found = {one.key: one.overlap for one in result.ranking}
    assert found[right] == pytest.approx(overlap(box, marked), abs=0.01)


def test_cross_validation_never_scores_what_a_fold_learned_from(photos, scenes, sql, monkeypatch):
    for name in ("bicycle", "car"):
        content = (scenes / f"train/{name}/0.jpg").read_bytes()
        photos.add(content, key=f"labelled {name}", label=name)
        photos.add(content, key=f"unlabelled {name}")
    digests = dict(sql("SELECT key, digest FROM gcsearch.images"))
    learn, rank, learned, scored = evaluating.learn, evaluating.rank, [], []

    def watched_learn(*args, **kwargs):
        learned.append(learn(*args, **kwargs))
        return learned[-1]

    def watched_rank(store, model, keys):
        assert model is learned[-1].model
        scored.append({digests[key] for key in keys})
        return rank(store, model, keys)

    monkeypatch.setattr(evaluating, "learn", watched_learn)
    monkeypatch.setattr(evaluating, "rank", watched_rank)
    before = photos.models()
    result = photos.evaluate("bicycle", folds=3)

    assert (result.folds, result.positives, result.negatives) == (3, 8, 24)
    assert sorted(map(len, scored)) == [10, 11, 11]
    assert len(set.union(*scored)) == 32
    for fold, held_out in zip(learned, scored, strict=True):
        assert set(fold.digests) == set(digests.values()) - held_out
    assert result.roc_auc > 0.7
    assert photos.models() == before


def test_cross_validation_needs_two_examples_and_a_negative(db):
    photos = db.collection("few")
    pixels, _ = scene("car")
    photos.add({"one": pixels, "copy": pixels}, label="car")
    with pytest.raises(NotFoundError, match="labelled 'cart'"):
        photos.evaluate("cart")
    with pytest.raises(InputError, match="Only one distinct image"):
        photos.evaluate("car")
    photos.add(scene("car", 1)[0], label="car")
    with pytest.raises(InputError, match="No image is known to be without 'car'"):
        photos.evaluate("car")
    photos.add(scene("house")[0], label="house")
    result = photos.evaluate("car")
    assert (result.folds, result.positives, result.negatives) == (2, 2, 1)


def test_the_command_prints_a_table_or_json_and_plots(labelled, scenes, cli, tmp_path):
    labelled.label(scenes / "test/bicycle/0.jpg", "bicycle", box=(10, 10, 90, 90))
    table = cli("evaluate", "bicycle", "--on", scenes, "--plot", tmp_path / "curves.png")
    result = cli("evaluate", "bicycle", "--on", scenes, "--json").json()
    rows = dict(line.rsplit(maxsplit=1) for line in table.out.splitlines())
    assert rows["average precision"] == f"{result['average_precision']:.3f}"
    assert rows["precision at 5"] == f"{result['precision_at']['5']:.3f}"
    assert result["curve"]["recall"][-1] == 1
    assert table.err == "Left out 32 images that the model learned from.\n"
    with Image.open(tmp_path / "curves.png") as plot:
        assert plot.width > 3 * plot.height


def test_a_name_stays_text_in_a_plot(labelled, scenes, tmp_path):
    result = replace(labelled.evaluate("bicycle", on=scenes), name=r"$\oops$")
    plot_evaluation(result).savefig(tmp_path / "curves.svg")
    assert r"$\oops$: 5 images" in (tmp_path / "curves.svg").read_text()


def test_without_matplotlib_the_message_names_the_extra(photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    monkeypatch.delitem(sys.modules, "gcsearch.evaluation.plots", raising=False)
    monkeypatch.delattr(gcsearch.evaluation, "plots", raising=False)
    with pytest.raises(InputError, match=r"\.\[plots\]"):
        photos.evaluate("bicycle", plot="curves.png")


def test_the_command_refuses_what_it_cannot_do(cli, scenes, tmp_path):
    for arguments, message in [
        (["bicycle", "--folds", 1], "at least 2"),
        (["bicycle", "--on", scenes, "--examples", 3], "for cross-validation"),
        (["bicycle", "--on", scenes / "train"], "none is held out"),
        (["bicycle", "--on", "no-such-key"], "no image with the key"),
        (["car", "--on", scenes], "no model named 'car'"),
        (["bicycle", "--plot", "curves.docx"], "must end in .png"),
        (["bicycle", "--plot", tmp_path / "missing/curves.png"], "no folder"),
    ]:
        outcome = cli("evaluate", *arguments)
        assert (outcome.status, outcome.out) == (1, "")
        assert message in outcome.err


def test_an_imported_model_comes_with_a_warning(labelled, scenes, cli, tmp_path):
    labelled.export_model("bicycle", tmp_path / "model.json")
    labelled.import_model(tmp_path / "model.json", replace=True)
    outcome = cli("evaluate", "bicycle", "--on", scenes / "test")
    assert outcome.status == 0
    assert "was imported" in outcome.err
