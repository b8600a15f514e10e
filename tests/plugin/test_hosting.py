"""Poolers, replicas, backups, and names that look like code."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy
from psycopg.sql import SQL, Identifier

import gcsearch
from gcsearch import orm
from tests.plugin.kit import (
    QUICKLY,
    assert_sound,
    contents,
    keys_of,
    numbered,
    on_both_servers,
    photo,
    ranking,
)
from tests.pooler import pgbouncer
from tests.replica import replica_of

NAMES = [
    'it\'s "quoted"',
    "  spaces\tand\nlines ",
    "100% %s %(name)s $1 :name {0}",
    "'); DROP TABLE products; --",
    "自転車 велосипед دراجة 🚲",
    "back\\slash_{a,NULL}",
    "NULL",
]


@on_both_servers
def test_everything_works_through_pgbouncer(server, create_database, coarse, tmp_path):
    url = create_database("template0")
    with pgbouncer(server, url) as pooled:
        gcsearch.migrate(pooled)
        with gcsearch.connect(pooled) as db, psycopg.connect(pooled) as connection:
            photos = db.collection()
            photos.add(numbered(range(0, 6, 2)), label="bicycle")
            with ThreadPoolExecutor(3) as threads:
                list(threads.map(lambda n: photos.add(photo(n), key=n), range(1, 20, 2)))
            photos.train("bicycle", **QUICKLY)
            assert photos.similar(photo(2), 1)[0].distance == pytest.approx(0, abs=1e-3)
            photos.export_model("bicycle", tmp_path / "model.json")
            photos.import_model(tmp_path / "model.json", "copy")
            joined = gcsearch.connect(connection).collection()
            for key in range(1, 15, 2):  # Past the five runs after which psycopg would prepare.
                joined.remove(key)
                assert str(key) not in keys_of(joined)
                connection.commit()
            done = photos.compact()
            assert done.bytes_after < done.bytes_before
            assert photos.check(repair=True).images == 6
            assert_sound(photos)
            with gcsearch.connect(url) as direct:
                assert ranking(photos, "copy") == ranking(direct.collection())
            photos.drop_model("copy")
            photos.drop()
        assert gcsearch.uninstall(pooled)


def test_a_streaming_replica_answers_as_its_primary_does(server, stocked, db, url, sql):
    def answers(target):
        calls = "search('bicycle')", "scan('bicycle')", "locate('bicycle', 'a')", "similar_to('a')"
        with gcsearch.connect(target) as its, psycopg.connect(target) as connection:
            photos = its.collection()
            return [
                *(connection.execute(f"SELECT * FROM gcsearch.{c}").fetchall() for c in calls),
                ranking(photos),
                photos.scan("bicycle"),
                photos.locate("bicycle", "a"),
                photos.similar(photo(4)),
            ]

    with replica_of(server, url) as caught_up:
        sql("CREATE TABLE products (sku text PRIMARY KEY, photo bytea)")
        sql("INSERT INTO products VALUES ('a', %s), ('b', %s)", photo(10), photo(11))
        stocked.attach("products", key="sku", image="photo")
        db.work(once=True)
        stocked.prepare_similar()
        sql("DELETE FROM products WHERE sku = 'b'")
        assert answers(caught_up()) == answers(url)

        sql("DELETE FROM gcsearch.scores; DELETE FROM gcsearch.scored_segments")
        assert answers(caught_up()) == answers(url)
        with gcsearch.connect(caught_up()) as standby:
            assert keys_of(standby.collection()) == [*"0123456789a"]
            with pytest.raises(gcsearch.ServerError, match="read-only"):
                standby.collection().remove("0")


@on_both_servers
@pytest.mark.parametrize("only_gcsearch", [False, True])
def test_a_restored_dump_gives_identical_results(
    server, stocked, url, create_database, tmp_path, only_gcsearch
):
    stocked.add(numbered([10, 11]) | {"0": photo(12)}, label=NAMES[3], box=(5, 5, 40, 30))
    stocked.remove("1")
    stocked.prepare_similar()
    restored, dump = create_database("template0"), tmp_path / "dump"
    selection = ["--schema=gcsearch"] * only_gcsearch
    subprocess.run([server.bin / "pg_dump", "-Fc", "-f", dump, *selection, url], check=True)
    if only_gcsearch:
        with psycopg.connect(restored) as connection:
            connection.execute("CREATE EXTENSION vector")
    subprocess.run([server.bin / "pg_restore", "--exit-on-error", "-d", restored, dump], check=True)

    assert contents(restored) == contents(url)
    with gcsearch.connect(restored) as db:
        copy = db.collection()
        assert ranking(copy) == ranking(stocked)
        assert copy.locate("bicycle", 10) == stocked.locate("bicycle", 10)
        for photos in (copy, stocked):
            photos.add(photo(13), key="later")
            photos.compact()
        assert ranking(copy) == ranking(stocked)
        assert copy.similar(key="later") == stocked.similar(key="later")
        assert_sound(copy)
    assert gcsearch.uninstall(restored)


@on_both_servers
def test_names_stay_plain_text(coarse, db, url, sql, cli):
    sql("CREATE TABLE products (sku text)")
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    for name in NAMES:
        photos = db.collection(name)
        photos.add({key: photo(at) for at, key in enumerate(NAMES)})
        photos.label(name, name)
        assert photos.train(name, **QUICKLY).name == name
        assert photos.status().labels == {name: 1}
        assert keys_of(photos, name) == sorted(NAMES)
        assert photos.locate(name, name)

        table = SQL("CREATE TABLE {} AS SELECT {} AS sku").format(Identifier(name), name)
        sql(table.as_string().encode())
        products = sqlalchemy.table(name, sqlalchemy.column("sku"))
        hits = orm.search(name, name)
        query = sqlalchemy.select(hits.c.key).join(products, products.c.sku == hits.c.key)
        if "%(" not in name:  # SQLAlchemy itself mistakes such a table name for a parameter.
            with engine.connect() as connection:
                assert connection.scalars(query).all() == [name]

        assert len(cli("--collection", name, "search", "--all", "--json", name).json()) == len(
            NAMES
        )
        assert photos.remove(name).keys == [name]
        photos.drop_model(name)
        assert photos.check().images == len(NAMES) - 1
    engine.dispose()
    assert db.collections() == sorted(NAMES)
    assert "\t" not in cli("status").out
    assert sql("SELECT count(*) FROM products") == [(0,)]
