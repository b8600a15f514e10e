import shutil
import uuid

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import gcsearch


@pytest.fixture(scope="session")
def model_template(new_database, trained_template):
    url = new_database(trained_template)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DELETE FROM gcsearch.images; DELETE FROM gcsearch.folders")
    with gcsearch.connect(url) as db:
        db.collection().compact()
    return conninfo_to_dict(url)["dbname"]


@pytest.fixture
def url(create_database, model_template):
    """A database whose default collection has a model named bicycle, and no images."""
    return create_database(model_template)


@pytest.fixture
def media(tmp_path, scenes):
    """A folder of ``<object>/N.jpg`` that a test may change."""
    return shutil.copytree(scenes / "test", tmp_path / "media")


@pytest.fixture
def shop(db, photos, sql, media):
    """The attached and indexed table ``products``, with a bicycle, a car and a house."""
    sql("CREATE TABLE products (sku text PRIMARY KEY, photo text, kind text, price integer)")
    sql(
        "INSERT INTO products VALUES ('b', 'bicycle/0.jpg'), ('c', 'car/0.jpg'), "
        "('h', 'house/0.jpg')"
    )
    photos.attach("products", key="sku", image="photo", label="kind", folders=media)
    db.work(once=True)


@pytest.fixture
def found(sql):
    """The keys that a search gives, which a scan must agree with."""

    def keys(run=sql):
        searched = sorted(run("SELECT key, score FROM gcsearch.search('bicycle')"))
        assert searched == sorted(run("SELECT key, score FROM gcsearch.scan('bicycle')"))
        return {key for key, _ in searched}

    return keys


@pytest.fixture
def new_role(url, sql):
    """Makes a role without rights, as a function that runs statements and has `name` and `url`."""
    connections = []

    def create():
        def run(statement, *params):
            cursor = run.connection.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else None

        run.name = f"role_{uuid.uuid4().hex}"
        sql(f"CREATE ROLE {run.name}")
        run.url = make_conninfo(url, options=f"-c role={run.name}")
        run.connection = psycopg.connect(run.url, autocommit=True)
        connections.append(run.connection)
        return run

    yield create
    for connection in connections:
        connection.close()
