import psycopg
import pytest

import gcsearch
import gcsearch.features
import gcsearch.workflows.exchanging
from tests.plugin.kit import CoarseFeatures, numbered
from tests.servers import databases, running


@pytest.fixture(scope="session")
def postgres17(tmp_path_factory):
    with running(tmp_path_factory.mktemp("postgres17"), major=17) as server:
        yield server


@pytest.fixture
def server(request):
    """PostgreSQL 18, unless the test is marked `on_both_servers`."""
    major = getattr(request, "param", 18)
    return request.getfixturevalue({17: "postgres17", 18: "postgres"}[major])


@pytest.fixture
def create_database(server):
    """Makes databases on the test's server, and drops them afterwards."""
    with databases(server) as create:
        yield create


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
def joined(url):
    """Gives a connection and the collection on it, whose work waits for the commit."""
    connections = []

    def join():
        connections.append(psycopg.connect(url, options="-c lock_timeout=5s"))
        return connections[-1], gcsearch.connect(connections[-1]).collection()

    yield join
    for connection in connections:
        connection.close()


@pytest.fixture
def coarse(monkeypatch):
    """New collections get the coarse features."""
    for module in (gcsearch.features, gcsearch.workflows.exchanging):
        monkeypatch.setattr(module, "load", lambda *_: CoarseFeatures())
