"""A collection follows its table's rows."""

import hashlib
import uuid
from contextlib import suppress

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcsearch import InputError, NotFoundError, ServerError


def digests(sql):
    return dict(sql("SELECT key, digest FROM gcsearch.live_images"))


def digest(path):
    return hashlib.sha256(path.read_bytes()).digest()


def names(photos):
    return {key: {label.name for label in labels} for key, labels in photos.labels().items()}


def test_existing_rows_are_indexed_and_ranked(shop, photos, media):
    hits = photos.search("bicycle")
    assert hits[0].key == "b"
    assert {hit.path for hit in hits} == {
        str(media / name / "0.jpg") for name in ("bicycle", "car", "house")
    }
    assert photos.backlog().caught_up
    assert not photos.check().damage


@pytest.mark.parametrize(
    ("key_type", "key"),
    [
        ("bigint", -(2**63)),
        ("integer", 7),
        ("uuid", uuid.UUID(int=2**127)),
        ("varchar(9)", "Ünï ' %;"),
        ("char(4)", "ab"),
    ],
)
def test_kinds_of_keys_with_bytea(db, photos, sql, found, media, key_type, key):
    sql(f"CREATE TABLE t (id {key_type} PRIMARY KEY, image bytea)")
    photos.attach("t", key="id", image="image")
    sql("INSERT INTO t VALUES (%s, %s)", key, (media / "car/0.jpg").read_bytes())
    db.work(once=True)
    assert digests(sql) == {str(key): digest(media / "car/0.jpg")}
    sql("UPDATE t SET image = %s", (media / "car/1.jpg").read_bytes())
    assert found() == set()
    db.work(once=True)
    assert digests(sql) == {str(key): digest(media / "car/1.jpg")}


@pytest.mark.parametrize(
    ("statement", "at_once", "later"),
    [
        ("DELETE FROM products WHERE sku = 'b'", "ch", "ch"),
        ("UPDATE products SET photo = NULL WHERE sku = 'b'", "ch", "ch"),
        ("UPDATE products SET photo = '' WHERE sku = 'b'", "ch", "ch"),
        ("UPDATE products SET photo = 'car/1.jpg' WHERE sku = 'b'", "ch", "bch"),
        ("UPDATE products SET sku = 'B' WHERE sku = 'b'", "ch", "Bch"),
        ("UPDATE products SET price = 1, photo = photo, kind = 'x'", "bch", "bch"),
        ("TRUNCATE products", "", ""),
        ("TRUNCATE products; INSERT INTO products VALUES ('b', 'car/1.jpg')", "", "b"),
        (
            "INSERT INTO products VALUES ('b', 'car/1.jpg'), ('n', 'car/2.jpg') "
            "ON CONFLICT (sku) DO UPDATE SET photo = excluded.photo",
            "ch",
            "bchn",
        ),
        ("MERGE INTO products USING (SELECT) s ON sku = 'b' WHEN MATCHED THEN DELETE", "ch", "ch"),
    ],
)
def test_changes_leave_the_results_at_once(
    shop, db, photos, sql, found, media, statement, at_once, later
):
    sql(statement)
    assert found() == set(photos.scan("bicycle")) == set(at_once)
    for key in set("bch") - set(at_once):
        with pytest.raises(NotFoundError):
            photos.locate("bicycle", key)
    assert not photos.backlog().caught_up

    assert not db.work(once=True).failures
    rows = sql("SELECT sku, photo FROM products WHERE photo <> ''")
    assert digests(sql) == {sku: digest(media / photo) for sku, photo in rows}
    assert found() == set(later)
    assert photos.status().images == len(later)
    assert photos.backlog().caught_up


KEYS = st.sampled_from("bchn")
PHOTOS = st.sampled_from(["'car/0.jpg'", "'car/1.jpg'", "'../refused.jpg'", "NULL"])
STEPS = st.one_of(
    st.sampled_from(["work", "TRUNCATE products"]),
    st.builds("INSERT INTO products VALUES ('{}', {})".format, KEYS, PHOTOS),
    st.builds("UPDATE products SET photo = {} WHERE sku = '{}'".format, PHOTOS, KEYS),
    st.builds("UPDATE products SET sku = '{}' WHERE sku = '{}'".format, KEYS, KEYS),
    st.builds("DELETE FROM products WHERE sku = '{}'".format, KEYS),
)


@settings(max_examples=20)
@given(steps=st.lists(STEPS, min_size=4, max_size=12))
def test_results_never_name_what_the_table_does_not_hold(shop, db, sql, media, steps):
    for step in [
        "TRUNCATE products; INSERT INTO products VALUES ('b', 'car/0.jpg')",
        *steps,
        "work",
    ]:
        with suppress(psycopg.errors.UniqueViolation):
            db.work(once=True) if step == "work" else sql(step)
        rows = sql("SELECT sku, photo FROM products WHERE starts_with(photo, 'car/')")
        held = {sku: digest(media / photo) for sku, photo in rows}
        assert digests(sql) == held if step == "work" else digests(sql).items() <= held.items()


def test_other_updates_and_rollbacks_queue_nothing(shop, url, sql, found):
    sql("UPDATE products SET price = 5, photo = photo, sku = sku")
    with psycopg.connect(url) as app:
        app.execute("DELETE FROM products")
        assert app.execute("SELECT * FROM gcsearch.search('bicycle')").fetchall() == []
        assert found() == set("bch")
        app.rollback()
    assert sql("SELECT * FROM gcsearch.queue") == []


def test_a_search_says_that_rows_are_waiting(shop, db, url, sql, cli):
    def notices(clauses="ORDER BY score DESC LIMIT 1"):
        heard = []
        with psycopg.connect(url) as app:
            app.add_notice_handler(lambda notice: heard.append(notice.message_primary))
            app.execute(f"SELECT * FROM gcsearch.search('bicycle') {clauses}")
        return heard

    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    assert notices() == ["Some rows of products are not searched yet: see gcsearch.backlog()."]
    sql("ANALYZE gcsearch.scores")
    assert notices("WHERE score > 2") == notices()
    assert "not searched yet" in cli("search", "bicycle").err
    assert cli("status", "--json").json()["backlog"]["queued"] == 1
    db.work(once=True)
    assert notices() == []
    assert cli("search", "bicycle").err == ""


def test_labels_follow_their_column(shop, db, photos, sql):
    photos.label("b", "by hand")
    for kind, expected in [("bike", {"bike"}), ("cycle", {"cycle"}), (" ", set()), (None, set())]:
        sql("UPDATE products SET kind = %s WHERE sku = 'b'", kind)
        assert db.work(once=True).indexed == 0
        assert names(photos) == {"b": {"by hand"} | expected}


def test_an_array_column_gives_several_labels(db, photos, sql, media):
    sql("CREATE TABLE t (path text PRIMARY KEY, tags text[])")
    sql("INSERT INTO t VALUES ('car/0.jpg', '{red, car, NULL, car}'), ('car/1.jpg', NULL)")
    photos.attach("t", key="path", image="path", label="tags", folders=media)
    assert db.work(once=True).indexed == 2
    assert names(photos) == {"car/0.jpg": {"red", "car"}}


def test_labels_stay_with_a_row_whose_key_changes(shop, db, photos, sql):
    photos.label("b", "bicycle", box=(10, 20, 30, 40))
    photos.label("c", "car")
    before = photos.labels()
    for old, new in ["bt", "cb", "tc"]:
        sql("UPDATE products SET sku = %s WHERE sku = %s", new, old)
    db.work(once=True)
    assert photos.labels() == {"c": before["b"], "b": before["c"]}


def test_a_reused_key_keeps_labels_only_with_the_same_picture(shop, db, photos, sql):
    photos.label(["b", "c"], "thing")
    sql("TRUNCATE products")
    sql("INSERT INTO products VALUES ('b', 'bicycle/0.jpg'), ('c', 'house/1.jpg')")
    db.work(once=True)
    assert names(photos) == {"b": {"thing"}}


def test_names_stay_plain_text(db, sql, media):
    odd = "Ö \"q\" 'a' %s %I; 商品.$1"
    quoted = '"' + odd.replace('"', '""')
    table, key, image, label = (f'{quoted}{end}"' for end in "tkil")
    sql(f'CREATE SCHEMA {quoted}"')
    table = f'{quoted}".{table}'
    sql(f"CREATE TABLE {table} ({key} text UNIQUE, {image} text, {label} text)")
    photos = db.collection(odd)
    photos.attach(f"{odd}.{odd}t", key=odd + "k", image=odd + "i", label=odd + "l", folders=media)
    sql(f"INSERT INTO {table} VALUES ('a', 'car/0.jpg', $x${odd}$x$), (NULL, 'car/1.jpg', NULL)")
    sql(f"UPDATE {table} SET {key} = {label}")
    db.work(once=True)
    assert names(photos) == {odd: {odd}}
    assert photos.detach().keys == [odd]


def test_renames_and_moves_are_followed(shop, db, photos, sql, found):
    sql("CREATE SCHEMA shop; ALTER TABLE products SET SCHEMA shop")
    sql("ALTER TABLE shop.products RENAME TO items")
    sql("ALTER TABLE shop.items RENAME sku TO code; ALTER TABLE shop.items RENAME photo TO sku")
    sql("INSERT INTO shop.items VALUES ('n', 'car/1.jpg'); DELETE FROM shop.items WHERE code = 'b'")
    db.work(once=True)
    assert found() == set("chn")
    attached = photos.status().attachment
    assert (attached.table, attached.key, attached.image) == ("shop.items", "code", "sku")


def test_a_column_changes_its_type_without_losing_the_index(shop, db, photos, sql, found, media):
    photos.label("b", "bicycle")
    sql("SELECT gcsearch.drop_triggers(); ALTER TABLE products ALTER photo TYPE varchar(99)")
    sql("DELETE FROM products WHERE sku = 'c'")
    with pytest.raises(NotFoundError, match="attach it again"):
        photos.search("bicycle")
    photos.attach("products", key="sku", image="photo", folders=media)
    assert found() == set()
    assert db.work(once=True).indexed == 0
    assert found() == set("bh")
    assert names(photos) == {"b": {"bicycle"}}


def test_a_dropped_table_or_disabled_trigger_is_reported(shop, db, photos, sql):
    sql("ALTER TABLE products DISABLE TRIGGER USER")
    assert "disabled" in photos.backlog().problem
    sql("DROP TABLE products")
    assert "dropped" in photos.backlog().problem
    with pytest.raises(NotFoundError, match="dropped"):
        db.work(once=True)
    assert photos.detach().keys == ["b", "c", "h"]


def test_partitions_come_and_go(db, photos, sql, found, media, new_role):
    app, reader = new_role(), new_role()
    sql(f"GRANT CREATE ON SCHEMA public TO {app.name}")
    sql(f"GRANT USAGE ON SCHEMA gcsearch TO {reader.name}")
    sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA gcsearch TO {reader.name}")
    app(
        "CREATE TABLE t (id bigint, part text, photo text, UNIQUE (id, part)) "
        "PARTITION BY LIST (part)"
    )
    app("CREATE TABLE a PARTITION OF t FOR VALUES IN ('a')")
    app("INSERT INTO t VALUES (1, 'a', 'car/1.jpg'), (2, 'a', 'car/2.jpg')")
    photos.attach("t", key="id", image="photo", folders=media)
    app("CREATE TABLE b PARTITION OF t FOR VALUES IN ('b')")
    app("INSERT INTO b VALUES (3, 'b', 'car/3.jpg')")
    app("CREATE TABLE c (photo text, part text, id bigint)")
    app("INSERT INTO c VALUES ('car/4.jpg', 'c', 4)")
    app("ALTER TABLE t ATTACH PARTITION c FOR VALUES IN ('c')")
    db.work(once=True)
    photos.label(2, "car")
    app("UPDATE t SET part = 'c' WHERE id = 2")
    db.work(once=True)
    assert found() == set("1234")
    assert names(photos) == {"2": {"car"}}

    app("TRUNCATE a; DROP TABLE b")
    assert found() == set("24")
    assert not photos.backlog().caught_up
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="partitions"):
        found(reader)
    app("INSERT INTO a VALUES (4, 'a', 'car/0.jpg')")
    assert [failure.cause for failure in db.work(once=True).failures] == [
        "several rows have this key"
    ]
    assert found(reader) == {"2"}
    assert photos.status().images == 1


def test_add_remove_and_sync_leave_the_tables_images_alone(shop, db, photos, sql, found, media):
    example = str(media / "sailboat/0.jpg")
    photos.add(example, label="sailboat")
    assert "attached table" in photos.add(example, key="b").failures[0].cause
    for name in ("b", media / "car"):
        with pytest.raises(InputError, match="delete the row"):
            photos.remove(name)
    (media / "car/0.jpg").unlink()
    assert photos.sync(prune=True).missing.keys == []
    assert found() == {"b", "c", "h", example}
    sql("TRUNCATE products")
    assert found() == {example}
    db.work(once=True)
    photos.detach()
    assert found() == {example}


@pytest.mark.parametrize("undo", [["detach", "--yes"], ["drop", "collection", "default", "--yes"]])
def test_detaching_leaves_nothing_behind(shop, sql, cli, undo):
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    assert cli(*undo).status == 0
    sql("DELETE FROM products")
    assert sql("SELECT 1 FROM pg_trigger WHERE tgrelid = 'products'::regclass") == []
    assert sql("SELECT 1 FROM gcsearch.queue UNION ALL SELECT 1 FROM gcsearch.images") == []


def test_uninstalling_leaves_the_table_writable(shop, sql, cli):
    assert cli("db", "uninstall", "--yes").status == 0
    assert sql("DELETE FROM products WHERE sku = 'b' RETURNING sku") == [("b",)]


def test_what_cannot_be_attached_is_refused_with_its_cause(db, sql):
    sql("CREATE TABLE t (id int PRIMARY KEY, name text, day date UNIQUE, data bytea)")
    sql("CREATE VIEW v AS TABLE t")
    for change, message in [
        ({"table": "absent"}, "no table 'absent'"),
        ({"table": "v"}, "not an ordinary"),
        ({"key": "ID"}, "no column 'ID'; it has 'id', 'name'"),
        ({"label": "absent"}, "no column 'absent'"),
        ({"key": "name"}, "no unique index"),
        ({"key": "day"}, "the key is of type date"),
        ({"image": "day"}, "the image is of type date"),
        ({"image": "data", "folders": "."}, "name no folders"),
        ({"folders": "absent"}, "no folder"),
    ]:
        with pytest.raises((InputError, NotFoundError), match=message):
            db.collection("new").attach(**{"table": "t", "key": "id", "image": "name"} | change)
    assert db.collections() == ["default"]


def test_a_collection_follows_one_table_and_a_table_may_feed_several(shop, db, photos, sql, media):
    sql("CREATE TABLE t (id int PRIMARY KEY, photo text)")
    with pytest.raises(InputError, match="follows products"):
        photos.attach("t", key="id", image="photo")
    backs = db.collection("backs")
    backs.attach("products", key="sku", image="kind", folders=media)
    sql("UPDATE products SET kind = 'car/1.jpg' WHERE sku = 'c'")
    assert db.work("backs", once=True).indexed == 1
    assert not photos.backlog().caught_up
    assert backs.detach().keys == ["c"]
    assert photos.backlog().problem is None


def test_attach_gives_way_to_a_long_transaction(db, photos, url, sql):
    sql("CREATE TABLE t (id int PRIMARY KEY, photo bytea)")
    with psycopg.connect(url) as app:
        app.execute("INSERT INTO t VALUES (1)")
        with pytest.raises(ServerError, match="long transaction"):
            photos.attach("t", key="id", image="photo")
