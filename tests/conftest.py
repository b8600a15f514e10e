import os
import signal
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict

import gcsearch
from gcsearch.cli import main
from tests.servers import databases, running
from tests.support import Outcome, write_scene

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under CI a skipped test fails, so that missing data or programs cannot pass unseen."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A test may not skip under CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public image sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One real server for the whole run."""
    with running(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="session")
def new_database(postgres):
    """Makes databases that last for the whole run, such as templates."""
    with databases(postgres) as create:
        yield create


@pytest.fixture
def create_database(postgres):
    """Makes databases that last for one test."""
    with databases(postgres) as create:
        yield create


@pytest.fixture
def url(create_database):
    """A migrated, empty database."""
    return create_database()


@pytest.fixture
def db(url):
    with gcsearch.connect(url) as database:
        yield database


@pytest.fixture
def photos(db):
    """The default collection, which does not exist yet."""
    return db.collection()


@pytest.fixture
def sql(url):
    """Runs a statement on its own connection and gives the rows, if there are any."""
    with psycopg.connect(url, autocommit=True) as connection:

        def run(statement, *params):
            cursor = connection.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else None

        yield run


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Drawn scenes, not to be changed: ``train/<object>/N.jpg`` and ``test/<object>/N.jpg``."""
    folder = tmp_path_factory.mktemp("scenes")
    for part, count in (("train", 8), ("test", 5)):
        for name in ("bicycle", "car", "house", "sailboat"):
            for number in range(count):
                write_scene(folder / part / name / f"{number}.jpg", name, f"{part}/{number}")
    return folder


@pytest.fixture(scope="session")
def trained_template(new_database, scenes):
    url = new_database()
    with gcsearch.connect(url) as db:
        photos = db.collection()
        photos.add(scenes / "train", label_from_folder=True)
        photos.train("bicycle")
        photos.add(scenes / "test")
    return conninfo_to_dict(url)["dbname"]


@pytest.fixture
def trained_url(create_database, trained_template):
    """A database of the scenes, labelled under ``train``, with a model named bicycle.

    A module whose tests all want it can define ``url`` as this.
    """
    return create_database(trained_template)


@pytest.fixture
def cli(url, capsys, monkeypatch):
    """Runs a command in this process, on the test's database."""
    monkeypatch.setenv("GCSEARCH_DB", url)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run
