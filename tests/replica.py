"""A streaming read replica of a test server, on a socket of its own."""

import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from gcsearch.db.embedded.account import Account


@contextmanager
def replica_of(server, url):
    """Gives a function that waits until the replica has caught up, and gives ``url`` on it."""
    account = Account.for_server()
    with (
        tempfile.TemporaryDirectory(prefix="gcsearch-test-", dir="/tmp") as name,
        account.route_to(server.home / "server") as (route, descriptors),
    ):
        data = Path(name, "data")
        account.give(Path(name))
        primary = make_conninfo(url, host=str(route / "data"))
        copy = [server.bin / "pg_basebackup", "-d", primary, "-D", data, "-RN", "-c", "fast"]
        copied = account.run(copy, descriptors)
        assert copied.returncode == 0, copied.stdout
        process = subprocess.Popen(
            [server.bin / "postgres", "-D", data, "-k", name, "-c", "shared_buffers=16MB"],
            user=account.user,
            group=account.group,
            pass_fds=descriptors,
            cwd="/",
        )
        standby = make_conninfo(url, host=name)

        def caught_up():
            with psycopg.connect(url) as connection:
                (written,) = connection.execute("SELECT pg_current_wal_flush_lsn()").fetchone()
            while not _has_replayed(standby, written):
                assert process.poll() is None
                time.sleep(0.05)
            return standby

        try:
            yield caught_up
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _has_replayed(url, position):
    try:
        with psycopg.connect(url) as connection:
            query = "SELECT pg_last_wal_replay_lsn() >= %s"
            return connection.execute(query, [position]).fetchone()[0]
    except psycopg.OperationalError:  # It is still starting.
        return False
