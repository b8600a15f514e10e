"""Real servers for tests, and databases on them."""

import shutil
import uuid
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg.conninfo import make_conninfo

import gcsearch
from gcsearch.db.embedded import EmbeddedServer


@contextmanager
def running(home, major=None):
    """A server with a database named migrated to clone."""
    server = EmbeddedServer(home, major)
    with psycopg.connect(server.start(), autocommit=True) as admin:
        admin.execute("ALTER SYSTEM SET fsync = off")  # Tests of crashes have servers of their own.
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE DATABASE migrated")
    gcsearch.migrate(make_conninfo(server.url, dbname="migrated"))
    yield server
    server.stop(immediately=True)
    shutil.rmtree(server.home / "server")


@contextmanager
def databases(server):
    """A function that copies a template and gives the copy's URL. The copies are dropped after."""

    def create(template="migrated", options=""):
        name = f"test_{uuid.uuid4().hex}"
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
        drops.callback(admin.execute, f"DROP DATABASE {name} (FORCE)")
        return make_conninfo(server.url, dbname=name)

    with psycopg.connect(server.url, autocommit=True) as admin, ExitStack() as drops:
        yield create
