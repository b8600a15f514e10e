import shutil
import tempfile
from pathlib import Path

import pytest

from gcsearch.db.embedded import EmbeddedServer


@pytest.fixture(scope="module")
def open_folder():
    """A folder that every user can reach, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="gcsearch-test-", dir="/tmp")).resolve()
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def server_at(monkeypatch):
    """Makes servers, and stops and deletes them after the test."""
    monkeypatch.delenv("GCSEARCH_PG_BIN", raising=False)
    servers = []

    def make(home, major=None):
        servers.append(EmbeddedServer(home, major))
        return servers[-1]

    yield make
    for server in servers:
        server.stop(immediately=True)
        shutil.rmtree(server.home / "server", ignore_errors=True)


@pytest.fixture(scope="module")
def shared_server(open_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GCSEARCH_PG_BIN", raising=False)
        server = EmbeddedServer(open_folder / "Zoë 的 shared home")
        server.start()
        yield server
        server.stop(immediately=True)


@pytest.fixture
def server(shared_server):
    """A running server that tests may stop or kill, but must leave able to start."""
    shared_server.start()
    return shared_server
