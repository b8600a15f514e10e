"""The ways in which an application hands gcsearch its database."""

import logging
import multiprocessing
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool
from sqlalchemy.orm import Session, scoped_session, sessionmaker

import gcsearch
from gcsearch import InputError, NotFoundError, ServerError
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
from tests.pooler import PASSWORD, pgbouncer

JOINED = ["psycopg", "sqlalchemy", "session", "scoped session"]
SETTINGS = "SELECT string_agg(name || setting, ',') FROM pg_settings WHERE name !~ '[.]'"
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


@pytest.fixture
def engine(url):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    yield engine
    engine.dispose()


@pytest.fixture
def target(request, url, engine):
    """What an application would pass to connect."""
    with ExitStack() as stack:
        scoped = scoped_session(sessionmaker(engine))
        stack.callback(scoped.remove)
        opened = {
            "psycopg": lambda: psycopg.connect(
                url, row_factory=dict_row, cursor_factory=psycopg.ClientCursor
            ),
            "autocommit": lambda: psycopg.connect(url, autocommit=True),
            "pool": lambda: ConnectionPool(url, min_size=1, max_size=2, open=True),
            "sqlalchemy": engine.connect,
            "session": lambda: Session(engine),
        }.get(request.param)
        others = {"url": url, "engine": engine, "scoped session": scoped}
        yield stack.enter_context(opened()) if opened else others[request.param]


def run(target, statement):
    """The first value, if any, of a statement of the application's own."""
    if isinstance(target, psycopg.Connection):
        cursor = psycopg.Cursor(target, row_factory=psycopg.rows.scalar_row).execute(statement)
        return cursor.fetchone() if cursor.description else None
    result = target.execute(sqlalchemy.text(statement))
    return result.scalar() if result.returns_rows else None


@pytest.mark.parametrize("target", ["url", "engine", "pool", "autocommit"], indirect=True)
def test_without_a_transaction_to_join_gcsearch_commits(stocked, target, sql):
    with gcsearch.connect(target) as db:
        db.collection().add(photo(10), key=10)
        assert "10" in keys_of(stocked)
        assert db.collection().compact().segments_after == 1
    assert sql(f"SELECT state {OTHERS} AND state <> 'idle' AND backend_type ~ 'client'") == []
    gcsearch.connect(target).close()


@pytest.mark.parametrize("target", JOINED, indirect=True)
def test_work_is_the_callers_to_commit(stocked, target):
    settings = run(target, SETTINGS)
    target.rollback()
    with gcsearch.connect(target) as db:
        for key in ("a", "b"):
            db.collection().add(photo(10), key=key)
            assert key in keys_of(db.collection())
            assert key not in keys_of(stocked)
            assert run(target, SETTINGS) == settings
            target.commit()
            assert key in keys_of(stocked)
    assert run(target, "SELECT 1") == 1


@on_both_servers
@pytest.mark.parametrize("target", ["psycopg", "session"], indirect=True)
def test_a_rollback_leaves_no_trace(coarse, photos, url, target, sql):
    photos.add(numbered(range(0, 6, 2)), label="bicycle")
    photos.add(numbered(range(1, 20, 2)))
    photos.train("bicycle", **QUICKLY)
    before, hits = contents(url), ranking(photos)

    db = gcsearch.connect(target)
    db.collection("new").add(photo(0))
    joined = db.collection()
    for number in range(9):
        joined.add(photo(20 + number), key=number, label="car")
    joined.remove("11")
    joined.train("bicycle", **QUICKLY)
    joined.compact(shrink=False)
    assert_sound(joined)
    assert ranking(photos) == hits != ranking(joined)
    joined.drop()
    target.rollback()

    assert contents(url) == before
    assert sql("SELECT * FROM pg_locks WHERE locktype = 'advisory'") == []


@pytest.mark.parametrize("target", JOINED, indirect=True)
def test_connecting_begins_no_transaction(stocked, target, sql):
    db = gcsearch.connect(target)
    begin = target.transaction if isinstance(target, psycopg.Connection) else target.begin
    with begin():
        db.collection().remove("0")
    assert "0" not in keys_of(stocked)


@pytest.mark.parametrize("target", JOINED, indirect=True)
def test_an_error_spares_the_callers_transaction(stocked, target, sql):
    run(target, "CREATE TABLE orders AS SELECT 42 AS id")
    photos = gcsearch.connect(target).collection()
    with pytest.raises(NotFoundError):
        photos.search("unicorn")
    with pytest.raises(InputError, match="inside your transaction"):
        photos.compact()
    target.commit()
    assert sql("SELECT id FROM orders") == [(42,)]

    with pytest.raises(Exception, match="division by zero"):
        run(target, "SELECT 1 / 0")
    with pytest.raises(ServerError, match="roll it back"):
        photos.search("bicycle")
    target.rollback()
    assert len(ranking(photos)) == 10


@pytest.mark.parametrize("target", ["psycopg", "scoped session"], indirect=True)
def test_ctrl_c_in_mid_copy_spares_the_callers_transaction(stocked, target, monkeypatch):
    def interrupted(tx, *_, **__):
        tx.connection.pgconn.send_query(b"COPY (SELECT generate_series(1, 1e12)) TO STDOUT")
        tx.connection.pgconn.get_result()
        raise KeyboardInterrupt

    photos = gcsearch.connect(target).collection()
    photos.add(photo(10), key="new")
    with monkeypatch.context() as patch:
        patch.setattr("gcsearch.db.transaction.Transaction.blobs", interrupted)
        with pytest.raises(KeyboardInterrupt):
            photos.scan("bicycle")
    assert "new" in photos.scan("bicycle")
    target.commit()
    assert "new" in keys_of(stocked)


@pytest.mark.parametrize("target", ["url", "engine", "pool", "psycopg", "session"], indirect=True)
def test_threads_share_one_handle(stocked, target):
    photos = gcsearch.connect(target).collection()

    def work(number):
        photos.add(photo(number), key=f"new {number}")
        with pytest.raises(NotFoundError):
            photos.search("unicorn")
        return f"new {number}" in keys_of(photos)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(6)))
    assert len(ranking(photos)) == 16


def test_forked_workers_open_connections_of_their_own(stocked, db, sql):
    def work(number):
        stocked.add(photo(number), key=f"new {number}")
        db.close()

    (own,) = sql(f"SELECT pid {OTHERS} AND application_name = 'gcsearch'")
    workers = [multiprocessing.get_context("fork").Process(target=work, args=[n]) for n in (1, 2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert own in sql(f"SELECT pid {OTHERS}")
    assert len(ranking(stocked)) == 12


@pytest.mark.parametrize("target", ["url", "engine"], indirect=True)
def test_a_connection_that_the_server_ended_is_replaced(stocked, target, sql):
    photos = gcsearch.connect(target).collection()
    sql(f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")
    if isinstance(target, sqlalchemy.Engine):  # Without pool_pre_ping, as for any of its users.
        with pytest.raises(ServerError):
            ranking(photos)
    assert len(ranking(photos)) == 10


def test_a_sqlalchemy_url_is_taken_and_printed_for_psql(url, cli):
    options = urlencode(conninfo_to_dict(url))
    assert cli("--db", f"postgresql+psycopg2://?{options}", "init").status == 0
    printed = cli("--db", f"postgresql+psycopg://?{options}", "db", "url").out.strip()
    with psycopg.connect(printed) as connection:
        assert gcsearch.connect(connection).collections() == ["default"]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("", "URL is empty"),
        (42, "give a URL"),
        (sessionmaker(), "engine, connection or session"),
        (sqlalchemy.create_engine("sqlite://"), r"sqlite\+pysqlite.*postgresql\+psycopg://"),
    ],
)
def test_other_targets_are_refused_with_advice(wrong, advice, url, monkeypatch):
    monkeypatch.setenv("GCSEARCH_DB", url)
    with pytest.raises(InputError, match=advice):
        gcsearch.connect(wrong)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://app:{0}{1}@/shop?host={2}",
        "postgresql+psycopg://app:{0}{1}@/shop?host={2}&sslmode=nonsense",
        "postgresql://app:{0}@{1}@/shop?host={2}",
        "postgresql://app:{0}/{1}@/shop?host={2}",
        "postgresql://app:{0}%zz{1}@/shop?host={2}",
        "postgresql://app:{0}{1}@[/shop?host={2}",
        "mysql://app:{0}{1}@/shop?host={2}",
        "host={2} password={0} {1}",
    ],
)
def test_no_piece_of_a_password_is_shown(form, tmp_path, cli, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "psycopg")
    pieces = "".join(["open", "Up"]), "".join(["ses", "ame"])
    url = form.format(*pieces, tmp_path)
    with pytest.raises(ServerError) as refusal:
        gcsearch.connect(url)
    outcome = cli("--db", url, "status")
    assert outcome.status == 1
    shown = "".join([*traceback.format_exception(refusal.value), outcome.err, caplog.text])
    assert refusal.value.__context__ is None
    assert not any(piece in shown for piece in pieces)


def test_a_wrong_password_is_named_but_not_shown(server, url, cli, caplog):
    caplog.set_level(logging.DEBUG, "psycopg")
    with pgbouncer(server, url) as pooled:
        refused = cli("--db", make_conninfo(pooled, password=f"{PASSWORD}!"), "status")
        accepted = cli("--db", pooled, "status")
    assert (refused.status, accepted.status) == (1, 0)
    assert "authentication failed" in refused.err
    log = (server.home / "server" / "server.log").read_text(errors="replace")
    assert PASSWORD not in "".join([*refused[1:], *accepted[1:], caplog.text, log])


def test_importing_starts_nothing_and_a_script_needs_no_main_guard(url, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photo(0))
    (tmp_path / "script.py").write_text(
        "import logging, os, sys, threading\n"
        "import gcsearch\n"
        "assert threading.active_count() == 1 and not os.path.exists(os.environ['GCSEARCH_HOME'])\n"
        "assert not {'numpy', 'sqlalchemy'} & set(sys.modules)\n"
        "print(gcsearch.connect(sys.argv[1]).collection().add('photo.jpg').added)\n"
        "for log in logging.getLogger(), logging.getLogger('gcsearch'):\n"
        "    assert not log.handlers and log.getEffectiveLevel() == logging.WARNING\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCSEARCH_HOME", str(tmp_path / "home"))
        script = subprocess.run(
            [sys.executable, "script.py", url], cwd=tmp_path, capture_output=True, text=True
        )
    assert (script.stdout, script.stderr) == ("1\n", "")
