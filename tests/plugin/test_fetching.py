"""Posting lists on their way to Python, in batches and on several connections."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcsearch
from gcsearch.db import segments
from gcsearch.parallel import share_out

WAITING = "SELECT pid FROM pg_locks WHERE NOT granted"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(segments, "_FETCHED_BYTES", 10_000)


@given(st.integers(0, 50), st.integers(1, 6))
def test_threads_that_share_items_take_each_once(count, threads):
    taken = []

    def take(items):
        for item in items:
            time.sleep(0)
            taken.append(item)

    share_out(take, range(count), threads)
    assert sorted(taken) == list(range(count))


def test_a_lone_segment_is_read_on_several_connections(stocked, sql, small_batches, monkeypatch):
    def noting(tx, *arguments):
        backends.add(tx.connection.info.backend_pid)
        fill(tx, *arguments)

    fill, backends = segments.fill, set()
    monkeypatch.setattr(segments, "fill", noting)
    in_sql = dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')"))
    assert stocked.scan("bicycle") == pytest.approx(in_sql, rel=1e-12)
    assert 1 < len(backends) <= 4


def test_a_list_that_any_connection_misses_fails_the_scan(stocked, sql, small_batches):
    sql("""DELETE FROM gcsearch.postings
        WHERE dim = (SELECT stump_dims[200] FROM gcsearch.models)""")
    for _ in range(5):
        with pytest.raises(gcsearch.ServerError, match="check --repair"):
            stocked.scan("bicycle")


def test_the_servers_error_in_mid_fetch_is_told_plainly(stocked, url, sql):
    sql("""CREATE OR REPLACE FUNCTION gcsearch.lists(
            segment bigint, dims smallint[], "values" smallint[])
        RETURNS TABLE (stump integer, hits varbit) LANGUAGE sql
        AS 'SELECT 1, NULL::varbit FROM pg_sleep(60)'""")
    with psycopg.connect(url, options="-c statement_timeout=1s") as connection:
        with pytest.raises(gcsearch.ServerError, match="statement timeout"):
            gcsearch.connect(connection).collection().scan("bicycle")
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_ctrl_c_ends_a_scan_that_waits_for_a_lock(stocked, url, sql):
    def interrupt():
        while not sql(WAITING):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
        deadline = time.monotonic() + 20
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
