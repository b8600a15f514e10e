import io
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Lock

import numpy as np
import psycopg
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import gcsearch
from gcsearch.parallel import HERE
from gcsearch.parallel.cluster import Cluster
from tests.support import scene


def heavy_steps(photos, scenes):
    yield photos.add(scenes / "train", label_from_folder=True)
    yield photos.add(scenes / "test")
    yield photos.add(scenes / "test")
    photos.train("bicycle")
    yield photos.search("bicycle", None)
    yield photos.scan("bicycle")
    yield photos.prepare_similar()
    yield photos.train_distances(), photos.similar(scenes / "test/car/0.jpg", limit=52)


def test_workers_do_the_heavy_steps_and_give_the_results_of_a_local_run(
    cluster, create_database, scenes
):
    with gcsearch.connect(create_database()) as db:
        local = list(heavy_steps(db.collection(), scenes))
    assert local[0].added == 32
    with gcsearch.connect(create_database(), scheduler=cluster.client) as db:
        counts = [cluster.tasks_done()]
        for result, expected in zip(heavy_steps(db.collection(), scenes), local, strict=True):
            assert result == expected
            counts.append(cluster.tasks_done())
            assert sum(counts[-1].values()) > sum(counts[-2].values())
        assert db.collection().check().damage == []
    assert all(counts[-1][worker] > counts[0][worker] for worker in counts[0])
    assert cluster.client.status == "running"


def test_the_command_line_takes_an_address_and_leaves_no_connection(cluster, cli, sql, scenes):
    before = sum(cluster.tasks_done().values())
    added = cli("add", scenes / "test", "--scheduler", cluster.address, "--json")
    assert added.json()["added"] == 20
    assert sum(cluster.tasks_done().values()) > before
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    wait_for(lambda: not sql(f"SELECT pid {others} AND backend_type = 'client backend'"))


def test_images_in_memory_travel_in_shares_of_bounded_size(cluster, url, sql, monkeypatch):
    pixels = [scene("car", number)[0] for number in range(6)]
    monkeypatch.setattr("gcsearch.parallel.cluster._SHARE_BYTES", 1.5 * pixels[0].nbytes)
    images = [*pixels[:3], *map(Image.fromarray, pixels[3:]), b"not an image"]
    with gcsearch.connect(url, scheduler=cluster.client) as db:
        report = db.collection().add(iter(images))
    assert (report.added, len(report.failures)) == (6, 1)
    assert sql("SELECT max(images) FROM gcsearch.segments") == [(2,)]


def test_odd_images_in_memory_fare_as_in_a_local_run(cluster, create_database, scenes):
    def outcome(scheduler):
        pixels = scene("car")[0]
        see_through = Image.fromarray(np.dstack([pixels, pixels[::-1, :, 0]])).quantize(50)
        cut_short = Image.open(io.BytesIO((scenes / "test/car/0.jpg").read_bytes()[:3000]))
        url = create_database()
        with gcsearch.connect(url, scheduler=scheduler) as db, psycopg.connect(url) as connection:
            report = db.collection().add([see_through, cut_short, Lock()])
            return report, connection.execute("SELECT key FROM gcsearch.images").fetchall()

    report, keys = outcome(None)
    assert (report.added, len(report.failures)) == (1, 2)
    assert outcome(cluster.client) == (report, keys)


@pytest.mark.parametrize("held", ["postings", "scored_segments"])
def test_killing_a_worker_in_mid_write_loses_and_doubles_nothing(cluster, trained_url, held):
    images = {f"new {number}": scene("bicycle", number)[0] for number in range(64)}
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
    with (
        gcsearch.connect(trained_url, scheduler=cluster.client) as db,
        ThreadPoolExecutor() as pool,
        psycopg.connect(trained_url) as blocker,
    ):
        photos, table = db.collection(), f"gcsearch.{held}"
        blocker.execute(f"LOCK {table} IN SHARE MODE")
        adding = pool.submit(photos.add, images)
        wait_for(lambda: blocker.execute(waiting, [table]).fetchone() == (2,))
        victim = next(iter(cluster.workers.values()))
        victim.kill()
        victim.wait()
        blocker.rollback()

        assert adding.result(120).added == 64
        assert photos.status().images == 52 + 64
        assert blocker.execute("SELECT sum(images) FROM gcsearch.segments").fetchone() == (116,)
        assert photos.check().damage == []
        stored = {hit.key: hit.score for hit in photos.search("bicycle", None)}
        assert stored == pytest.approx(photos.scan("bicycle"))
        assert stored.keys() >= images.keys()


def test_a_share_that_is_done_twice_is_stored_once(cluster, url, sql, scenes, monkeypatch):
    """As when a worker dies between its commit and its answer."""
    run = Cluster.run

    def twice(self, job, items, share):
        list(run(self, job, items, share))
        return run(self, job, items, share)

    monkeypatch.setattr(Cluster, "run", twice)
    with gcsearch.connect(url, scheduler=cluster.client) as db:
        report = db.collection().add(scenes / "test")
    assert report.added + report.unchanged == 20
    assert sql("SELECT sum(images) FROM gcsearch.segments") == [(20,)]


@settings(max_examples=10)
@given(st.lists(st.integers(), max_size=12), st.integers(1, 5))
def test_both_executors_keep_the_order(cluster, items, share):
    def doubled(numbers):
        return (2 * number for number in numbers)

    for executor in (HERE, Cluster(cluster.client)):
        assert list(executor.run(doubled, iter(items), share)) == [2 * item for item in items]


def test_a_job_that_kills_every_worker_is_given_up(cluster):
    def fatal(items):
        os._exit(1)

    def allow_failures(count, dask_scheduler):
        dask_scheduler.allowed_failures = count

    cluster.client.run_on_scheduler(allow_failures, 0)
    try:
        with pytest.raises(gcsearch.ServerError, match="lack memory"):
            list(Cluster(cluster.client).run(fatal, [1], 1))
    finally:
        cluster.client.run_on_scheduler(allow_failures, 3)


def test_a_jobs_own_error_is_not_blamed_on_the_cluster(cluster):
    def failing(items):
        raise PermissionError("the weights")

    with pytest.raises(PermissionError, match="the weights"):
        list(Cluster(cluster.client).run(failing, [1], 1))


def test_a_file_that_workers_cannot_see_is_refused(cluster, scenes, monkeypatch):
    monkeypatch.chdir(scenes)  # The workers started elsewhere.
    with pytest.raises(gcsearch.InputError, match="mount the folder at the same path"):
        Cluster(cluster.client).check_reach("test/car/0.jpg")


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("gcsearch.parallel.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with closing(Cluster(address)) as executor, pytest.raises(gcsearch.ServerError) as raised:
            list(executor.run(iter, [1], 1))
    assert address in str(raised.value)


def test_a_client_that_closes_in_mid_job_is_reported_and_then_replaced(cluster):
    def cut_off():
        yield 1
        executor._client().close()  # As Dask does when the scheduler stays away.
        yield 2

    with closing(Cluster(cluster.address)) as executor:
        with pytest.raises(gcsearch.ServerError, match="scheduler is running"):
            list(executor.run(iter, cut_off(), 1))
        assert list(executor.run(iter, [1, 2], 1)) == [1, 2]


def test_the_callers_closed_client_is_refused(cluster):
    client = Client(cluster.address, set_as_default=False)
    client.close()
    with pytest.raises(gcsearch.ServerError, match="client is closed"):
        list(Cluster(client).run(iter, [1], 1))


def test_a_search_does_not_dial_the_scheduler(trained_url):
    with gcsearch.connect(trained_url, scheduler="nonsense://") as db:
        assert len(db.collection().search("bicycle", 3)) == 3
        with pytest.raises(gcsearch.ServerError, match="nonsense://"):
            db.collection().scan("bicycle")


def test_workers_cannot_join_the_callers_transaction(cluster, url):
    with psycopg.connect(url) as connection, pytest.raises(gcsearch.InputError, match="as a URL"):
        gcsearch.connect(connection, scheduler=cluster.client)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_missing_extra_gives_the_install_command(url, monkeypatch):
    monkeypatch.delitem(sys.modules, "gcsearch.parallel.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(gcsearch.InputError, match=r"pip install '\.\[dask\]'"):
        gcsearch.connect(url, scheduler="tcp://127.0.0.1:1")
