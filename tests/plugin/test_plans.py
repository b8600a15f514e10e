"""What the planner makes of the manual's queries, unforced, on a catalogue of 20,000 products."""

import re
from pathlib import Path

import numpy as np
import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import make_conninfo
from sqlalchemy import BigInteger, Text, cast, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import gcsearch
from gcsearch import orm
from tests.plugin.kit import numbered, photo

MANUAL = (Path(__file__).parents[2] / "docs" / "sql.md").read_text()
KEYS = {"sku": "default", "id": "by id", "uuid": "by uuid"}

CATALOGUE = """
    CREATE TABLE products (
        id bigint PRIMARY KEY, uuid uuid UNIQUE, sku text UNIQUE, shop integer, in_stock boolean);
    INSERT INTO products
    SELECT n, md5(n::text)::uuid, 'sku-' || n, n % 2000, n % 3 > 0 FROM generate_series(1, 20000) n;
    CREATE INDEX ON products (shop);
    CREATE INDEX ON products ((id::text));
    CREATE INDEX ON products ((uuid::text));
    ANALYZE products;
    ALTER TABLE gcsearch.images SET (autovacuum_enabled = off);
    ALTER TABLE gcsearch.scores SET (autovacuum_enabled = off);
"""
# Only the rows that a search reads. The scores have many ties, as real ones do.
BULK_LOAD = """
    INSERT INTO gcsearch.images (collection_id, key, digest, width, height, blank)
    SELECT c.id, key, '', 1, 1, false FROM products p,
        unnest('{default, by id, by uuid}'::text[], ARRAY[sku, id::text, uuid::text]) v (name, key)
    JOIN gcsearch.collections c USING (name);
    INSERT INTO gcsearch.scores
    SELECT m.id, 0, i.revision, i.key,
        abs(hashtext(i.key || m.name) % 1000) / 1000.0, '{0,0,1,1}', ''
    FROM gcsearch.images i JOIN gcsearch.models m USING (collection_id)
"""


@pytest.fixture(scope="module", params=["postgres17", "postgres"])
def url(request, model_file):
    server = request.getfixturevalue(request.param)
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE catalogue TEMPLATE migrated")
        url = make_conninfo(server.url, dbname="catalogue")
        with gcsearch.connect(url) as db, psycopg.connect(url, autocommit=True) as connection:
            for name in KEYS.values():
                db.collection(name).import_model(model_file, "motorbike")
            db.collection().import_model(model_file, "helmet")
            connection.execute(CATALOGUE + BULK_LOAD)
            # The end of any add brings the statistics up to date.
            db.collection("by id").add(photo(0), key="no number")
        yield url
        admin.execute("DROP DATABASE catalogue (FORCE)")


def rows_read(sql, query, table=None):
    """How many rows the query's scans look at, in one table or in all."""

    def count(node):
        own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        below = sum(map(count, node.get("Plans", [])))
        counted = "Relation Name" in node and table in (None, node["Relation Name"])
        return below + own * node["Actual Loops"] * counted

    [([plan],)] = sql(f"EXPLAIN (ANALYZE, FORMAT json) {query}")
    return count(plan["Plan"])


@pytest.mark.parametrize("condition", ["in_stock", "shop = 7"])
@pytest.mark.parametrize("column", KEYS)
def test_a_filtered_join_is_exact_and_reads_few_rows(sql, column, condition):
    hits = f"gcsearch.search('motorbike', '{KEYS[column]}')"
    join = f"JOIN products p ON p.{column}::text = s.key WHERE {condition}"
    query = f"SELECT key, score FROM {hits} s {join} ORDER BY score DESC, key LIMIT 20"
    scores = dict(sql(f"SELECT key, score FROM {hits}"))
    wanted = [key for (key,) in sql(f"SELECT {column}::text FROM products WHERE {condition}")]
    due = sorted(wanted, key=lambda key: (-scores[key], key))[:20]

    assert sql(query) == [(key, scores[key]) for key in due]
    assert rows_read(sql, query) < 500


def test_only_the_images_that_pass_a_filter_are_looked_up(sql):
    query = """SELECT key FROM gcsearch.search('motorbike') s JOIN products p ON p.sku = s.key
        WHERE shop < 200 ORDER BY score DESC LIMIT 20"""
    assert rows_read(sql, query, "scores") > 100
    assert rows_read(sql, query, "images") == 20


@pytest.mark.parametrize(("column", "type_"), [("id", "bigint"), ("uuid", "uuid")])
def test_a_cast_key_uses_the_applications_own_index(sql, column, type_):
    query = f"""
        SELECT p.sku FROM gcsearch.search('motorbike', '{KEYS[column]}') s
        JOIN products p ON p.{column} = gcsearch.as_{type_}(s.key)"""
    assert len(sql(query)) == 20000
    assert rows_read(sql, f"{query} WHERE in_stock ORDER BY score DESC LIMIT 20") < 500


def test_the_manuals_queries_read_few_rows(sql):
    blocks = re.findall(r"```sql\n(SELECT.*?);?\n```", MANUAL, re.DOTALL)
    queries = [block for block in blocks if "search(" in block]
    assert len(queries) >= 6
    for query in queries:
        assert sql(query), query
        assert rows_read(sql, query) < 1000, query


def test_pages_neither_overlap_nor_skip_among_ties(sql, photos):
    whole = [(hit.score, hit.key) for hit in photos.search("motorbike", 90)]
    assert len({score for score, _ in whole}) < 10
    by_offset = [hit for at in range(0, 90, 9) for hit in photos.search("motorbike", 9, offset=at)]
    assert [(hit.score, hit.key) for hit in by_offset] == whole

    page = """SELECT score, key FROM gcsearch.search('motorbike')
        WHERE score <= %s AND (score < %s OR key > %s) ORDER BY score DESC, key LIMIT 9"""
    by_position = whole[:9]
    while len(by_position) < 90:
        score, key = by_position[-1]
        by_position += sql(page, score, score, key)
    assert by_position == whole


def test_two_models_combine(sql, photos):
    helmets = {hit.key for hit in photos.search("helmet", None, only_matches=True)}
    due = [hit.key for hit in photos.search("motorbike", 200) if hit.key not in helmets][:20]
    query = re.search(r"SELECT a\.key.*?;", MANUAL, re.DOTALL)[0]
    assert [row[0] for row in sql(query)] == due


def test_a_prepared_search_keeps_its_plan_and_follows_a_retraining(sql, db, model_file):
    fresh = db.collection("fresh")
    fresh.add(numbered(range(3)))
    sql("SET plan_cache_mode = force_generic_plan")
    sql("PREPARE top AS SELECT key FROM gcsearch.search($1, $2) ORDER BY score DESC LIMIT 20")
    assert rows_read(sql, "EXECUTE top('motorbike', 'default')") < 500
    for _ in range(2):
        fresh.import_model(model_file, replace=True)
        assert len(sql("EXECUTE top('bicycle', 'fresh')")) == 3


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "products"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    sku: Mapped[str]
    in_stock: Mapped[bool]


def test_selectables_join_with_orm_models(url, sql, db, model_file):
    real = db.collection("real")
    real.add(numbered([1, 2]))
    real.import_model(model_file)
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    with Session(engine) as session:
        example = {"Product": Product, "session": session}
        exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], example)
        first_query = re.search(r"SELECT p\.sku.*?;", MANUAL, re.DOTALL)[0]
        assert [(product.sku, score) for product, score in example["rows"]] == sql(first_query)

        scanned = orm.scan("bicycle", "real")
        joined = select(scanned).join(Product, cast(Product.id, Text) == scanned.c.key)
        scores = {row.key: row.score for row in session.execute(joined)}
        assert scores == pytest.approx(real.scan("bicycle"))

        objects = orm.locate("bicycle", Product.id, "real")
        boxes = session.execute(select(Product.id, objects.c.box).where(Product.id == 2)).all()
        assert boxes == [(2, list(one.box)) for one in real.locate("bicycle", 2)]

        real.similar(photo(1))
        assert session.scalars(select(orm.similar_to(1, 1, "real").c.key)).all() == ["2"]
    engine.dispose()


def test_the_planner_learns_of_a_new_collection_beside_a_large_one(db, sql):
    db.collection("new").add({number: np.full((8, 8), number, np.uint8) for number in range(200)})
    [(collection,)] = sql("SELECT gcsearch.collection_id('new')")
    query = f"SELECT FROM gcsearch.images WHERE collection_id = {collection}"
    [([plan],)] = sql(f"EXPLAIN (FORMAT json) {query}")
    assert plan["Plan"]["Plan Rows"] == pytest.approx(200, rel=0.5)
