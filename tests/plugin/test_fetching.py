"""Posting lists on their way to Python, in batches and on several connections."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Barrier, current_thread, main_thread

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

import gcsearch
from gcsearch.db import segments
from gcsearch.db.transaction import Transaction
from gcsearch.parallel import share_out
from tests.plugin.kit import numbered

WAITING = "SELECT pid FROM pg_locks WHERE NOT granted"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(segments, "_FETCHED_BYTES", 10_000)


def replace_lists(sql, source):
    sql(f"""CREATE OR REPLACE FUNCTION gcsearch.lists(
            segment bigint, dims smallint[], "values" smallint[])
        RETURNS TABLE (stump integer, hits varbit) LANGUAGE sql
        AS 'SELECT 1, NULL::varbit FROM {source}'""")


def meanwhile(monkeypatch, action):
    """Do something once, in the middle of the next scan's fetches."""
    blobs, calls = Transaction.blobs, count()

    def disturbed(*arguments, **params):
        if next(calls) == 3:
            action()
        return blobs(*arguments, **params)

    monkeypatch.setattr(Transaction, "blobs", disturbed)


@given(st.integers(0, 50), st.integers(1, 6))
def test_threads_that_share_items_take_each_once(count, threads):
    taken = []

    def take(items):
        for item in items:
            time.sleep(0)
            taken.append(item)

    share_out(take, range(count), threads)
    assert sorted(taken) == list(range(count))


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_stops_all_threads_that_share_items(in_caller):
    started, taken, returned = Barrier(2), [], []

    def take(items):
        started.wait(20)
        if (current_thread() is main_thread()) == in_caller:
            raise ZeroDivisionError
        for item in items:
            time.sleep(0.01)
            taken.append(item)
        returned.append(True)

    with pytest.raises(ZeroDivisionError):
        share_out(take, range(1000), 2)
    assert returned
    assert len(taken) < 1000


def test_a_lone_segment_is_read_on_several_connections(stocked, sql, small_batches, monkeypatch):
    def noting(tx, *arguments):
        backends.add(tx.connection.info.backend_pid)
        deadline = time.monotonic() + 20
        while len(backends) < 2 and time.monotonic() < deadline:  # Or one may be quick and do all.
            time.sleep(0.01)
        fill(tx, *arguments)

    fill, backends = segments.fill, set()
    monkeypatch.setattr(segments, "fill", noting)
    in_sql = dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')"))
    assert stocked.scan("bicycle") == pytest.approx(in_sql, rel=1e-12)
    assert 1 < len(backends) <= 4


def test_a_role_that_may_have_one_connection_scans_on_that(stocked, url, sql, small_batches):
    sql("CREATE ROLE limited LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data")
    with gcsearch.connect(make_conninfo(url, user="limited")) as db:
        assert db.collection().scan("bicycle") == stocked.scan("bicycle")


def test_a_scan_that_is_refused_every_connection_says_so(stocked, url, sql, monkeypatch):
    def locked_out(*arguments):
        sql("ALTER ROLE leaving NOLOGIN")
        sql("""SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity
            WHERE usename = 'leaving'""")
        return [range(1)] * 9

    sql("CREATE ROLE leaving LOGIN IN ROLE pg_read_all_data")
    monkeypatch.setattr(segments, "batches", locked_out)
    with (
        gcsearch.connect(make_conninfo(url, user="leaving")) as db,
        pytest.raises(gcsearch.ServerError, match="not permitted to log in"),
    ):
        db.collection().scan("bicycle")


def test_a_scan_outlasts_a_merge_but_not_a_drop(stocked, small_batches, monkeypatch):
    stocked.add(numbered([10, 11]))
    scores = stocked.scan("bicycle")
    meanwhile(monkeypatch, partial(stocked.compact, shrink=False))
    assert stocked.scan("bicycle") == scores
    assert stocked.status().segments == 1
    meanwhile(monkeypatch, stocked.drop)
    with pytest.raises(gcsearch.NotFoundError):
        stocked.scan("bicycle")


def test_a_list_that_any_connection_misses_fails_the_scan(stocked, sql, small_batches):
    sql("""DELETE FROM gcsearch.postings
        WHERE dim = (SELECT stump_dims[200] FROM gcsearch.models)""")
    for _ in range(5):
        with pytest.raises(gcsearch.ServerError, match="check --repair"):
            stocked.scan("bicycle")


def test_the_servers_error_in_mid_fetch_is_told_plainly(stocked, url, sql):
    replace_lists(sql, "pg_sleep(60)")
    with psycopg.connect(url, options="-c statement_timeout=1s") as connection:
        with pytest.raises(gcsearch.ServerError, match="statement timeout"):
            gcsearch.connect(connection).collection().scan("bicycle")
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_a_connection_that_is_lost_in_mid_fetch_is_told_plainly(stocked, sql):
    replace_lists(sql, "pg_terminate_backend(pg_backend_pid()), pg_sleep(60)")
    with pytest.raises(gcsearch.ServerError, match="PostgreSQL failed"):
        stocked.scan("bicycle")
    assert stocked.status().images == 10


def test_ctrl_c_ends_a_scan_that_waits_for_a_lock(stocked, url, sql):
    def interrupt():
        deadline = time.monotonic() + 40
        while not sql(WAITING):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
        while (waiting := sql(WAITING)) and time.monotonic() < deadline:
            time.sleep(0.01)
        holder.rollback()
        return waiting

    with psycopg.connect(url) as holder, psycopg.connect(url) as own, ThreadPoolExecutor() as aside:
        holder.execute("LOCK gcsearch.postings")
        photos, still_waiting = gcsearch.connect(own).collection(), aside.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            photos.scan("bicycle")
        assert still_waiting.result() == []
        assert len(photos.scan("bicycle")) == 10
