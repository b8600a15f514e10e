"""Between the application's commit and the worker's, every feature knows what has changed."""

import psycopg
import pytest

from gcsearch import Box, Label, NotFoundError, Region
from tests.plugin.kit import QUICKLY


def test_a_deleted_row_is_in_no_result(shop, photos, sql, media):
    photos.label(["b", "c"], "thing")
    sql("DELETE FROM products WHERE sku = 'c'")
    assert sorted(row[0] for row in sql(photos.sql("bicycle"))) == ["b", "h"]
    assert list(photos.images("bc")) == ["b"]
    assert [tally.present for tally in photos.tallies()] == [1]
    assert photos.status().labels == {"thing": 1}
    with pytest.raises(NotFoundError, match="waits for `gcsearch worker`"):
        photos.explain("bicycle", "c")
    with pytest.raises(NotFoundError):
        photos.key_of(media / "car/0.jpg")


def test_deleted_rows_neither_teach_nor_test(shop, db, photos, sql):
    sql("UPDATE products SET kind = 'other'")
    sql("""INSERT INTO products SELECT n, 'bicycle/' || n || '.jpg', 'bike'
        FROM generate_series(1, 3) n""")
    db.work(once=True)
    sql("DELETE FROM products WHERE sku IN ('3', 'b')")
    model = photos.train("bike", **QUICKLY)
    assert (model.examples, model.negatives) == (2, 2)
    assert photos.evaluate("bike", **QUICKLY).folds == 2


def test_python_labels_reach_queued_rows(shop, db, photos, sql):
    region = Region(Box(16, 8, 32, 64), (((16, 8), (48, 8), (48, 72)),))
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    sql("DELETE FROM products WHERE sku = 'c'; INSERT INTO products VALUES ('c', 'car/2.jpg')")
    sql("SELECT gcsearch.label('mistake', 'c')")
    assert photos.label(["n", "c", "h"], "thing", regions=[region]) == 3
    photos.label("n", "bicycle", present=False)
    photos.unlabel("c", "mistake")
    with pytest.raises(NotFoundError):
        photos.label(["n", "absent"], "all or nothing")
    assert not db.work(once=True).failures

    labels = photos.labels()
    assert labels["n"].pop(0) == Label("bicycle", None, present=False)
    for key in "nch":
        (label,) = labels[key]
        assert label.region.box == pytest.approx(region.box)
        assert label.region.outline == (tuple(map(pytest.approx, region.outline[0])),)


def test_a_search_says_that_its_table_is_not_followed(shop, photos, url, sql):
    photos.prepare_similar()
    sql("ALTER TABLE products DISABLE TRIGGER USER")
    for call in ("search('bicycle')", "similar_to('b')"):
        heard = []
        with psycopg.connect(url) as app:
            app.add_notice_handler(lambda notice, to=heard: to.append(notice.message_primary))
            app.execute(f"SELECT * FROM gcsearch.{call}")
        assert heard == ["Triggers on products are disabled or missing: attach it again."]
    sql("DROP TABLE products")
    with pytest.raises(NotFoundError, match="dropped"):
        photos.scan("bicycle")
    with pytest.raises(psycopg.errors.NoDataFound, match="dropped"):
        sql("SELECT * FROM gcsearch.similar_to('b')")
