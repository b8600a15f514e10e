"""Workers that meet bad images, each other, and a busy application."""

import hashlib
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import gcsearch
from gcsearch.workflows import leases, loading
from tests.pooler import pgbouncer


@pytest.fixture
def load(media):
    return lambda name: (media / name).read_bytes()


@pytest.fixture
def remote(photos, sql):
    """An empty attached table whose images come from a loader."""
    sql("CREATE TABLE products (sku text PRIMARY KEY, photo text, kind text)")
    photos.attach("products", key="sku", image="photo", label="kind")


def make_due(sql):
    """Lets the time of leases and retries pass."""
    sql("UPDATE gcsearch.queue SET due_at = now()")


def causes(photos):
    return {failure.key: failure.cause for failure in photos.status().failures}


def assert_in_step(sql, load):
    rows = sql("SELECT sku, photo FROM products WHERE photo IS NOT NULL")
    expected = {sku: hashlib.sha256(load(photo)).digest() for sku, photo in rows}
    assert dict(sql("SELECT key, digest FROM gcsearch.images")) == expected
    assert sorted(sql("SELECT key FROM gcsearch.search('bicycle')")) == sorted(zip(expected))


@contextmanager
def held_in_loader(db, load):
    """A worker that has read its rows, and stores them only after the block."""
    entered, go_on, stop = threading.Event(), threading.Event(), threading.Event()

    def slow(name):
        entered.set()
        go_on.wait()
        return load(name)

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(db.work, loader=slow, stop=stop)
        try:
            assert entered.wait(60)
            yield
        finally:
            stop.set()
            go_on.set()
        worker.result()


@pytest.mark.parametrize("overtaken", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM products",
        "TRUNCATE products",
        "UPDATE products SET photo = 'car/1.jpg'",
        "UPDATE products SET sku = 'other'",
    ],
)
def test_a_slow_worker_brings_nothing_back(remote, db, sql, found, load, statement, overtaken):
    sql("INSERT INTO products VALUES ('a', 'car/0.jpg'); SET lock_timeout = 1")
    with held_in_loader(db, load):
        sql(statement)
        if overtaken:
            db.work(loader=load, once=True)
    if not overtaken:
        assert found() == set()
        db.work(loader=load, once=True)
    assert_in_step(sql, load)


def test_detaching_under_a_worker_leaves_no_image(remote, db, photos, sql, load):
    sql("INSERT INTO products VALUES ('a', 'car/0.jpg')")
    with held_in_loader(db, load):
        photos.detach()
    assert photos.status().images == 0


def test_a_lease_lasts_while_its_worker_lives(remote, db, sql, load, monkeypatch):
    monkeypatch.setattr(leases, "LENGTH", timedelta(seconds=0.3))
    sql("INSERT INTO products VALUES ('a', 'car/0.jpg')")
    with held_in_loader(db, load):
        ((first_end,),) = sql("SELECT due_at FROM gcsearch.queue")
        while sql("SELECT 1 FROM gcsearch.queue WHERE due_at = %s", first_end):
            time.sleep(0.02)
        assert sql("SELECT claims, due_at > %s FROM gcsearch.queue", first_end) == [(1, True)]


def test_writes_wait_for_no_row_of_ours_and_need_no_grant(shop, db, url, sql, found, new_role):
    app = new_role()
    sql(f"GRANT ALL ON products TO {app.name}")
    app("SET lock_timeout = 1; SET search_path = public, pg_catalog")
    app("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 FROM products")
    sql("UPDATE products SET kind = 'car' WHERE sku = 'c'")
    with psycopg.connect(url) as holder:
        for table in ("collections", "attachments", "images", "queue", "labels"):
            holder.execute(f"SELECT 1 FROM gcsearch.{table} FOR UPDATE")
        app("DELETE FROM products WHERE sku = 'b'; UPDATE products SET sku = 'H' WHERE sku = 'h'")
        app("INSERT INTO products VALUES ('n', 'car/1.jpg'); COMMIT")
    db.work(once=True)
    assert found() == set("cHn")


def test_a_transaction_older_than_the_attachment_is_not_missed(db, photos, url, sql, found, media):
    sql("CREATE TABLE t (id int PRIMARY KEY, photo text); INSERT INTO t VALUES (1, 'car/1.jpg')")
    with psycopg.connect(url, autocommit=True) as app:
        app.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        photos.attach("t", key="id", image="photo", folders=media)
        db.work(once=True)
        app.execute("DELETE FROM t; INSERT INTO t VALUES (2, 'car/2.jpg'); COMMIT")
    assert found() == set()
    db.work(once=True)
    assert found() == {"2"}


def test_bad_rows_block_neither_writes_nor_the_queue(shop, db, photos, sql, found, media):
    (media / "text.jpg").write_text("not an image")
    long = random.Random(0).randbytes(5000).hex()
    sql("ALTER TABLE products DROP CONSTRAINT products_pkey")
    for row in [
        (long, "car/1.jpg", None),
        (" ", "car/1.jpg", None),
        ("text", "text.jpg", None),
        ("folder", "car", None),
        ("long path", long, None),
        ("long label", "car/1.jpg", long),
        ("good", "car/2.jpg", None),
    ]:
        sql("INSERT INTO products VALUES (%s, %s, %s)", *row)
    sql("UPDATE products SET photo = 'text.jpg' WHERE sku = 'b'")
    db.work(once=True)
    assert found() == {"c", "h", "good", "long label"}
    assert set(causes(photos)) == {
        long[:600],
        " ",
        "text",
        "folder",
        "long path",
        "long label",
        "b",
    }
    assert "longer than 2,400 bytes" in causes(photos)[long[:600]]
    sql("DELETE FROM products")
    db.work(once=True)
    assert causes(photos) == {}


def test_paths_are_read_only_below_the_folders(db, photos, sql, found, media):
    inside, second = media / "car", media / "sailboat"
    (media / "car2").symlink_to(media / "house")
    (inside / "out.jpg").symlink_to(media / "house/0.jpg")
    (inside / "out").symlink_to(media / "house")
    (inside / "in.jpg").symlink_to("1.jpg")
    (second / "0.jpg").rename(second / "only.jpg")
    os.mkfifo(inside / "pipe.jpg")
    allowed = ["0.jpg", f"{inside}/2.jpg", "../car/3.jpg", "in.jpg", "only.jpg"]
    refused = ["../house/0.jpg", "../house/absent.jpg", f"{media}/car2/0.jpg", "out/../house/0.jpg"]
    sql("CREATE TABLE t (path text PRIMARY KEY)")
    others = ["out.jpg", "out/0.jpg", "pipe.jpg"]
    sql("INSERT INTO t SELECT unnest(%s::text[])", allowed + refused + others)
    photos.attach("t", key="path", image="path", folders=[inside, second])
    db.work(once=True)
    assert found() == set(allowed)
    assert all("outside the attached folders" in causes(photos)[path] for path in refused[:3])


def test_a_link_that_appears_after_the_check_is_not_followed(media, monkeypatch):
    (media / "car/out").symlink_to(media / "house")
    monkeypatch.setattr(os.path, "realpath", os.fspath)
    assert isinstance(loading.from_folders([str(media / "car")], "0.jpg"), loading.Loaded)
    assert isinstance(loading.from_folders([str(media / "car")], "out/0.jpg"), loading.Setback)


def test_a_file_may_arrive_late_or_be_overwritten(shop, db, photos, sql, found, media, load):
    sql("INSERT INTO products VALUES ('n', 'late.jpg')")
    assert "tried again" in db.work(once=True).failures[0].cause
    (media / "car/1.jpg").rename(media / "late.jpg")
    (media / "car/2.jpg").rename(media / "car/0.jpg")
    sql("SELECT gcsearch.reread('c')")
    make_due(sql)
    db.work(once=True)
    assert_in_step(sql, load)
    assert causes(photos) == {}


def test_files_out_of_reach_cost_no_stored_image(shop, db, photos, sql, found, media):
    (media / "car").rename(media / "away")
    photos.attach("products", key="sku", image="photo", folders=media)
    db.work(once=True)
    sql("UPDATE gcsearch.queue SET retries = 99, due_at = now()")
    db.work(once=True)
    assert causes(photos) == {"c": "no such file or directory"}
    assert found() == set("bch")


def test_a_loaders_failures(remote, db, photos, sql, found, load, monkeypatch):
    monkeypatch.setattr(loading, "TIMEOUT_SECONDS", 0.5)
    mended = threading.Event()

    def loader(name):
        if name == "refused":
            raise gcsearch.InputError("not in our bucket")
        if name == "car/1.jpg" and not mended.is_set():
            raise ConnectionError("https://me:secret@store/1.jpg?signature=secret is down")
        if name == "car/2.jpg":
            mended.wait()
        return name if name == "text" else load(name)

    values = ["car/0.jpg", "car/1.jpg", "car/2.jpg", "refused", "text"]
    sql("INSERT INTO products SELECT v, v FROM unnest(%s::text[]) v", values)
    with pytest.raises(gcsearch.InputError, match="--loader"):
        db.work(once=True)
    db.work(loader=loader, once=True)
    assert causes(photos) == {
        "car/1.jpg": "ConnectionError: https://store/1.jpg is down; will be tried again",
        "car/2.jpg": "no answer within 0.5 seconds; will be tried again",
        "refused": "not in our bucket",
        "text": "the loader returned str, not bytes",
    }
    backlog = photos.backlog()
    assert (backlog.queued, backlog.retrying, backlog.failed) == (0, 2, 2)
    mended.set()
    make_due(sql)
    db.work(loader=loader, once=True)
    assert found() == set(values[:3])


def test_a_killed_worker_loses_nothing(remote, url, photos, sql, cli, media, load, monkeypatch):
    (media / "shop_loader.py").write_text(
        "import os, pathlib\n"
        "def read(name):\n"
        "    return pathlib.Path(name).read_bytes()\n"
        "def die(name):\n"
        "    return os.kill(os.getpid(), 9) if name == 'house/4.jpg' else read(name)\n"
    )
    names = [f"{kind}/{number}.jpg" for kind in ("car", "house") for number in range(5)]
    sql("INSERT INTO products SELECT v, v FROM unnest(%s::text[]) v", names)
    monkeypatch.chdir(media)
    monkeypatch.setattr(sys, "path", [*sys.path])
    command = [sys.executable, "-c", "from gcsearch.cli import main; main()", "worker", "--db", url]
    died = subprocess.run([*command, "--loader", "shop_loader:die"], timeout=120)
    assert died.returncode == -signal.SIGKILL
    assert photos.backlog().queued == 10

    make_due(sql)
    assert "Cannot import" in cli("worker", "--loader", "shop_loader:absent").err
    assert cli("worker", "--once", "--json", "--loader", "shop_loader:read").json()["indexed"] == 10
    assert_in_step(sql, load)
    assert not photos.check().damage


def test_an_image_that_kills_workers_is_singled_out(remote, db, photos, sql, found, load):
    sql("INSERT INTO products SELECT n, 'car/' || n || '.jpg' FROM generate_series(0, 2) n")
    sql("UPDATE gcsearch.queue SET claims = CASE key WHEN '1' THEN 5 ELSE 3 END")
    db.work(loader=load, once=True)
    assert found() == {"0", "2"}
    assert photos.status().segments == 2
    assert "crashed" in causes(photos)["1"]


def test_workers_and_writers_at_once_through_a_pooler(postgres, remote, url, photos, sql, load):
    statements = [
        "INSERT INTO products VALUES (%(key)s, %(photo)s) "
        "ON CONFLICT (sku) DO UPDATE SET photo = excluded.photo",
        "UPDATE products SET photo = %(photo)s, kind = %(photo)s WHERE sku = %(key)s",
        "DELETE FROM products WHERE sku = %(key)s",
    ]

    def write(seed):
        rng = random.Random(seed)
        with psycopg.connect(pooled, autocommit=True, prepare_threshold=None) as app:
            for _ in range(60):
                row = {"key": str(rng.randrange(8)), "photo": f"car/{rng.randrange(5)}.jpg"}
                app.execute(rng.choices(statements, [4, 1, 1])[0], row)
                time.sleep(0.01)
        writing.discard(seed)

    def work():
        with gcsearch.connect(pooled) as db:
            while writing:
                assert not db.work(loader=load, once=True).failures
                time.sleep(0.01)
            db.work(loader=load, once=True)

    writing = {0, 1}
    with pgbouncer(postgres, url) as pooled, ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(write, seed) for seed in (0, 1)]
        workers = [pool.submit(work) for _ in range(3)]
        try:
            for writer in writers:
                writer.result()
        finally:
            writing.clear()
        for worker in workers:
            worker.result()
    assert_in_step(sql, load)
    assert photos.backlog().caught_up
    assert not photos.check().damage


def test_a_restored_dump_goes_on_following(postgres, shop, url, sql, found, new_database):
    sql("ALTER TABLE products DROP price; DELETE FROM products WHERE sku = 'h'")
    ranking = "SELECT * FROM gcsearch.search('bicycle') ORDER BY key"
    copy = new_database("template0")
    dump = subprocess.run([postgres.bin / "pg_dump", url], capture_output=True, check=True).stdout
    restore = [postgres.bin / "psql", "-qX1", "-v", "ON_ERROR_STOP=1", make_conninfo(copy)]
    subprocess.run(restore, input=dump, capture_output=True, check=True)
    with psycopg.connect(copy, autocommit=True) as app, gcsearch.connect(copy) as db:
        assert app.execute(ranking).fetchall() == sql(ranking)
        app.execute("UPDATE products SET sku = 'B' WHERE sku = 'b'")
        db.work(once=True)
        assert found(lambda query: app.execute(query).fetchall()) == {"B", "c"}


def test_a_dump_of_gcsearch_alone_keeps_its_images_for_a_new_attach(
    shop, photos, postgres, url, media, sql, found
):
    photos.label("b", "kept")
    command = [postgres.bin / "pg_dump", "--schema=gcsearch", url]
    dump = subprocess.run(command, capture_output=True, check=True).stdout
    sql("DROP SCHEMA gcsearch CASCADE")
    restore = [postgres.bin / "psql", "-qX1", "-v", "ON_ERROR_STOP=1", url]
    subprocess.run(restore, input=dump, capture_output=True, check=True)
    with gcsearch.connect(url) as db:
        db.collection().attach("products", key="sku", image="photo", folders=media)
        db.work(once=True)
        assert list(db.collection().labels("b")) == ["b"]
    assert found() == set("bch")
