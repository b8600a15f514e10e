"""A caller sees only the keys of rows that it may read."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import gcsearch

POLICY = """
    ALTER TABLE products ENABLE ROW LEVEL SECURITY;
    CREATE POLICY tenant ON products USING (strpos(current_setting('app.keys'), sku) > 0)
"""


@pytest.fixture
def reader(shop, sql, new_role):
    """A role with the read-only grant, whose policy will leave it the keys b, n and x."""
    role = new_role()
    sql(f"GRANT USAGE ON SCHEMA gcsearch TO {role.name}")
    sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA gcsearch, public TO {role.name}")
    role("SET app.keys = 'bnx'")
    return role


def test_functions_filter_from_the_moment_that_a_policy_exists(reader, sql, found):
    assert found(reader) == set("bch")
    sql(POLICY)
    assert found(reader) == {"b"}
    assert reader("SELECT 1 FROM gcsearch.locate('bicycle', 'b')")
    with pytest.raises(psycopg.errors.NoDataFound):
        reader("SELECT 1 FROM gcsearch.locate('bicycle', 'c')")
    assert found() == set("bch")
    sql("CREATE POLICY everyone ON products USING (true)")
    assert found(reader) == set("bch")
    sql(f"REVOKE SELECT ON products FROM {reader.name}")
    assert found(reader) == set()


def test_our_tables_hide_the_same_rows(reader, db, photos, sql, found):
    sql(POLICY)
    sql("INSERT INTO products VALUES ('x', '../out.jpg'), ('y', '../out.jpg')")
    photos.label(["b", "c"], "thing")
    db.work(once=True)
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg'), ('m', 'car/1.jpg')")
    for table, key in [("images", "b"), ("failures", "x"), ("queue", "n")]:
        assert reader(f"SELECT key FROM gcsearch.{table}") == [(key,)]
    assert reader("SELECT DISTINCT key FROM gcsearch.scores") == [("b",)]
    for table in ("pictures", "labels"):
        assert reader(f"SELECT image_id FROM gcsearch.{table}") == reader(
            "SELECT id FROM gcsearch.images"
        )
    assert reader("SELECT queued, failed FROM gcsearch.backlog()") == [(1, 1)]
    # A condition that would print a hidden key in its error never gets to see one.
    assert reader(
        "SELECT key FROM gcsearch.search('bicycle') WHERE replace(key, 'b', '1')::int = 1"
    )
    sql("UPDATE products SET photo = 'car/1.jpg' WHERE sku = 'b'")
    assert found(reader) == set()

    photos.detach()
    assert sql("SELECT 1 FROM pg_policies WHERE schemaname = 'gcsearch'") == []


def test_a_check_that_would_miss_images_is_refused(reader, db, photos, sql):
    sql("ALTER TABLE products ENABLE ROW LEVEL SECURITY")
    db.work(once=True)
    assert photos.check().images == 3
    with gcsearch.connect(reader.url) as readers:
        with pytest.raises(gcsearch.ServerError, match="cannot check them all"):
            readers.collection().check()
        sql("CREATE POLICY everyone ON products USING (true)")
        assert readers.collection().check().images == 3


def test_similar_images_are_filtered(reader, db, photos, sql):
    sql("UPDATE products SET kind = sku")
    photos.prepare_similar()
    sql(POLICY)
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg')")
    db.work(once=True)
    reader("SET app.keys = 'bcn'")
    assert sorted(reader("SELECT key FROM gcsearch.similar_to('b', 10)")) == [("c",), ("n",)]
    assert reader("SELECT label, neighbours FROM gcsearch.classify('b')") == [("c", ["c"])]
    assert reader("SELECT count(*) FROM gcsearch.patches") == [(3,)]
    with pytest.raises(psycopg.errors.NoDataFound):
        reader("SELECT key FROM gcsearch.similar_to('h', 10)")


def test_a_caller_labels_only_its_own_rows(reader, db, photos, sql):
    sql(POLICY)
    sql(f"GRANT INSERT ON gcsearch.queue, gcsearch.trainings TO {reader.name}")
    sql(f"GRANT INSERT, UPDATE, DELETE ON gcsearch.labels TO {reader.name}")
    db.work(once=True)
    sql("INSERT INTO products VALUES ('n', 'car/1.jpg'), ('m', 'car/1.jpg')")
    reader("SELECT gcsearch.label('thing', 'b'), gcsearch.label('thing', 'n')")
    for key in "cm":
        with pytest.raises(psycopg.errors.NoDataFound):
            reader("SELECT gcsearch.label('thing', %s)", key)
    db.work(once=True)
    assert list(photos.labels()) == ["b", "n"]


def test_the_owner_of_everything_is_bound_by_a_forced_policy(url, sql, new_role, media):
    gcsearch.uninstall(url)
    owner, worker = new_role(), new_role()
    sql("CREATE EXTENSION IF NOT EXISTS vector")
    sql(f"GRANT CREATE ON SCHEMA public TO {owner.name}; GRANT {owner.name} TO {worker.name}")
    sql(f"CREATE SCHEMA gcsearch AUTHORIZATION {owner.name}")
    gcsearch.migrate(owner.url)
    owner("CREATE TABLE products (sku text PRIMARY KEY, photo text)")
    owner("INSERT INTO products VALUES ('b', 'car/0.jpg'), ('c', 'car/1.jpg')")
    owner(f"{POLICY}; ALTER TABLE products FORCE ROW LEVEL SECURITY; SET app.keys = 'b'")
    with gcsearch.connect(owner.url) as db:
        db.collection().attach("products", key="sku", image="photo", folders=media)
        with pytest.raises(gcsearch.ServerError, match="CREATE POLICY gcsearch_worker"):
            db.work(once=True)
    owner(f"CREATE POLICY gcsearch_worker ON products FOR SELECT TO {worker.name} USING (true)")
    with gcsearch.connect(worker.url) as db:
        assert db.work(once=True).indexed == 2
    assert owner("SELECT key FROM gcsearch.live_images") == [("b",)]


def test_search_stays_inlined_and_walks_the_index(reader, db, sql):
    sql(POLICY)
    db.work(once=True)
    sql("""
        WITH copies AS (
            INSERT INTO gcsearch.images (collection_id, key, digest, width, height, blank, attached)
            SELECT collection_id, n, digest, 1, 1, false, true
            FROM gcsearch.images, generate_series(1, 3000) n WHERE key = 'b' RETURNING *)
        INSERT INTO gcsearch.scores
        SELECT m.id, 0, revision, key, revision / 1e4, '{}', '' FROM copies, gcsearch.models m;
        ALTER TABLE products DISABLE TRIGGER USER;
        INSERT INTO products SELECT generate_series(1, 3000);
        ALTER POLICY tenant ON products USING (right(sku, 1) = '7');
        ANALYZE""")
    query = "SELECT key FROM gcsearch.search('bicycle') ORDER BY score DESC LIMIT 3"
    assert reader(query) == [("2997",), ("2987",), ("2977",)]
    plan = "\n".join(line for (line,) in reader(f"EXPLAIN {query}"))
    assert "Scan using scores_by_score" in plan
    assert "Seq Scan on images" not in plan


@pytest.mark.parametrize("tables", [("images", "scores"), ("scores", "images")])
def test_changing_the_policies_cancels_no_reader(shop, db, photos, sql, url, tables):
    sql(POLICY)
    db.work(once=True)
    with psycopg.connect(url) as reader, ThreadPoolExecutor(1) as thread:
        reader.execute(f"SET deadlock_timeout = '500ms'; SELECT FROM gcsearch.{tables[0]}")
        detached = thread.submit(photos.detach)
        while not sql("SELECT pid FROM pg_locks WHERE NOT granted"):
            assert not detached.done()
        reader.execute(f"SELECT FROM gcsearch.{tables[1]}")
        reader.commit()
        detached.result()
    assert sql("SELECT 1 FROM pg_policies WHERE schemaname = 'gcsearch'") == []


def test_only_the_trigger_has_its_owners_rights(sql, new_role):
    definers = sql(
        """
        SELECT proname, proconfig, has_function_privilege(%s, oid, 'EXECUTE') FROM pg_proc
        WHERE pronamespace = 'gcsearch'::regnamespace AND prosecdef""",
        new_role().name,
    )
    assert definers == [("enqueue", ["search_path=pg_catalog, pg_temp"], False)]
