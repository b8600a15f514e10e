"""status, check, compact and drop."""

import io
from dataclasses import replace

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcsearch import InputError, NotFoundError, ServerError
from gcsearch.boosting.fingerprints import fingerprints
from gcsearch.boosting.postings import merge, pack
from gcsearch.workflows import compacting
from tests.db.test_executors import LEVELS, random_image
from tests.plugin.kit import assert_sound, contents, keys_of, numbered, photo, ranking

EVERY_KEY = [str(number) for number in range(10)]
REVISION_3 = "(SELECT revision FROM gcsearch.images WHERE key = '3')"
IMAGE_3 = "(SELECT id FROM gcsearch.images WHERE key = '3')"
FLIP_A_BIT_OF_3 = """
    UPDATE gcsearch.postings SET hits = set_bit(hits, 3, 1 - get_bit(hits, 3)) WHERE dim = 7"""


def damaged(checkup):
    return [damage.key for damage in checkup.damage]


class TestStatus:
    def test_it_counts_and_weighs(self, stocked, db, sql, cli):
        db.collection("other").add(photo(0))
        stocked.add({"broken": b"no image", "0": photo(10)}, label="car")
        stocked.remove("1")
        state = stocked.status()
        assert (state.images, state.removed, state.segments, state.models) == (9, 2, 2, 1)
        assert (state.labels, state.collections) == ({"car": 1}, ["default", "other"])
        assert [failure.key for failure in state.failures] == ["broken"]
        [(postings, pictures)] = sql("""SELECT
            (SELECT sum(octet_length(hits)) FROM gcsearch.postings WHERE segment_id <> 2),
            (SELECT sum(octet_length(jpeg)) FROM gcsearch.pictures WHERE image_id <> 11)""")
        assert state.sizes.postings == pytest.approx(postings, rel=0.1)
        assert state.sizes.pictures == pytest.approx(pictures, rel=0.01)
        assert 0 < state.sizes.scores < state.sizes.on_disk - postings - pictures
        assert cli("status", "--json").json()["sizes"]["postings"] == state.sizes.postings
        assert "failed      broken: " in cli("status").out

    def test_it_names_the_collections_that_do_exist(self, db, cli):
        db.collection("other").init()
        outcome = cli("status")
        assert outcome.status == 0
        assert "default does not exist" in outcome.out
        assert "other       other" in outcome.out
        assert db.collections() == ["other"]


class TestCheck:
    @pytest.mark.parametrize(
        ("statement", "keys"),
        [
            (FLIP_A_BIT_OF_3, ["3"]),
            ("UPDATE gcsearch.segments SET revisions[3:4] = '{4,3}'", ["2", "3"]),
            ("UPDATE gcsearch.segments SET sizes = set_byte(sizes, 27, 0)", ["3"]),
            ("UPDATE gcsearch.segments SET positions = ''", EVERY_KEY),
            ("UPDATE gcsearch.postings SET hits = B'1' WHERE dim = 7", EVERY_KEY),
            ("DELETE FROM gcsearch.postings WHERE dim = 7", EVERY_KEY),
            ("DELETE FROM gcsearch.segments", EVERY_KEY),
            ("UPDATE gcsearch.images SET revision = DEFAULT WHERE key = '3'", ["3"]),
            (f"DELETE FROM gcsearch.scores WHERE revision = {REVISION_3}", ["3"]),
            (f"UPDATE gcsearch.scores SET key = 'x' WHERE revision = {REVISION_3}", ["3"]),
            (f"UPDATE gcsearch.scores SET score = 2 WHERE revision = {REVISION_3}", ["3"]),
        ],
    )
    def test_damage_is_found_and_repaired(self, stocked, sql, url, statement, keys):
        before = {hit.key: hit for hit in ranking(stocked)}
        sql(statement)
        rows = contents(url)
        assert damaged(stocked.check()) == keys
        assert contents(url) == rows

        mended = stocked.check(repair=True)
        assert (mended.damage, [one.key for one in mended.repaired]) == ([], keys)
        assert_sound(stocked)
        after = {hit.key: hit for hit in ranking(stocked)}
        assert all(after[key] == before[key] for key in before if key not in keys)
        # Rebuilt from the stored JPEG, so close to the original but not the same.
        scores = [[hits[key].score for key in EVERY_KEY] for hits in (before, after)]
        assert np.corrcoef(scores)[0, 1] > 0.8

    def test_a_merge_does_not_hide_damage(self, stocked, sql):
        sql(FLIP_A_BIT_OF_3)
        stocked.remove("0")
        stocked.add(photo(10))
        assert stocked.compact().segments_after == 1
        assert damaged(stocked.check()) == ["3"]

    @pytest.mark.parametrize(
        "statement",
        ["DELETE FROM gcsearch.pictures", "UPDATE gcsearch.pictures SET jpeg = jpeg || 'x'"],
    )
    def test_a_lost_picture_comes_back_with_the_next_add(self, stocked, sql, cli, statement):
        stocked.label("3", "car")
        before = ranking(stocked)
        sql(f"{statement} WHERE image_id = {IMAGE_3}")
        outcome = cli("check", "--repair")
        assert outcome.status == 1
        assert outcome.out == "damaged   3: its stored picture is damaged: add it again\n"
        assert stocked.add(numbered(range(10))).updated == 1
        assert cli("check", "--json").json() == {"images": 10, "damage": [], "repaired": []}
        assert (ranking(stocked), list(stocked.labels())) == (before, ["3"])

    def test_a_scan_of_a_broken_segment_says_what_to_do(self, stocked, sql):
        sql("DELETE FROM gcsearch.postings")
        with pytest.raises(ServerError, match="check --repair"):
            stocked.scan("bicycle")

    @given(seed=st.integers(0, 2**32))
    def test_a_fingerprint_survives_merging_but_no_flipped_bit(self, seed):
        rng = np.random.default_rng(seed)
        alone = [pack([random_image(rng, 2)], [(9, 9)], LEVELS) for _ in range(9)]
        merged = merge(alone)
        assert fingerprints(merged).tolist() == [fingerprints(one)[0] for one in alone]
        hits, slot = merged.hits.copy(), rng.integers(9)
        hits[(*rng.integers(hits.shape[:2]), slot // 8)] ^= np.uint8(128 >> slot % 8)
        changed = fingerprints(replace(merged, hits=hits)) != fingerprints(merged)
        assert np.flatnonzero(changed).tolist() == [slot]


class TestCompact:
    def test_it_returns_the_space_of_removed_images(self, stocked, sql, cli):
        empty = sql("SELECT pg_database_size(current_database())")[0][0]
        stocked.add(numbered(range(10, 40)))
        stocked.add(numbered(range(40, 43)))
        full = sql("SELECT pg_database_size(current_database())")[0][0]
        stocked.remove(range(9, 42))
        before = ranking(stocked)

        done = cli("compact", "--json").json()

        assert (done["segments_before"], done["segments_after"], done["busy"]) == (3, 1, [])
        assert (
            sql("SELECT pg_database_size(current_database())")[0][0] < empty + (full - empty) / 10
        )
        assert ranking(stocked) == before
        assert sql("SELECT count(DISTINCT revision) FROM gcsearch.scores") == [(10,)]
        assert_sound(stocked)

    def test_a_second_one_rewrites_nothing(self, stocked, sql):
        stocked.remove("0")
        stocked.compact()
        place = "SELECT id, pg_relation_filenode('gcsearch.postings') FROM gcsearch.segments"
        before = sql(place)
        stocked.compact()
        assert sql(place) == before

    def test_segments_are_filled_but_never_overfilled(self, photos, sql, monkeypatch):
        monkeypatch.setattr(compacting, "SEGMENT_IMAGES", 6)
        for batch, size in enumerate([2, 4, 6, 3, 4, 2]):
            photos.add({f"{batch}.{number}": photo(number) for number in range(size)})
        photos.compact()
        assert sql("SELECT images FROM gcsearch.segments ORDER BY 1") == [(3,), (6,), (6,), (6,)]

    def test_it_gives_way_to_a_long_transaction(self, stocked, url):
        stocked.remove(range(5))
        with psycopg.connect(url) as other:
            other.execute("SELECT FROM gcsearch.scan('bicycle')")
            assert stocked.compact().busy == ["gcsearch.postings"]
        again = stocked.compact()
        assert again.bytes_after < again.bytes_before

    def test_searches_do_not_wait_for_the_tables_that_it_locks(self, stocked, url, sql):
        sql("SET lock_timeout = '1s'")
        with psycopg.connect(url) as other:
            other.execute("LOCK gcsearch.postings, gcsearch.pictures")
            assert len(sql("SELECT * FROM gcsearch.search('bicycle')")) == 10
            assert sql("SELECT * FROM gcsearch.locate('bicycle', '0')")


class TestDrop:
    def test_a_model_goes_with_its_scores_and_no_more(self, stocked, model_file, sql, cli):
        stocked.import_model(model_file, "other")
        stocked.label("0", "bicycle")
        assert cli("drop", "model", "bicycle").status == 0
        assert sql("SELECT count(DISTINCT model_id) FROM gcsearch.scores") == [(1,)]
        assert (keys_of(stocked, "other"), list(stocked.labels())) == (EVERY_KEY, ["0"])
        for use in (stocked.search, stocked.drop_model):
            with pytest.raises(NotFoundError, match="no model named 'bicycle'"):
                use("bicycle")

    def test_a_collection_goes_whole_after_a_yes(
        self, stocked, db, url, cli, model_file, monkeypatch
    ):
        rows, size = contents(url), stocked.status().sizes.on_disk
        doomed = db.collection("doomed")
        doomed.add(numbered(range(30)) | {"broken": b""}, label="car")
        doomed.import_model(model_file)
        monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
        refused = cli("drop", "collection", "doomed")
        assert (refused.status, db.collections()) == (1, ["default", "doomed"])
        assert "30 images and 1 model" in refused.err

        assert cli("drop", "collection", "doomed", "--yes").status == 0
        assert contents(url) == rows
        assert stocked.status().sizes.on_disk < 1.2 * size
        assert "no collection named 'doomed'" in cli("drop", "collection", "doomed").err


def test_features_of_another_version_are_never_mixed_in(stocked, sql, model_file, url):
    sql("UPDATE gcsearch.collections SET features_version = 0")
    rows = contents(url)
    for write in (
        lambda: stocked.add(photo(10)),
        lambda: stocked.import_model(model_file, "other"),
        lambda: stocked.check(repair=True),
    ):
        with pytest.raises(InputError, match="indexed with version 0"):
            write()
    assert contents(url) == rows
    assert keys_of(stocked) == EVERY_KEY
