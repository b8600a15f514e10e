"""Writers, readers and retrainings at the same time."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from gcsearch import NotFoundError
from tests.plugin.kit import (
    UNSCORED,
    WAITING,
    assert_sound,
    keys_of,
    numbered,
    on_both_servers,
    photo,
    ranking,
)


def write(photos, writer, model_file):
    """Work that ends in the same state in any order: only the last content of a key counts."""
    rng, shared = random.Random(writer), [f"shared {number}" for number in range(6)]
    for turn in range(4):
        rng.shuffle(shared)
        photos.add({key: photo(rng.randrange(12)) for key in shared})
        photos.add(photo(turn), key=f"{writer} keeps {turn}", label="kept")
        photos.add({f"{writer} drops": photo(turn), f"{writer} replaces": photo(turn + writer)})
        photos.label(shared, f"seen by {writer}")
        photos.remove(f"{writer} drops")
        if (turn + writer) % 3 == 0:
            photos.import_model(model_file, replace=True)
        elif (turn + writer) % 3 == 1:
            photos.compact()
        elif turn > 1:
            assert photos.check().damage == []
    photos.add({key: photo(int(key[-1])) for key in shared})


def read(photos, stop):
    """An image that stays is in every result after its first, and none is there twice."""
    staying, rounds = set(), 0
    while not stop.wait(0.2):
        for keys in (keys_of(photos), list(photos.scan("bicycle"))):
            assert len(keys) == len(set(keys))
            assert staying <= set(keys)
            staying = {key for key in keys if "drops" not in key}
        rounds += 1
    return rounds


@on_both_servers
def test_four_writers_and_four_readers_end_as_a_serial_run_does(db, stocked, model_file, sql):
    serial = db.collection("serial")
    serial.add(numbered(range(10)))
    serial.import_model(model_file)
    for writer in range(4):
        write(serial, writer, model_file)

    stop = threading.Event()
    with ThreadPoolExecutor(8) as threads:
        readers = [threads.submit(read, stocked, stop) for _ in range(4)]
        try:
            list(threads.map(lambda writer: write(stocked, writer, model_file), range(4)))
        finally:
            stop.set()
    assert all(reader.result() for reader in readers)
    assert ranking(stocked) == ranking(serial)
    assert stocked.labels() == serial.labels()
    assert_sound(stocked)


@on_both_servers
@pytest.mark.parametrize("first", ["add", "training"])
def test_an_add_and_a_retraining_that_miss_each_other(stocked, joined, model_file, sql, first):
    (adder, adding), (trainer, training) = joined(), joined()
    before = ranking(stocked)
    adding.add(numbered([10, 11]))
    training.import_model(model_file, replace=True)
    assert ranking(stocked) == before

    earlier, later = (adder, trainer) if first == "add" else (trainer, adder)
    earlier.commit()
    assert len(ranking(stocked)) == (12 if first == "add" else 10)
    later.commit()

    assert len(sql(UNSCORED)) == 1
    assert_sound(stocked)
    hits, objects = ranking(stocked), stocked.locate("bicycle", 10)
    assert sql("SELECT score, box FROM gcsearch.locate('bicycle', '10')") == [
        (pytest.approx(objects[0].score), None)
    ]
    assert sql("SELECT key FROM gcsearch.search('bicycle') WHERE box IS NULL ORDER BY 1") == [
        ("10",),
        ("11",),
    ]

    stocked.add(photo(0), key=0)  # Any writer stores what is missing.
    assert sql(UNSCORED) == []
    assert ranking(stocked) == hits
    stored = stocked.locate("bicycle", 10)
    assert [(one.box, one.parts) for one in stored] == [(one.box, one.parts) for one in objects]


def test_an_open_retraining_holds_up_no_add(stocked, joined, model_file, sql):
    (adder, adding), (trainer, training) = joined(), joined()
    training.import_model(model_file, replace=True)
    adding.add(numbered([10, 11]))
    adder.commit()
    assert sql(UNSCORED) == []
    trainer.commit()
    assert len(ranking(stocked)) == 12
    stocked.compact()
    assert sql(UNSCORED) == []
    assert sql("SELECT count(*) FROM gcsearch.models") == [(1,)]


def test_open_transactions_hold_up_no_other_writer(stocked, joined, model_file):
    (slow, slowly), (quick, quickly) = joined(), joined()
    for number in range(9):
        slowly.add(photo(number), key=f"slow {number}")
    slowly.remove("0")
    for number in range(9):
        quickly.add(photo(number), key=f"quick {number}")
        quick.commit()
    quickly.import_model(model_file, replace=True)
    quickly.remove("1")
    quickly.compact(shrink=False)
    quick.commit()
    slow.commit()
    assert len(ranking(stocked)) == 26
    assert_sound(stocked)


def test_an_open_removal_holds_up_no_merge(stocked, joined):
    stocked.add(numbered([10, 11]))
    (remover, removing), (merger, merging) = joined(), joined()
    removing.remove("0")
    assert merging.compact(shrink=False).segments_after == 1
    merger.commit()
    remover.rollback()
    assert_sound(stocked)


def test_a_snapshot_from_before_a_retraining_can_remove(stocked, joined, model_file):
    remover, removing = joined()
    remover.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    assert "0" in keys_of(removing)
    stocked.import_model(model_file, replace=True)
    removing.remove("0")
    remover.commit()
    assert keys_of(stocked) == list("123456789")


def test_a_snapshot_keeps_its_ranking_through_any_change(stocked, joined, model_file):
    reader, reading = joined()
    reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    before = ranking(reading)
    stocked.remove(range(5))
    stocked.import_model(model_file, replace=True)
    stocked.compact()
    assert ranking(reading) == before
    assert reading.scan("bicycle") == pytest.approx({hit.key: hit.score for hit in before})


def test_labelling_waits_for_a_replacement_without_deadlock(photos, joined, sql):
    for key in "ba":  # Ids and keys in opposite orders.
        photos.add(photo(0), key=key)
    connection, replacing = joined()
    replacing.add(photo(1), key="a")
    with ThreadPoolExecutor(1) as thread:
        labelled = thread.submit(photos.label, ["b", "a"], "car")
        while not sql(WAITING):
            assert not labelled.done()
        try:
            replacing.add(photo(1), key="b")
        finally:
            connection.commit()
    assert labelled.result() == 2


def test_adding_to_a_collection_that_is_dropped_meanwhile_says_so(stocked):
    def images():
        yield photo(10)
        stocked.drop()
        yield photo(11)

    with pytest.raises(NotFoundError, match="was removed while"):
        stocked.add(images())


@on_both_servers
def test_two_shrinks_of_one_table_do_not_deadlock(stocked, joined, sql):
    stocked.add(numbered(range(10, 20)))
    stocked.remove([hit.key for hit in stocked.search("bicycle", 15)])
    stocked.compact(shrink=False)
    size = "SELECT pg_table_size('gcsearch.postings')"
    before, (holder, _), sessions = sql(size), joined(), [joined()[0], joined()[0]]

    def shrink(session):
        with session.transaction():
            session.execute("SELECT gcsearch.shrink('gcsearch.postings')")

    holder.execute("LOCK gcsearch.postings")  # So that both start to read it at the same moment.
    with ThreadPoolExecutor(2) as threads:
        shrinks = [threads.submit(shrink, session) for session in sessions]
        while len(sql(WAITING)) < 2 and not any(one.done() for one in shrinks):
            time.sleep(0.01)
        holder.rollback()
        for one in shrinks:
            one.result()
    assert sql(size) < before
