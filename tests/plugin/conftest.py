import shutil
import uuid
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import gcsearch
import gcsearch.features
import gcsearch.workflows.exchanging
from gcsearch.db.embedded import EmbeddedServer
from tests.plugin.kit import CoarseFeatures, numbered


@pytest.fixture(scope="session")
def postgres17(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("postgres17"), major=17)
    with psycopg.connect(server.start(), autocommit=True) as admin:
        admin.execute("ALTER SYSTEM SET fsync = off")  # Tests of crashes have servers of their own.
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE DATABASE migrated")
    gcsearch.migrate(make_conninfo(server.url, dbname="migrated"))
    yield server
    server.stop(immediately=True)
    shutil.rmtree(server.home / "server")


@pytest.fixture
def server(request):
    """PostgreSQL 18, unless the test is marked `on_both_servers`."""
    major = getattr(request, "param", 18)
    return request.getfixturevalue({17: "postgres17", 18: "postgres"}[major])


@pytest.fixture
def create_database(server):
    """Makes databases on the test's server, and drops them afterwards."""

    def create(template="migrated", options=""):
        name = f"test_{uuid.uuid4().hex}"
        drops.callback(admin.execute, f"DROP DATABASE {name} (FORCE)")
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
        return make_conninfo(server.url, dbname=name)

    with psycopg.connect(server.url, autocommit=True) as admin, ExitStack() as drops:
        yield create


@pytest.fixture
def url(create_database):
    return create_database()


@pytest.fixture(scope="session")
def model_file(new_database, trained_template, tmp_path_factory):
    """A model named bicycle. Importing it publishes as a training does, but at once."""
    path = tmp_path_factory.mktemp("model") / "bicycle.json"
    with gcsearch.connect(new_database(trained_template)) as db:
        db.collection().export_model("bicycle", path)
    return path


@pytest.fixture
def stocked(photos, model_file):
    """The default collection, with the keys 0 to 9 and a model named bicycle."""
    photos.add(numbered(range(10)))
    photos.import_model(model_file)
    return photos


@pytest.fixture
def coarse(monkeypatch):
    """New collections get the coarse features."""
    for module in (gcsearch.features, gcsearch.workflows.exchanging):
        monkeypatch.setattr(module, "load", lambda *_: CoarseFeatures())
