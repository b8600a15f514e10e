"""Labelling and training from SQL."""

import psycopg
import pytest

from gcsearch import Label, Region


def test_labels_reach_stored_and_queued_images_alike(shop, db, photos, sql):
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    for key in "cn":
        sql("SELECT gcsearch.label('car', %s, ARRAY[[16, 8, 32, 64], [-8, 0, 16, 16]])", key)
        sql("SELECT gcsearch.label('car', %s)", key)
        sql("SELECT gcsearch.label('bicycle', %s, present => false)", key)
        sql(
            "SELECT gcsearch.label('x', %s, ARRAY[1, 2, 3, 4]), gcsearch.unlabel('x', %s)", key, key
        )
    assert list(photos.labels()) == ["c"]
    assert not db.work(once=True).failures
    for wrong, *cars in photos.labels(["c", "n"]).values():
        assert wrong == Label("bicycle", None, present=False)
        assert [car.region for car in cars] == [
            Region(pytest.approx(box)) for box in [(16, 8, 32, 64), (0, 0, 8, 16)]
        ]


def test_a_bad_label_is_refused(shop, sql):
    for arguments, message in [
        ("'car', 'absent'", "no image with the key"),
        ("'car', NULL", "no image with the key"),
        ("' ', 'c'", "cannot be empty"),
        ("'car', 'c', ARRAY[1, 2, 3]", "A box is"),
        ("'car', 'c', ARRAY[1, 2, 3, 0]", "A box is"),
        ("'car', 'c', ARRAY[1, 2, 3, NULL]", "A box is"),
        ("'car', 'c', '{1, 2, 3, NaN}'", "A box is"),
        ("'car', 'c', ARRAY[9000, 2, 3, 4]", "outside image"),
        ("'car', 'c', ARRAY[1, 2, 3, 4], false", "cannot have a box"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            sql(f"SELECT gcsearch.label({arguments})")


def test_a_queued_box_outside_its_image_is_reported(shop, db, sql, found):
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    sql("SELECT gcsearch.label('car', 'n', ARRAY[9000, 2, 3, 4])")
    assert "box lies outside" in db.work(once=True).failures[0].cause
    assert "n" in found()


def test_a_training_waits_for_its_examples_and_says_if_it_failed(shop, db, photos, sql, cli):
    sql("SELECT gcsearch.train('car')")
    assert photos.backlog().training == ["car"]
    assert cli("worker", "--once").status == 3
    assert "is labelled 'car'" in photos.backlog().failed_training["car"]
    assert "the training of car" in cli("status").out

    sql("""INSERT INTO products SELECT n, 'car/' || n || '.jpg', 'car' FROM generate_series(1, 2) n;
        SELECT gcsearch.train('car'), gcsearch.train('car')""")
    assert db.work(once=True).trained == ["car"]
    assert {model.name: model.examples for model in photos.models()}["car"] == 2
    assert sql("SELECT caught_up, failed_training FROM gcsearch.backlog()") == [(True, {})]


def test_a_training_that_kills_workers_fails(db, photos, sql):
    sql("SELECT gcsearch.train('car'); UPDATE gcsearch.trainings SET claims = 3")
    db.work(once=True)
    assert "crashed" in photos.backlog().failed_training["car"]
