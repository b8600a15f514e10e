from dataclasses import replace

import numpy as np
import psycopg
import pytest
from PIL import Image, ImageDraw

from gcsearch import InputError
from gcsearch.db import models
from gcsearch.db.transaction import Transaction
from gcsearch.features import load
from gcsearch.imaging.explained import AGAINST, BOX, FOR
from tests.support import scene


def read_model(url):
    with psycopg.connect(url) as connection:
        return models.read_current(Transaction(connection), "default", "bicycle")


def test_an_explanation_agrees_with_locate(photos):
    for hit in photos.search("bicycle", 6):
        explanation, located = photos.explain("bicycle", hit.key), photos.locate("bicycle", hit.key)
        assert (explanation.box, explanation.match) == (hit.box, hit.match)
        assert explanation.score == pytest.approx(hit.score)
        explained = sorted((part.context, part.x, part.y) for part in explanation.parts)
        stored = sorted((part.context, part.x, part.y) for part in located[0].parts)
        np.testing.assert_allclose(explained, stored, atol=0.51)


def test_the_stumps_said_to_fire_are_those_that_fire_on_the_descriptor(photos, url):
    features, model = load("contour"), read_model(url)
    pixels = np.array(Image.fromarray(scene("bicycle", 7)[0]).resize((200, 150)))
    photos.add({"before": scene("car")[0], "small": pixels})
    explanation, described = photos.explain("bicycle", "small"), features.describe(pixels)
    for part in explanation.parts:
        used = model.weights[part.context] != 0
        dims, values = model.stumps[used].T
        here = np.isclose(described.positions / 255 * (200, 150), (part.x, part.y)).all(axis=1)
        assert [stump.cue for stump in part.stumps] == [features.cues()[dim] for dim in dims]
        fired = [stump.fired for stump in part.stumps]
        assert fired in (described.levels[here][:, dims] >= values).tolist()


@pytest.mark.parametrize("degrees", [0, 45, 90, 135])
def test_cues_say_where_an_edge_lies_and_how_it_runs(degrees):
    features, side, angle = load("contour"), 240, np.radians(degrees)
    along, normal = (
        np.array([np.cos(angle), np.sin(angle)]),
        np.array([-np.sin(angle), np.cos(angle)]),
    )
    image = Image.new("RGB", (side, side), "white")
    ends = [tuple(side / 2 + sign * side * along) for sign in (-1, 1)]
    ImageDraw.Draw(image).line(ends, "black", 5)
    described, cues = features.describe(np.array(image)), features.cues()
    assert len(cues) == features.dims

    radii = np.repeat(features.radii, described.points) * side
    offsets, turns = [], []
    for levels, position, radius in zip(described.levels, described.positions, radii, strict=True):
        for cue in (cues[dim] for dim in np.flatnonzero(levels)):
            if cue.angle is not None:
                centre = position / 255 * side + radius * np.array([cue.x, cue.y])
                offsets.append(abs((centre - side / 2) @ normal) / (radius * cue.size))
                turns.append(abs(np.sin(cue.angle - angle)))
    assert np.quantile(offsets, 0.9) < 3
    assert np.median(turns) < 0.4


def test_the_command_draws_a_picture(cli, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("explain", "bicycle", scenes / "test/bicycle/0.jpg", "--json")
    assert outcome.err == "Drew explanation.png.\n"
    assert outcome.json()["parts"][0]["stumps"][0].keys() == {"cue", "value", "weight", "fired"}
    with Image.open("explanation.png") as picture:
        assert {FOR, AGAINST, BOX} <= {colour for _, colour in picture.getcolors(2**24)}


@pytest.mark.parametrize("size", [(3000, 12), (12, 3000), (9, 9)])
def test_images_of_any_shape_are_drawn(photos, size):
    photos.add(Image.fromarray(scene("bicycle")[0]).resize(size), key="odd")
    picture = photos.draw(photos.explain("bicycle", "odd"))
    assert picture.height < picture.width < 2 * picture.height


def test_what_cannot_be_explained_gets_a_message(photos, cli, scenes, tmp_path):
    photos.add(np.zeros((40, 40, 3), np.uint8), key="black")
    with pytest.raises(InputError, match="is blank"):
        photos.explain("bicycle", "black")
    (tmp_path / "taken.png").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        photos.explain("bicycle", scenes / "test/car/0.jpg", out=tmp_path / "taken.png")
    assert "name one by its key" in cli("explain", "bicycle", scenes / "test").err
    assert cli("explain", "bicycle").status == 2


def test_the_compiled_query_gives_the_scores_of_scan(photos, scenes, cli, sql):
    photos.add(np.zeros((40, 40, 3), np.uint8), key="black")
    photos.remove(scenes / "train/car/3.jpg")
    rows = sql(cli("explain", "bicycle", "--sql").out)
    assert len(rows) == 52
    assert rows == sql("SELECT * FROM gcsearch.scan('bicycle') ORDER BY score DESC, key")


def test_any_model_compiles_in_a_collection_of_any_name(db, url, sql):
    name = "it's 100% \\ {odd}\n--"
    photos = db.collection(name)
    photos.add([scene("bicycle", number)[0] for number in range(11)])
    model, rng = read_model(url), np.random.default_rng(0)
    weights = model.weights * rng.integers(1, 6, model.weights.shape, np.int8)
    model = replace(
        model,
        weights=weights,
        floors=(np.maximum(weights, 0).sum(1) * rng.uniform(-1, 1.2, len(weights))).astype(
            np.int32
        ),
        gains=rng.integers(1, 9, len(weights), np.int32),
        spread=5000.0,
    )
    ((collection,),) = sql("SELECT gcsearch.collection_id(%s)", name)
    with psycopg.connect(url) as connection:
        tx = Transaction(connection)
        models.replace(tx, collection, "any", model, booster="joint", examples=1, negatives=1)
    rows = sql(photos.sql("any"))
    assert len({score for _, score, _ in rows}) > 5
    assert set(rows) == set(sql("SELECT * FROM gcsearch.scan('any', %s)", name))
