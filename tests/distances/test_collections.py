"""Collections before their training, and awkward ones."""

import numpy as np
import psycopg
import pytest
from PIL import Image

import gcsearch
from gcsearch import InputError, NotFoundError, ServerError
from tests.distances.shapes import add_shapes, blank, shape

SIMILAR = "SELECT key FROM gcsearch.similar_to('star/0', 50)"


def test_patches_are_made_on_first_use_and_from_then_on(photos, sql):
    add_shapes(photos, range(2), labelled=False)
    assert sql("SELECT count(*) FROM gcsearch.patches") == [(0,)]
    with pytest.raises(psycopg.errors.NoDataFound, match="prepare-similar"):
        sql(SIMILAR)

    near = photos.similar(key="star/0")
    assert sql(SIMILAR) == [(one.key,) for one in near]
    assert len(near) == 11
    photos.add(shape("star", 0), key="copy")
    assert sql(SIMILAR)[0] == ("copy",)
    assert photos.prepare_similar() == 0


def test_an_add_that_crosses_the_first_use_is_not_missed(url, photos, sql, cli):
    add_shapes(photos, range(1))
    with psycopg.connect(url) as writer:
        gcsearch.connect(writer).collection().add(shape("star", 0), key="late")
        assert photos.prepare_similar() == 6
    with pytest.raises(psycopg.errors.NoDataFound, match="prepare-similar"):
        sql(SIMILAR)
    assert "1 image" in cli("prepare-similar").err
    assert sql(SIMILAR)[0] == ("late",)


def test_a_read_only_first_use_names_the_remedy(url, photos):
    add_shapes(photos, range(1))
    with (
        psycopg.connect(url, options="-c default_transaction_read_only=on") as connection,
        pytest.raises(ServerError, match="prepare-similar"),
    ):
        gcsearch.connect(connection).collection().similar(key="star/0")


def test_patches_of_another_version_are_refused(photos, sql):
    add_shapes(photos, range(1))
    photos.prepare_similar()
    sql("UPDATE gcsearch.patch_sets SET version = 0")
    with pytest.raises(InputError, match="patches of version 0"):
        photos.similar(key="star/0")


def test_too_few_labels_get_a_message(photos, sql):
    photos.init()
    assert photos.similar(shape("star")) == []
    photos.add(shape("disc"), key="disc")
    with pytest.raises(InputError, match="No image has a label"):
        photos.train_distances()
    with pytest.raises(NotFoundError, match="no labelled image"):
        photos.classify(shape("star"))
    with pytest.raises(psycopg.errors.NoDataFound, match="no labelled image"):
        sql("SELECT * FROM gcsearch.classify('disc')")

    add_shapes(photos, range(1), names=["star", "cross"])
    with pytest.raises(InputError, match="No two images share a label"):
        photos.train_distances()
    photos.remove("cross/0")
    add_shapes(photos, range(3), names=["star"])
    with pytest.raises(InputError, match="second class"):
        photos.train_distances()
    assert photos.classify(shape("star", 9)).label == "star"


def test_nothing_but_copies_gets_a_message(photos):
    photos.add({"a": blank(), "b": blank()}, label="one")
    photos.add({"c": blank()}, label="other")
    with pytest.raises(InputError, match="copies of one picture"):
        photos.train_distances()


@pytest.mark.parametrize("stars", [[0, 1, 2, 3], [0, 0]])
def test_lone_examples_blanks_and_copies_train(photos, stars):
    photos.add({f"star/{at}": shape("star", n) for at, n in enumerate(stars)}, label="star")
    photos.add({"disc": shape("disc")}, label="disc")
    photos.add({"white": blank(), "white too": blank()}, label="empty")
    photos.add({"mislabelled": shape("star", 0)}, label="cross")
    photos.train_distances()

    assert photos.classify(shape("disc")).label == "disc"
    assert photos.classify(blank(250)).label == "empty"
    near = photos.similar(shape("star", 0))
    assert {"star/0", "mislabelled"} <= {one.key for one in near if one.distance == 0}
    assert np.isfinite([one.distance for one in near]).all()


def test_a_class_labelled_after_training_is_recognised(photos):
    add_shapes(photos, range(8), names=["disc", "square", "needle"])
    photos.train_distances()
    add_shapes(photos, range(8), names=["star"])
    assert sum(photos.classify(shape("star", n)).label == "star" for n in range(100, 110)) >= 7
    assert sum(photos.classify(shape("disc", n)).label == "disc" for n in range(100, 110)) >= 7


def test_the_order_of_adding_does_not_change_the_weights(db, cli):
    first, second = db.collection("first"), db.collection("second")
    add_shapes(first, range(4))
    add_shapes(second, range(3, -1, -1))
    report = cli("train-distances", "--collection", "first", "--json").json()
    assert (report["images"], report["classes"], report["triplets"]) == (24, 6, 24 * 3 * 20)
    second.train_distances()
    assert first.similar(key="star/0") == second.similar(key="star/0")


def test_evaluation_holds_images_out_and_stores_nothing(photos, sql, cli, tmp_path):
    add_shapes(photos, range(2))
    with pytest.raises(InputError, match="label at least 3"):
        photos.evaluate_distances()
    add_shapes(photos, range(2, 12))
    result = cli("evaluate", "--plot", tmp_path / "plot.png", "--json").json()
    assert (result["examples"], result["held_out"]) == (48, 24)
    assert np.sum(result["confusion"], axis=1).tolist() == [4] * 6
    assert result["accuracy"] == pytest.approx(np.trace(result["confusion"]) / 24)
    assert [point["examples"] for point in result["by_examples"]] == [2, 5, 8]
    assert result["mean_ap"] > result["by_examples"][-1]["equal_weights_mean_ap"] > 1 / 6
    assert (tmp_path / "plot.png").exists()
    assert sql("SELECT count(*) FROM gcsearch.patch_weights") == [(0,)]

    photos.add(shape("star", 0), key="copy", label="star")
    chosen = photos.evaluate_distances(on=["copy", "disc/0"])
    assert (chosen.examples, chosen.held_out) == (70, 2)
    with pytest.raises(InputError, match="Every image labelled 'disc' is held out"):
        photos.evaluate_distances(on=[f"disc/{number}" for number in range(12)])


def test_the_evaluation_lists_what_was_taken_for_what(photos, cli):
    for name in ("star", "disc"):
        photos.add({f"{name}/{n}": shape(name, n) for n in range(5)}, label=name)
    photos.add(shape("star", 5), key="mislabelled", label="disc")
    confused = cli("evaluate", "--on", "mislabelled", "--on", "star/0")
    assert confused.out.splitlines()[-1].split() == ["1", "disc", "star"]
    assert "star  star" not in confused.out
    assert "Every image got its own label" in cli("evaluate", "--on", "star/0").err


def test_the_commands_take_relative_paths_and_tell_of_a_lone_label(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("star", "disc"):
        Image.fromarray(shape(name, 0)).save(tmp_path / f"{name}.png")
    cli("add", ".", "--label", "shape")
    near = cli("similar", "star.png", "--among", "disc.png", "--json").json()
    assert [one["key"] for one in near] == [str(tmp_path / "disc.png")]
    assert "only one label" in cli("classify", "star.png").err
