"""A trained collection, through Python, SQL and the command line."""

import io

import numpy as np
import psycopg
import pytest
from PIL import Image

import gcsearch
from gcsearch import InputError, NotFoundError
from tests.distances.shapes import SHAPES, add_shapes, blank, shape

KEYS = "star/0", "disc/45", "cross/55"  # Trained, unlabelled, and added later.


@pytest.fixture
def url(weighted_url):
    return weighted_url


def keys(neighbours):
    return [neighbour.key for neighbour in neighbours]


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize(("key", "exact"), [*((key, False) for key in KEYS), (KEYS[0], True)])
def test_sql_and_python_give_the_same_ranking_and_label(photos, sql, key, exact):
    ours = photos.similar(key=key, limit=25, exact=exact)
    theirs = sql("SELECT * FROM gcsearch.similar_to(%s, 25, exact => %s)", key, exact)
    assert len(theirs) == 25
    assert theirs == [(one.key, pytest.approx(one.distance, abs=1e-12)) for one in ours]
    assert key not in keys(ours)

    vote = photos.classify(key=key, exact=exact)
    assert sql("SELECT * FROM gcsearch.classify(%s, exact => %s)", key, exact) == [
        (vote.label, pytest.approx(vote.confidence, abs=1e-9), keys(vote.neighbours))
    ]


def test_new_pictures_are_classified_and_the_shortlist_holds_their_neighbours(photos):
    right = found = 0
    for name in SHAPES:
        for variant in range(100, 104):
            image = shape(name, variant)
            right += photos.classify(image).label == name
            exact = keys(photos.similar(image, 10, exact=True))
            found += len(set(exact) & set(keys(photos.similar(image, 10))))
    assert right >= 22
    assert found >= 0.9 * 240


def test_images_without_learned_weights_get_their_share_of_the_results(photos):
    variants = [
        int(key.split("/")[1])
        for name in SHAPES
        for variant in range(100, 105)
        for key in keys(photos.similar(shape(name, variant), 20))
    ]
    for share in np.histogram(variants, [40, 50, 60])[0] / len(variants):
        assert 1 / 15 < share < 1 / 3  # Each of the two groups is a sixth of the collection.


@pytest.mark.parametrize("key", KEYS)
def test_a_copy_is_at_zero_however_it_is_given(photos, tmp_path, key):
    pixels = shape(*key.split("/"))
    path = save(tmp_path / "query.png", pixels)
    for image in (pixels, path, path.read_bytes(), Image.open(io.BytesIO(path.read_bytes()))):
        [nearest] = photos.similar(image, 1)
        assert (nearest.key, nearest.distance) == (key, 0)


def test_a_box_looks_at_its_part_alone(photos):
    wide = np.hstack([shape("disc", 1), shape("star", 2)])
    photos.add(wide, key="both")
    assert keys(photos.similar(wide, 1, box=(96, 0, 96, 96))) == ["star/2"]
    assert keys(photos.similar(key="both", limit=1, box=(-20, -20, 116, 500))) == ["disc/1"]
    assert len(photos.similar(wide, 3, box=(191.9, 95.9, 1e-3, 1e300))) == 3
    with pytest.raises(InputError, match="outside the 192 x 96 image"):
        photos.similar(wide, box=(192, 0, 10, 10))


def test_k_results_whenever_k_exist(db, photos, sql):
    add_shapes(db.collection("other"), range(2))
    assert len(db.collection("other").similar(shape("star"), 50)) == 12
    assert len(photos.similar(key="star/0", limit=10**15)) == 359
    assert len(photos.similar(key="star/0", limit=None)) == 359
    assert photos.similar(key="star/0", limit=0) == photos.similar(key="star/0", among=[]) == []

    among = ["needle/3", "disc/41", "disc/59", "star/0", "gone"]
    ours = keys(photos.similar(key="star/0", among=among))
    assert sorted(ours) == ["disc/41", "disc/59", "needle/3"]
    theirs = sql("SELECT key FROM gcsearch.similar_to('star/0', 9, among => %s)", among)
    assert [key for (key,) in theirs] == ours


def test_an_index_that_gives_up_is_replaced_by_a_scan(url):
    shortlist = """
        SELECT cardinality(gcsearch.shortlist(collection_id, NULL, NULL, false, embedding, 50))
        FROM gcsearch.patches WHERE image_id = gcsearch.image_id('star/0', 'default')"""
    scans = "SELECT pg_stat_get_xact_numscans('gcsearch.patches_by_embedding'::regclass)"
    with psycopg.connect(url) as connection:
        # At this size the planner would rightly rather sort.
        connection.execute(
            "SET enable_sort = off; SET hnsw.max_scan_tuples = 1; SET hnsw.ef_search = 1"
        )
        assert connection.execute(shortlist).fetchone() == (300,)
        assert connection.execute(scans).fetchone() >= (1,)
        assert connection.execute("SHOW hnsw.iterative_scan").fetchone() == ("off",)


def test_removed_and_replaced_images_leave_the_results(photos):
    photos.remove("star/1")
    photos.add(shape("disc", 200), key="star/2")
    assert "star/1" not in keys(photos.similar(shape("star", 1), None))
    assert photos.similar(shape("star", 2), 1)[0].distance > 0
    [nearest] = photos.similar(shape("disc", 200), 1)
    assert (nearest.key, nearest.distance) == ("star/2", 0)


def test_blank_images_find_each_other_and_nothing_else(photos):
    photos.add({"white": blank(), "grey": blank(240)})
    assert keys(photos.similar(blank(), 2)) == ["white", "grey"]
    assert min(n.distance for n in photos.similar(shape("disc"), among=["white", "grey"])) > 1
    assert photos.classify(blank()).confidence < 0.01


def test_an_interrupted_training_leaves_the_old_weights(photos, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    def weights_then_interrupt(*arguments):
        write_weights(*arguments)
        interrupt()

    from gcsearch.workflows.weighing import write_weights

    photos.remove([f"{name}/{n}" for name in SHAPES for n in range(8, 60)])
    before = photos.similar(key="star/0"), photos.classify(key="star/0")
    with pytest.raises(KeyboardInterrupt):
        photos.train_distances(progress=interrupt)
    with monkeypatch.context() as patch:
        patch.setattr("gcsearch.workflows.weighing.write_weights", weights_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            photos.train_distances()
    assert (photos.similar(key="star/0"), photos.classify(key="star/0")) == before
    photos.train_distances()
    assert photos.similar(key="star/0") != before[0]


def test_weights_learned_in_separate_groups_are_comparable(photos, monkeypatch):
    monkeypatch.setattr("gcsearch.distances.training.GROUP_IMAGES", 160)
    assert photos.train_distances().images == 240
    right = [photos.classify(shape(n, v)).label == n for n in SHAPES for v in range(100, 104)]
    assert sum(right) >= 22


def test_a_read_only_connection_can_ask(url):
    with psycopg.connect(url, options="-c default_transaction_read_only=on") as connection:
        assert gcsearch.connect(connection).collection().classify(shape("star", 99)).label == "star"


def test_a_comparison_adds_up_to_the_distance(photos, tmp_path):
    [listed] = photos.similar(key="star/1", among=["star/0"])
    comparison = photos.compare("star/0", key="star/1", out=tmp_path / "why.png")
    assert comparison.distance == pytest.approx(listed.distance)
    assert comparison.matches[0].weight > comparison.matches[-1].weight == 0
    assert np.asarray(Image.open(tmp_path / "why.png")).std() > 10

    itself = photos.compare("star/0", shape("star", 0))
    assert all(match.source == match.target for match in itself.matches)


def test_bad_queries_name_their_cause(photos, sql, tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture")
    with pytest.raises(InputError, match=r"notes\.jpg"):
        photos.similar(tmp_path / "notes.jpg")
    with pytest.raises(InputError, match="either an image or the key"):
        photos.similar()
    with pytest.raises(InputError, match="at least 0"):
        photos.similar(key="star/0", limit=-1)
    with pytest.raises(NotFoundError, match="no image with the key 'moon'"):
        photos.classify(key="moon")
    with pytest.raises(psycopg.errors.NoDataFound, match="no image with the key 'moon'"):
        sql("SELECT * FROM gcsearch.similar_to('moon', 3)")


def test_the_commands(cli, tmp_path):
    star = save(tmp_path / "new" / "a.png", shape("star", 3))
    save(tmp_path / "new" / "b.png", shape("disc", 100))
    (tmp_path / "new" / "c.png").write_text("not a picture")

    hits = cli("similar", star, "--limit", 3, "--json").json()
    assert hits[0] == {"key": "star/3", "path": None, "distance": 0, "labels": ["star"]}
    assert cli("similar", "star/3", "--limit", 2, "--json").json() == hits[1:]
    assert cli("similar", star, "--box", "0,0,96,96", "--exact").out.split()[:2] == [
        "0.000",
        "star",
    ]
    assert "no image with the key or path" in cli("similar", tmp_path / "typo.png").err

    outcome = cli("classify", tmp_path / "new", "--json")
    assert [(one["path"][-5:], one["label"]) for one in outcome.json()] == [
        ("a.png", "star"),
        ("b.png", "disc"),
    ]
    assert outcome.status == 3
    assert "c.png" in outcome.err
    assert cli("classify", "disc/45").out.split()[::2] == ["disc", "disc/45"]

    drawn = cli("explain", "--between", "star/3", star, "--out", tmp_path / "why.jpg", "--json")
    assert drawn.json()["distance"] == 0
    assert (tmp_path / "why.jpg").exists()
    assert cli("explain").status == cli("evaluate", "--folds", 3).status == 2
