import asyncio
import logging
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

import gcsearch
from gcsearch.db.embedded import EmbeddedServer, default_home
from gcsearch.errors import ServerError

AS_ROOT = os.geteuid() == 0
START = """
import sys, pathlib
from gcsearch.db.embedded import EmbeddedServer
print(EmbeddedServer(pathlib.Path(sys.argv[1])).start(), flush=True)
"""


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()[0]


def psql(server, query, **options):
    command = [server.bin / "psql", "-XAtc", query, server.url]
    return subprocess.run(command, capture_output=True, text=True, cwd="/", **options)


def assert_works(url):
    with psycopg.connect(url) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        assert connection.execute("SELECT '[2,3]'::vector <#> '[4,5]'").fetchone() == (-23,)


def client(home, then=""):
    """Another process that starts the server, in a process group of its own as a shell would."""
    command = [sys.executable, "-c", START + then, home]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.002)


@contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


class TestRunning:
    def test_it_is_private_and_durable(self, server):
        expected = {
            "listen_addresses": "",
            "unix_socket_permissions": "0700",
            "fsync": "on",
            "synchronous_commit": "on",
            "full_page_writes": "on",
            "server_encoding": "UTF8",
            "is_superuser": "on",
        }
        assert {name: ask(server.url, f"SHOW {name}") for name in expected} == expected
        assert ask(server.url, "SHOW server_version").startswith("18.")
        assert_works(server.url)

    def test_a_running_server_is_reused_without_loading_the_installer(self, server):
        pid = server.pid
        output, _ = client(server.home, then="print(*sys.modules)").communicate()
        url, modules = output.splitlines()
        assert (url, server.pid) == (server.url, pid)
        assert "rattler" not in modules.split()

    def test_stop_says_whether_it_was_running(self, server):
        with psycopg.connect(server.url):
            assert server.stop()
        assert (server.exists, server.pid, server.stop()) == (True, None, False)

    def test_looking_creates_nothing(self, tmp_path):
        server = EmbeddedServer(tmp_path / "home")
        assert (server.exists, server.pid, server.stop()) == (False, None, False)
        assert not server.home.exists()

    def test_variables_meant_for_another_server_change_nothing(self, server, tmp_path, monkeypatch):
        server.stop()
        foreign = {
            "PGHOST": str(tmp_path),
            "PGHOSTADDR": "not an address",
            "PGPORT": "1",
            "PGDATA": str(tmp_path),
            "PGUSER": "other",
            "PGDATABASE": "other",
            "PGOPTIONS": "-c default_transaction_read_only=on",
            "PGCLIENTENCODING": "LATIN1",
            "PGSSLMODE": "require",
            "PGGSSENCMODE": "require",
            "PGCHANNELBINDING": "require",
            "PGTARGETSESSIONATTRS": "standby",
        }
        for name, value in foreign.items():
            monkeypatch.setenv(name, value)
        assert_works(server.start())
        assert ask(server.url, "SELECT '猫'") == "猫"
        assert psql(server, "SHOW transaction_read_only").stdout == "off\n"

    def test_ctrl_c_in_the_client_leaves_it_running(self, server):
        server.stop()
        with client(server.home, then="import time; time.sleep(60)") as process:
            process.stdout.readline()
            pid = server.pid
            assert os.getpgid(pid) != process.pid
            os.killpg(process.pid, signal.SIGINT)
        assert ask(server.url, "SELECT 1") == 1
        assert server.pid == pid

    def test_other_users_are_kept_out(self, server):
        assert (server.home / "server").stat().st_mode & 0o067 == 0
        if AS_ROOT:
            for name in ("daemon", "nobody"):
                user = pwd.getpwnam(name)
                result = psql(server, "", user=user.pw_uid, group=user.pw_gid, extra_groups=[])
                assert "Permission denied" in result.stderr


class TestRecovery:
    @pytest.mark.parametrize("victim", ["postmaster", "backend"])
    def test_commits_survive_kill_9(self, server, victim):
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"CREATE TABLE {victim} AS SELECT 42")
            if victim == "postmaster":
                os.kill(server.pid, signal.SIGKILL)
            else:
                with psycopg.connect(server.url, autocommit=True) as other:
                    os.kill(other.info.backend_pid, signal.SIGKILL)
            with pytest.raises(psycopg.OperationalError):
                connection.execute("SELECT pg_sleep(60)")
        assert ask(server.start(), f"TABLE {victim}") == 42

    def test_a_stale_process_id_is_neither_believed_nor_signalled(self, server):
        data = server.home / "server" / "data"
        left = {
            name: (data / name).read_text() for name in ("postmaster.pid", ".s.PGSQL.5432.lock")
        }
        pid = server.pid
        server.stop()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=data.stat().st_uid) as bystander:
            for name, text in left.items():
                (data / name).write_text(text.replace(str(pid), str(bystander.pid), 1))
            assert (server.pid, server.stop()) == (None, False)
            assert_works(server.start())
            assert bystander.poll() is None

    def test_a_failure_to_start_quotes_the_log(self, server):
        server.stop()
        overrides = server.home / "server" / "data" / "postgresql.auto.conf"
        overrides.write_text("shared_buffers = plenty\n")
        try:
            with pytest.raises(ServerError, match=r'(?s)server\.log.*"shared_buffers": "plenty"'):
                server.start()
        finally:
            overrides.write_text("")

    def test_first_use_resumes_after_each_kill(self, server_at, open_folder):
        server = server_at(open_folder / "killed")
        # The first kill takes the installer too; the second leaves initdb running.
        for stage in ("programs/postgresql-18/bin", "server/draft/global/pg_control"):
            with client(server.home) as process:
                wait_for(server.home / stage)
                os.killpg(process.pid, signal.SIGKILL)
            assert not server.exists
        assert_works(server.start())

    def test_clients_that_start_at_once_share_one_server(self, server_at, open_folder):
        server = server_at(open_folder / "race")
        processes = [client(server.home) for _ in range(4)]
        assert {process.communicate()[0].strip() for process in processes} == {server.url}
        assert not (server.home / "server" / "previous.log").exists()
        assert_works(server.url)

    def test_a_deleted_home_is_rebuilt_while_its_old_server_ends(self, server_at, tmp_path):
        server = server_at(tmp_path / "home")
        server.start()
        orphan = server.pid
        with psycopg.connect(server.url, autocommit=True) as old:
            shutil.rmtree(server.home)
            try:
                server.start()
            finally:
                os.kill(orphan, signal.SIGQUIT)  # As it does to itself within a minute.
            with pytest.raises(psycopg.OperationalError):
                old.execute("SELECT pg_sleep(60)")
        assert server.pid not in (None, orphan)
        assert_works(server.url)


class TestPlaces:
    @pytest.mark.parametrize(
        "name",
        ['it\'s "a" $HOME, `b` \\ 100% & ü?', "long/" * 60],
        ids=["punctuation", "long"],
    )
    def test_awkward_homes(self, server_at, open_folder, name):
        server = server_at(open_folder / name)
        assert_works(server.start())
        assert psql(server, "SELECT 1").stdout == "1\n"
        host = Path(psycopg.conninfo.conninfo_to_dict(server.url)["host"])
        assert host.resolve().is_relative_to(server.home)
        assert host.parent.stat().st_mode & 0o077 == 0
        server.stop(immediately=True)
        host.unlink()

    def test_a_home_under_a_closed_folder_leaves_it_closed(self, server_at, tmp_path):
        closed = tmp_path / "closed"
        closed.mkdir(mode=0o700)
        before = closed.stat()
        with umask(0o077):
            assert_works(server_at(closed / "home").start())
        assert (closed.stat().st_mode, closed.stat().st_gid) == (before.st_mode, before.st_gid)

    def test_a_home_that_is_a_file(self, tmp_path):
        (tmp_path / "file").touch()
        with pytest.raises(ServerError, match=r"Not a directory.*GCSEARCH_HOME"):
            EmbeddedServer(tmp_path / "file").start()

    def test_the_default_home(self, monkeypatch):
        monkeypatch.setenv("GCSEARCH_HOME", "~/pictures")
        assert default_home() == Path.home() / "pictures"
        monkeypatch.delenv("GCSEARCH_HOME")
        monkeypatch.delenv("XDG_DATA_HOME", raising=False)
        monkeypatch.setattr(os, "geteuid", lambda: 0)
        assert default_home() == Path("/var/lib/gcsearch")
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
        assert default_home().is_relative_to(Path.home())

    def test_an_ordinary_user_with_named_programs(
        self, server, server_at, open_folder, monkeypatch
    ):
        user = pwd.getpwnam("daemon") if AS_ROOT else pwd.getpwuid(os.geteuid())
        monkeypatch.setenv("GCSEARCH_PG_BIN", str(server.bin))
        theirs = server_at(open_folder / "ordinary")
        theirs.home.mkdir(mode=0o700)
        os.chown(theirs.home, user.pw_uid, -1)
        # Root's Python and checkout may be closed to that user: run a copy, loaded beforehand.
        copy = shutil.copytree(Path(gcsearch.__file__).parent, open_folder / "gcsearch")
        (copy / "__init__.py").write_text("")  # The rest of the package is not needed.
        become = "import os, gcsearch.db.embedded\n"
        if AS_ROOT:
            become += f"os.setgroups([]); os.setgid({user.pw_gid}); os.setuid({user.pw_uid})\n"
        command = [sys.executable, "-c", become + START, theirs.home]
        subprocess.run(command, cwd=open_folder, check=True)
        assert_works(theirs.url)
        assert [path.name for path in theirs.home.iterdir()] == ["server"]
        assert (theirs.home / "server" / "data").stat().st_uid == user.pw_uid
        if AS_ROOT:
            theirs.stop()
            with pytest.raises(ServerError, match="belongs to another user"):
                theirs.start()

    def test_windows_is_pointed_to_a_url(self, tmp_path, monkeypatch):
        monkeypatch.setattr(sys, "platform", "win32")
        with pytest.raises(ServerError, match="--db"):
            EmbeddedServer(tmp_path)


class TestPrograms:
    def test_a_cluster_keeps_its_version(self, server, server_at, open_folder, monkeypatch, caplog):
        async def start_inside_an_event_loop(server):
            return server.start()

        old = server_at(open_folder / "old", major=17)
        old.home.mkdir()
        with caplog.at_level(logging.INFO, "gcsearch"), umask(0o077):
            asyncio.run(start_inside_an_event_loop(old))
        assert "Installing PostgreSQL 17" in caplog.text
        old.stop()
        shutil.rmtree(old.home / "programs")

        reopened = server_at(old.home)
        with monkeypatch.context() as patch:
            patch.setenv("GCSEARCH_PG_BIN", str(server.bin))
            with pytest.raises(ServerError, match=r"PostgreSQL 18, but .* needs version 17"):
                reopened.start()
        assert ask(reopened.start(), "SHOW server_version").startswith("17.")
        reopened.stop()

        moved = server_at(old.home.rename(open_folder / "moved"))
        assert_works(moved.start())
        assert ask(moved.url, "SELECT 'epoch'::timestamptz AT TIME ZONE 'Asia/Tokyo'").hour == 9

    def test_a_failed_install_names_the_ways_out(self, server_at, open_folder):
        with pytest.raises(ServerError, match=r"(?s)postgresql 99.*GCSEARCH_PG_BIN.*--db"):
            server_at(open_folder / "future", major=99).start()

    def test_a_user_without_a_home_folder_can_download(self, server_at, open_folder, monkeypatch):
        monkeypatch.setenv("HOME", os.devnull + "/missing")
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        assert (server_at(open_folder / "homeless").bin / "postgres").exists()

    def test_named_programs_must_be_there(self, server_at, tmp_path, monkeypatch):
        monkeypatch.setenv("GCSEARCH_PG_BIN", str(tmp_path))
        with pytest.raises(ServerError, match="does not hold the programs"):
            server_at(tmp_path / "home").start()

    def test_named_programs_must_have_pgvector(self, server, server_at, tmp_path, monkeypatch):
        monkeypatch.setenv("GCSEARCH_PG_BIN", str(server.bin))
        control = server.bin.parent / "share" / "extension" / "vector.control"
        hidden = control.rename(control.with_suffix(".hidden"))
        try:
            with pytest.raises(ServerError, match="without pgvector"):
                server_at(tmp_path / "home").start()
        finally:
            hidden.rename(control)
