"""Migrating into, and leaving, a database that belongs to someone else."""

import io
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import gcsearch
from gcsearch import InputError, SchemaError, ServerError
from gcsearch.db.migrations import LATEST
from tests.plugin.kit import assert_sound, contents, keys_of, numbered, on_both_servers, ranking

OBJECTS = """
    SELECT DISTINCT pg_describe_object(classid, objid, 0) FROM pg_depend WHERE objid >= 16384
    UNION SELECT nspname FROM pg_namespace ORDER BY 1
"""


@pytest.fixture
def url(create_database):
    """A database without gcsearch or pgvector."""
    return create_database("template0")


@pytest.fixture
def role(sql):
    name = f"role_{uuid.uuid4().hex}"
    sql(f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture
def as_role(url, role):
    return make_conninfo(url, user=role)


def documented(beginning):
    """The SQL block of the manual that starts so."""
    page = (Path(__file__).parents[2] / "docs" / "install.md").read_text()
    return beginning + page.split(f"```sql\n{beginning}")[1].split("```")[0]


@on_both_servers
@pytest.mark.parametrize("path", ["''", "gcsearch", "decoys, public"])
def test_an_ordinary_role_installs_and_works(sql, role, as_role, model_file, path):
    sql(f"""
        CREATE SCHEMA "Odd; place"; CREATE EXTENSION vector SCHEMA "Odd; place";
        CREATE SCHEMA gcsearch AUTHORIZATION {role};
        CREATE SCHEMA decoys; CREATE TABLE decoys.images (); CREATE TYPE decoys.vector AS ();
        GRANT USAGE ON SCHEMA "Odd; place", decoys TO {role};
        ALTER ROLE {role} SET search_path = {path};
        ALTER ROLE {role} SET default_transaction_isolation = serializable""")
    before = sql(OBJECTS)

    assert gcsearch.migrate(as_role) == LATEST
    assert gcsearch.migrate(as_role) == 0
    with gcsearch.connect(as_role) as db:
        photos = db.collection()
        photos.add(numbered(range(4)))
        photos.import_model(model_file)
        photos.remove("3")
        photos.compact()
        assert keys_of(photos) == ["0", "1", "2"]
        assert len(photos.similar(key="0")) == 2
        assert_sound(photos)
    with psycopg.connect(as_role) as connection:  # A session that has not loaded pgvector yet.
        assert connection.execute("SELECT * FROM gcsearch.similar_to('0')").rowcount == 2

    assert gcsearch.uninstall(as_role)
    assert sql(OBJECTS) == before


def test_each_missing_right_is_named_with_the_statement_that_gives_it(url, sql, role, as_role):
    def follow_advice(problem):
        with pytest.raises(SchemaError, match=problem) as refusal:
            gcsearch.migrate(as_role)
        sql(str(refusal.value).split("run: ")[1])

    follow_advice("may not create a schema")
    follow_advice("pgvector is not enabled")
    sql("ALTER SCHEMA gcsearch OWNER TO postgres; REVOKE ALL ON SCHEMA public FROM PUBLIC")
    follow_advice("may not create tables")
    follow_advice("may not use pgvector")
    assert gcsearch.migrate(as_role) == LATEST


def test_an_old_pgvector_is_refused_and_nothing_is_left(url, sql):
    sql("CREATE EXTENSION vector")
    sql("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    before = sql(OBJECTS)
    with pytest.raises(SchemaError, match=r"needs pgvector 0\.8 or later, .* has 0\.7\.4"):
        gcsearch.migrate(url)
    assert sql(OBJECTS) == before
    sql("UPDATE pg_extension SET extversion = '0.10.0' WHERE extname = 'vector'")
    assert gcsearch.migrate(url) == LATEST


def test_only_migrate_installs(url, sql, cli):
    before = sql(OBJECTS)
    for command in (["status"], ["search", "bicycle"], ["init"]):
        outcome = cli(*command)
        assert outcome.status == 1
        assert "run `gcsearch db migrate`" in outcome.err
    assert cli("db", "migrate", "--sql").status == 0
    assert sql(OBJECTS) == before


@on_both_servers
def test_migrations_at_once_apply_each_step_once(url, sql):
    name = conninfo_to_dict(url)["dbname"]
    sql(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(gcsearch.migrate, [url] * 4)) == [0, 0, 0, LATEST]
    assert sql("SELECT max(version) FROM gcsearch.migrations") == [(LATEST,)]


def test_the_printed_sql_installs_the_same_schema(url, sql, cli, server, create_database):
    script = cli("db", "migrate", "--sql").out
    psql = [server.bin / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=script, text=True, check=True, capture_output=True)

    def described(connection):
        return [row for row in connection.execute(OBJECTS) if not any(map(str.isdigit, row[0]))]

    with psycopg.connect(url) as by_hand, psycopg.connect(create_database()) as migrated:
        assert described(by_hand) == described(migrated)
    assert "up to date" in cli("db", "migrate").err
    assert "CREATE TABLE gcsearch.images" not in cli("db", "migrate", "--sql").out


def test_a_migration_joins_the_callers_transaction_and_leaves_no_settings(url, sql):
    before = sql(OBJECTS)
    settings = "SELECT name, setting FROM pg_settings WHERE name !~ '[.]' ORDER BY name"
    with psycopg.connect(url) as connection:
        own = connection.execute(settings).fetchall()
        gcsearch.migrate(connection)
        assert connection.execute(settings).fetchall() == own
        connection.rollback()
    assert sql(OBJECTS) == before


def test_a_newer_database_is_refused(url, sql):
    gcsearch.migrate(url)
    sql("INSERT INTO gcsearch.migrations VALUES (%s)", LATEST + 1)
    for step in (gcsearch.connect, gcsearch.migrate, gcsearch.migration_sql, gcsearch.uninstall):
        with pytest.raises(SchemaError, match="upgrade gcsearch"):
            step(url)


def test_text_that_the_database_cannot_encode_is_refused(create_database):
    url = create_database("template0", "ENCODING 'LATIN1'")
    gcsearch.migrate(url)
    with gcsearch.connect(url) as db:
        assert db.collection("Zoë").init().collection == "Zoë"
        with pytest.raises(InputError, match="encoding cannot hold"):
            db.collection("写真").init()


@on_both_servers
def test_the_documented_grant_allows_reading_and_no_more(url, sql, role, as_role, model_file):
    gcsearch.migrate(url)
    with gcsearch.connect(url) as db:
        db.collection().add(numbered(range(4)))
        db.collection().import_model(model_file)
        expected, alike = ranking(db.collection()), db.collection().similar(key="0")
    with pytest.raises(ServerError, match="permission denied for schema gcsearch"):
        gcsearch.connect(as_role)
    sql(documented("GRANT USAGE ON SCHEMA gcsearch").replace("web_reader", role))
    sql("DELETE FROM gcsearch.scores; DELETE FROM gcsearch.scored_segments")
    before = contents(url)

    with gcsearch.connect(as_role) as db:
        photos = db.collection()
        assert ranking(photos) == expected
        assert photos.similar(key="0") == alike
        assert photos.locate("bicycle", "0")[0].box in [hit.box for hit in expected]
        assert_sound(photos)
        for write in (photos.drop, photos.compact, lambda: photos.add(numbered([5]))):
            with pytest.raises(ServerError, match="Connect as a role that may"):
                write()
    assert contents(url) == before


def test_a_writer_that_sees_only_some_images_is_refused(url, sql, role, as_role, model_file):
    gcsearch.migrate(url)
    with gcsearch.connect(url) as db:
        db.collection().add(numbered(range(4)))
    sql(f"""
        GRANT USAGE ON SCHEMA gcsearch TO {role};
        GRANT ALL ON ALL TABLES IN SCHEMA gcsearch TO {role};
        GRANT ALL ON ALL SEQUENCES IN SCHEMA gcsearch TO {role};
        ALTER TABLE gcsearch.images ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rows ON gcsearch.images USING (key <> '3')""")
    before = contents(url)
    with gcsearch.connect(as_role) as db:
        photos = db.collection()
        for write in (
            lambda: photos.add(numbered([5])),
            lambda: photos.import_model(model_file),
            lambda: photos.compact(shrink=False),
        ):
            with pytest.raises(ServerError, match="row-level security hides images"):
                write()
    assert contents(url) == before


class TestUninstall:
    @pytest.fixture(autouse=True)
    def before(self, url, sql):
        sql("CREATE EXTENSION vector; CREATE TABLE products (sku text PRIMARY KEY, photo bytea)")
        objects = sql(OBJECTS)
        gcsearch.migrate(url)
        return objects

    def test_it_asks_first(self, sql, cli, before, monkeypatch):
        for answer in ("", "\n", "no\n"):
            monkeypatch.setattr("sys.stdin", io.StringIO(answer))
            assert cli("db", "uninstall").status == 1
            assert cli("status").status == 0
        monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
        assert cli("db", "uninstall").status == 0
        assert sql(OBJECTS) == before
        assert "not installed" in cli("db", "uninstall", "--yes").err

    def test_it_takes_its_triggers_off_attached_tables(self, url, sql, cli, before):
        assert cli("attach", "products", "--key", "sku", "--image", "photo").status == 0
        gcsearch.uninstall(url)
        assert sql(OBJECTS) == before
        sql("INSERT INTO products VALUES ('a', 'b')")

    @pytest.mark.parametrize(
        "statement",
        [
            "CREATE VIEW mine AS SELECT * FROM gcsearch.search('bicycle')",
            "CREATE MATERIALIZED VIEW mine AS SELECT key FROM gcsearch.images",
            "CREATE TABLE mine (image bigint REFERENCES gcsearch.images)",
            "CREATE TABLE mine (image gcsearch.images)",
            "CREATE FUNCTION mine() RETURNS integer RETURN gcsearch.collection_id('a')",
            "CREATE VIEW gcsearch.mine AS SELECT key FROM gcsearch.images",
        ],
    )
    def test_it_never_cascades_into_the_application(self, url, sql, statement):
        sql(statement)
        objects = sql(OBJECTS)
        with pytest.raises(SchemaError, match=r"Nothing was removed, .*mine"):
            gcsearch.uninstall(url)
        assert sql(OBJECTS) == objects

    def test_it_leaves_what_others_keep_in_the_schema(self, url, sql):
        sql("CREATE TABLE gcsearch.notes AS SELECT 'kept' AS note")
        sql("ALTER EXTENSION vector SET SCHEMA gcsearch")
        gcsearch.uninstall(url)
        assert sql("SELECT note, '[1]'::gcsearch.vector::text FROM gcsearch.notes") == [
            ("kept", "[1]")
        ]
        assert sql("SELECT to_regclass('gcsearch.images')") == [(None,)]
        assert gcsearch.migrate(url) == LATEST
