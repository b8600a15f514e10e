"""A PgBouncer in transaction mode, on a socket of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gcsearch.db.embedded.account import Account

PASSWORD = "correct-horse-battery"

# Round robin hands each transaction to another session, and the reset wipes that session after it,
# so that anything which outlives a transaction fails at once.
_SETTINGS = """
[databases]
pooled = host={host} port={port} dbname={dbname} user={user}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = transaction
min_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
"""


@contextmanager
def pgbouncer(server, url):
    """Gives a connection string, with a password, that leads to ``url`` through the pooler."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs pgbouncer")
    account = Account.for_server()
    with (
        tempfile.TemporaryDirectory(prefix="gcsearch-test-", dir="/tmp") as name,
        account.route_to(server.home / "server") as (route, descriptors),
    ):
        folder = Path(name)
        account.give(folder)
        behind = conninfo_to_dict(url) | {"folder": folder}
        if descriptors:
            behind["host"] = route / "data"
        (folder / "settings").write_text(_SETTINGS.format(**behind))
        (folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        process = subprocess.Popen(
            [program, "--quiet", folder / "settings"],
            user=account.user,
            group=account.group,
            pass_fds=descriptors,
        )
        try:
            while not (folder / ".s.PGSQL.6432").exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield make_conninfo(
                url, host=name, port=6432, dbname="pooled", user="app", password=PASSWORD
            )
        finally:
            process.kill()
            process.wait()
