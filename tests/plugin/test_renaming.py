"""Scores hold a copy of each key, which must follow the image."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.plugin.kit import UNSCORED, WAITING, assert_sound, on_both_servers, photo, ranking

SCORED_KEYS = "SELECT DISTINCT key FROM gcsearch.scores"


@pytest.fixture
def folder(photos, model_file, tmp_path):
    """0.jpg to 3.jpg, in two segments of a collection with a model."""
    for number in range(4):
        (tmp_path / f"{number}.jpg").write_bytes(photo(number))
        if number % 2:
            photos.add(tmp_path)
    photos.import_model(model_file)
    return tmp_path


def by_name(photos):
    return {hit.key.rpartition("/")[2]: (hit.score, hit.box) for hit in ranking(photos)}


def rename(folder, photos, old, new):
    """Renames a file, and gives what a search should then find."""
    due = by_name(photos)
    due[new] = due.pop(old)
    (folder / old).rename(folder / new)
    return due


def test_stored_scores_follow_a_renaming_in_its_own_transaction(folder, photos, joined, sql):
    due = rename(folder, photos, "1.jpg", "new.jpg")
    connection, syncing = joined()
    assert syncing.sync().moved == 1
    connection.commit()

    assert by_name(photos) == due
    assert sql(UNSCORED) == []
    assert sorted(sql(SCORED_KEYS)) == sorted((str(folder / name),) for name in due)
    assert_sound(photos)


@on_both_servers
@pytest.mark.parametrize("starts", ["sync", "training"])
@pytest.mark.parametrize("commits", ["sync", "training"])
def test_a_renaming_and_a_retraining_that_miss_each_other(
    folder, photos, joined, model_file, sql, starts, commits
):
    due = rename(folder, photos, "1.jpg", "new.jpg")
    (syncer, syncing), (trainer, training) = joined(), joined()
    jobs = [syncing.sync, lambda: training.import_model(model_file, replace=True)]
    for job in jobs if starts == "sync" else reversed(jobs):
        job()
    for connection in (syncer, trainer) if commits == "sync" else (trainer, syncer):
        connection.commit()
        assert_sound(photos)

    assert len(sql(UNSCORED)) == 1
    assert by_name(photos) == due
    photos.sync()
    assert sql(UNSCORED) == []
    assert by_name(photos) == due


def test_a_training_from_a_snapshot_before_the_renaming(folder, photos, joined, model_file):
    due = rename(folder, photos, "1.jpg", "new.jpg")
    trainer, training = joined()
    trainer.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    assert "1.jpg" in by_name(training)
    photos.sync()
    training.import_model(model_file, replace=True)
    trainer.commit()
    assert by_name(photos) == due
    assert_sound(photos)


def test_a_renaming_follows_its_image_through_a_merge(folder, photos, joined, sql):
    due = rename(folder, photos, "1.jpg", "new.jpg")
    merger, merging = joined()
    assert merging.compact(shrink=False).segments_after == 1
    with ThreadPoolExecutor(1) as thread:
        synced = thread.submit(photos.sync)
        try:
            while not sql(WAITING):
                assert not synced.done()
        finally:
            merger.commit()
    assert synced.result().moved == 1
    assert by_name(photos) == due
    assert_sound(photos)


def test_images_renamed_while_distances_are_learned_get_their_weights(folder, photos, sql):
    for label, names in {"bicycle": "02", "car": "13"}.items():
        photos.label([folder / f"{name}.jpg" for name in names], label)
    photos.prepare_similar()

    def rename_once(*_):
        if (folder / "1.jpg").exists():
            rename(folder, photos, "1.jpg", "new.jpg")
            photos.sync()

    photos.train_distances(progress=rename_once)
    assert "new.jpg" in by_name(photos)
    assert sql("SELECT count(*) FROM gcsearch.patch_weights") == [(4,)]


def test_a_removed_image_leaves_no_key_behind(stocked, sql):
    stocked.add(photo(11), key="3")
    stocked.remove(["3", "4"])
    assert {key for (key,) in sql(SCORED_KEYS)} == set("01256789")


def test_an_unknown_model_is_an_error_where_no_score_is_stored(photos, sql):
    photos.add(photo(0), key="0")
    sql("ANALYZE gcsearch.scores")
    with pytest.raises(psycopg.errors.NoDataFound, match="no model named 'car'"):
        sql("SELECT * FROM gcsearch.search('car')")
