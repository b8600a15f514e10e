"""Nothing that gcsearch does keeps the application from its table for long."""

import psycopg
import pytest

import gcsearch


@pytest.mark.parametrize(
    ("change", "read"),
    [(gcsearch.uninstall, "products"), (gcsearch.migrate, "gcsearch.search('bicycle')")],
)
def test_schema_changes_give_way_to_a_long_transaction(shop, url, found, change, read):
    with psycopg.connect(url) as app:
        app.execute(f"SELECT * FROM {read}")
        with pytest.raises(gcsearch.ServerError, match="long transaction"):
            change(url)
    assert found() == set("bch")
    with psycopg.connect(url) as app:
        app.execute("SET lock_timeout = '7s'")
        change(app)
        assert app.execute("SHOW lock_timeout").fetchone() == ("7s",)


def test_a_worker_that_cannot_add_its_policies_yet_works_on(shop, db, url, sql):
    policies = "SELECT 1 FROM pg_policies WHERE schemaname = 'gcsearch'"
    sql("ALTER TABLE products ENABLE ROW LEVEL SECURITY")
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    with psycopg.connect(url) as app:
        app.execute("INSERT INTO products VALUES ('m', 'car/2.jpg')")
        assert db.work(once=True).indexed == 1
        assert not sql(policies)
    db.work(once=True)
    assert sql(policies)


def test_dropping_a_collection_deletes_nothing_large_while_the_table_is_locked(shop, photos, sql):
    photos.prepare_similar()
    sql("""
        CREATE TABLE seen (locked boolean);
        CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen SELECT EXISTS (
                SELECT FROM pg_locks WHERE relation = 'products'::regclass
                    AND mode = 'AccessExclusiveLock' AND pid = pg_backend_pid());
            RETURN OLD;
        END $$;
        CREATE TRIGGER watch BEFORE DELETE ON gcsearch.patches
            FOR EACH ROW EXECUTE FUNCTION watch();
        CREATE TRIGGER watch BEFORE DELETE ON gcsearch.contexts
            FOR EACH ROW EXECUTE FUNCTION watch()
    """)
    photos.drop(shrink=False)
    assert sql("SELECT DISTINCT locked FROM seen") == [(False,)]
