"""Models as files."""

import json
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcsearch
from gcsearch import InputError, NotFoundError
from gcsearch.boosting.plain import from_plain, to_plain
from gcsearch.features import load
from gcsearch.records.learning import Model
from tests.plugin.kit import assert_sound, numbered, ranking


@pytest.fixture
def document(model_file):
    return json.loads(model_file.read_text())


def test_a_model_ranks_the_same_in_another_database(trained_url, cli, photos, scenes, tmp_path):
    file = tmp_path / "bicycle.json"
    assert cli("--db", trained_url, "export", "bicycle", file).status == 0
    assert cli("import", file, "--json").json()["examples"] == 8
    photos.add(scenes)
    with gcsearch.connect(trained_url) as source:
        assert ranking(photos) == ranking(source.collection())
    photos.export_model("bicycle", tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == file.read_bytes()


def test_heavy_weights_place_the_same_boxes(trained_url, tmp_path):
    file = tmp_path / "bicycle.json"
    with gcsearch.connect(trained_url) as db:
        photos = db.collection()
        photos.export_model("bicycle", file)
        document = json.loads(file.read_text())
        plain = document["model"]
        factor = 127 // np.abs(plain["weights"]).max()
        for field in ("weights", "floors", "biases", "midpoint", "spread"):
            plain[field] = (factor * np.array(plain[field])).tolist()
        file.write_text(json.dumps(document))
        photos.import_model(file, name="heavy")
        for hit in photos.search("bicycle", 10):
            assert photos.locate("heavy", hit.key)[0].box == pytest.approx(hit.box, abs=2)


def test_every_field_of_a_model_is_checked(document):
    plain = document["model"]
    assert to_plain(from_plain(plain, load("contour"))) == plain
    for field in fields(Model):
        with pytest.raises(InputError, match=f"'{field.name}' is missing"):
            from_plain(plain | {field.name: [[[]]]}, load("contour"))


def test_a_model_is_replaced_only_on_request(stocked, cli, model_file):
    (before,) = stocked.models()
    assert "already" in cli("import", model_file).err
    assert stocked.models() == [before]
    assert cli("import", model_file, "--name", "other").status == 0
    assert cli("import", model_file, "--replace").status == 0
    assert [model.trained_at > before.trained_at for model in stocked.models()] == [True, True]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_read(stocked, document, tmp_path, encoding):
    (tmp_path / "saved.json").write_text(json.dumps(document, indent=2), encoding, newline="\r\n")
    stocked.import_model(tmp_path / "saved.json", "saved")
    assert ranking(stocked, "saved") == ranking(stocked)


def test_a_bad_file_is_refused_and_changes_nothing(db, photos, document, tmp_path):
    model = document["model"]

    def filled(**values):
        arrays = {name: np.full(np.shape(model[name]), values[name]).tolist() for name in values}
        return {"model": model | arrays}

    changes = [
        ({"format": "gcsearch model 2"}, "not a model that this release"),
        ({"features": "sift"}, "no features called"),
        ({"features_version": 0}, "trained on version 0"),
        ({"examples": 2**40}, "'examples' is missing or malformed"),
        ({"name": "a\0b"}, "NUL"),
        ({"model": model | {"floors": model["floors"][1:]}}, "'floors' .* is not contexts"),
        ({"model": model | {"stumps": model["stumps"][::-1]}}, "increasing order"),
        (filled(stumps=30000), "outside the contour features"),
        (filled(weights=0), "no weight"),
        (filled(weights=0.5), "whole numbers"),
        (filled(gains=0), "'gains' must hold"),
        (filled(gains=2**15, floors=2**15), "overflow"),
        (filled(views=9), "views do not match"),
        (filled(radii=1.0), "radii are not those"),
        (filled(spread=np.nan), "'spread' must hold"),
        (filled(threshold=1.0), "'threshold' must hold"),
    ]
    texts = [(json.dumps(document | change), cause) for change, cause in changes]
    texts += [("", "not JSON"), ("[" * 100_000, "not JSON"), ("[]", "not a model")]
    texts += [(json.dumps(document)[:-9], "not JSON"), (" " * 2**25 + "{}", "larger than 32 MB")]
    file = tmp_path / "model.json"
    for text, cause in texts:
        file.write_text(text)
        with pytest.raises(InputError, match=f"Cannot import {file}: .*{cause}"):
            photos.import_model(file)
    for missing in (tmp_path / "none.json", tmp_path):
        with pytest.raises(InputError, match="Cannot import"):
            photos.import_model(missing)
    assert db.collections() == []


VALUES = st.one_of(
    st.sampled_from([0, 1, -1, 127, -127, 2**15, -(2**15), 2**28, -(2**28), 2**31, 10**400]),
    st.sampled_from([1e-6, 1e-12, 1e6, -1e6, 1 - 1e-12, None, True, "1", [], {}]),
    st.floats(),
)


@settings(max_examples=40)
@given(data=st.data())
def test_any_altered_number_is_refused_or_works(photos, model_file, tmp_path, sql, data):
    photos.add(numbered(range(2)))
    document = json.loads(model_file.read_text())
    holder, at = document["model"], data.draw(st.sampled_from(sorted(document["model"])))
    while isinstance(holder[at], list):
        holder, at = holder[at], data.draw(st.sampled_from([0, -1]))
    holder[at] = data.draw(VALUES)
    (tmp_path / "altered.json").write_text(json.dumps(document))
    try:
        photos.import_model(tmp_path / "altered.json", replace=True)
    except InputError:
        return
    assert_sound(photos)
    scanned = dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')"))
    assert scanned == pytest.approx(photos.scan("bicycle"))


def test_a_failed_export_names_the_cause(stocked, tmp_path):
    with pytest.raises(NotFoundError, match="no model named"):
        stocked.export_model("unicorn", tmp_path / "model.json")
    with pytest.raises(InputError, match="no folder"):
        stocked.export_model("bicycle", tmp_path / "none" / "model.json")
    assert list(tmp_path.iterdir()) == []
