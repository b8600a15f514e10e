import json
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import psycopg
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import gcsearch
from gcsearch.boosting import training
from gcsearch.db.models import read_current
from gcsearch.db.transaction import Transaction
from gcsearch.parallel import HERE
from tests.support import overlap, scene, write_scene


@pytest.fixture
def url(trained_url):
    return trained_url


def stored_model(url, collection="default"):
    with psycopg.connect(url) as connection:
        return read_current(Transaction(connection), collection, "bicycle")


def test_images_added_after_training_are_ranked_and_boxed(photos):
    unseen = [hit for hit in photos.search("bicycle", None) if "/test/" in hit.key]
    assert len(unseen) == 20
    assert sum("/bicycle/" in hit.key for hit in unseen[:5]) >= 4
    assert all(0 <= hit.score <= 1 and hit.path == hit.key for hit in unseen)
    best = unseen[0]
    assert overlap(best.box, scene("bicycle", f"test/{best.key[-5]}")[1]) > 0.3


def test_every_interface_gives_the_same_scores(photos, sql):
    stored = {hit.key: hit.score for hit in photos.search("bicycle", None)}
    assert dict(sql("SELECT key, score FROM gcsearch.search('bicycle')")) == stored
    assert dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')")) == stored
    assert photos.scan("bicycle") == pytest.approx(stored, rel=1e-12)


def test_locate_starts_with_the_hit(photos):
    hit = photos.search("bicycle", 1)[0]
    best = photos.locate("bicycle", hit.key)[0]
    assert (best.score, best.box, best.match) == (hit.score, hit.box, hit.match)
    x, y, width, height = best.box
    inside = [x <= part.x <= x + width and y <= part.y <= y + height for part in best.parts]
    assert np.mean(inside) > 0.5


def test_ties_are_ordered_by_key_and_pages_join_up(photos):
    photos.add(dict.fromkeys(["c", "a", "b"], scene("bicycle", "tie")[0]))
    everything = photos.search("bicycle", None)
    assert [hit.key for hit in everything if len(hit.key) == 1] == ["a", "b", "c"]
    pages = [photos.search("bicycle", 7, offset=offset) for offset in range(0, 60, 7)]
    assert [hit for page in pages for hit in page] == everything


def test_a_scan_reads_only_the_lists_that_its_model_names(url, photos, sql):
    model, segments = stored_model(url), photos.status().segments
    plans = []
    with psycopg.connect(url) as connection:
        connection.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        # Parallel workers would keep their plans to themselves.
        connection.execute("ANALYZE; LOAD 'auto_explain'; SET max_parallel_workers_per_gather = 0")
        for setting in ("min_duration = 0", "nested_statements = on", "analyze = on"):
            connection.execute(f"SET auto_explain.log_{setting}")
        connection.execute(
            "SET auto_explain.log_format = json; SET auto_explain.log_level = notice"
        )
        scores = connection.execute("SELECT * FROM gcsearch.scan('bicycle')").fetchall()

    def nodes(plan):
        return [plan, *(node for child in plan.get("Plans", []) for node in nodes(child))]

    roots = [json.loads(plan[plan.index("{") :])["Plan"] for plan in plans]
    reads = [n for root in roots for n in nodes(root) if n.get("Relation Name") == "postings"]
    assert {read["Node Type"] for read in reads} == {"Index Scan"}
    assert all(
        "dim = " in read["Index Cond"] and "value = " in read["Index Cond"] for read in reads
    )
    rows_read = sum(read["Actual Rows"] * read["Actual Loops"] for read in reads)
    # Less than once for each context that asks, since they share additions.
    assert len(model.stumps) <= rows_read / segments < (model.weights != 0).sum()

    assert sql(
        "DELETE FROM gcsearch.postings WHERE (dim, value) NOT IN "
        "(SELECT * FROM unnest(%s::smallint[], %s::smallint[])) RETURNING dim",
        *model.stumps.T.tolist(),
    )
    assert set(sql("SELECT * FROM gcsearch.scan('bicycle')")) == set(scores)


def test_the_same_images_give_the_same_model_however_they_were_added(url, db, scenes):
    again = db.collection("again")
    for folder in sorted((scenes / "train").iterdir(), reverse=True):
        again.add(folder, label=folder.name)
    again.train("bicycle")
    one, other = stored_model(url), stored_model(url, "again")
    for field in fields(one):
        assert_array_equal(getattr(one, field.name), getattr(other, field.name))


def test_retraining_replaces_a_model_at_one_stroke(url, photos):
    before = photos.search("bicycle", None)
    with psycopg.connect(url) as connection:
        gcsearch.connect(connection).collection().train("bicycle", examples=2)
        assert photos.search("bicycle", None) == before
    after = photos.search("bicycle", None)
    assert after != before
    assert len(after) == len(before)
    assert [model.examples for model in photos.models()] == [2]


def test_a_copy_of_an_example_is_never_a_negative(photos, scenes):
    before = photos.train("bicycle", examples=2).negatives
    photos.add({"copy": (scenes / "train/bicycle/7.jpg").read_bytes()}, label="car")
    assert photos.train("bicycle", examples=2).negatives == before == 44


def test_of_too_many_examples_the_marked_ones_are_all_taken(photos, scenes, monkeypatch):
    monkeypatch.setattr("gcsearch.boosting.training.MOST_INSTANCES", 5)
    taken, original_train = [], training.train
    monkeypatch.setattr(
        training, "train", lambda *given: taken.extend(given[0]) or original_train(*given)
    )
    for number in (1, 2, 3, 7):
        box = scene("bicycle", f"train/{number}")[1]
        photos.label(scenes / f"train/bicycle/{number}.jpg", "bicycle", box=box)
    assert photos.train("bicycle").examples == 5
    assert sum(bool(example.regions) for example in taken) == 4


def test_training_needs_no_negatives(db, scenes):
    bikes = db.collection("bikes")
    bikes.add(scenes / "train/bicycle", label="bicycle")
    assert bikes.train("bicycle").negatives == 0
    bikes.add(scenes / "test")
    unseen = [hit.key for hit in bikes.search("bicycle", None) if "/test/" in hit.key]
    assert sum("/bicycle/" in key for key in unseen[:5]) >= 3


def test_images_added_one_by_one_are_searchable_at_once_and_merged(photos, sql):
    scores = {}
    for number in range(17):
        photos.add(scene("bicycle", number)[0], key=number)
        scores[str(number)] = photos.locate("bicycle", number)[0].score
    assert photos.status().segments <= 5
    assert scores.items() <= dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')")).items()


def test_a_scan_finds_the_images_of_segments_that_are_merged_under_it(photos, monkeypatch):
    def merged_first(job, items, share):
        monkeypatch.undo()
        photos.compact()
        return HERE.run(job, items, share)

    photos.add(scene("bicycle", "late")[0])
    before, segments = photos.scan("bicycle"), photos.status().segments
    monkeypatch.setattr(HERE, "run", merged_first)
    assert photos.scan("bicycle") == before
    assert photos.status().segments < segments


def test_a_24_megapixel_photo_ranks_like_its_small_copy(photos, tmp_path):
    picture = Image.fromarray(scene("bicycle", "large")[0]).resize((5656, 4242), Image.BICUBIC)
    picture.save(tmp_path / "large.jpg")
    picture.resize((600, 450), Image.LANCZOS).save(tmp_path / "small.jpg")
    photos.add(tmp_path)
    hits = [hit for hit in photos.search("bicycle", None) if "/train/" not in hit.key]
    large, small = (
        next(at for at, hit in enumerate(hits) if hit.key.endswith(name))
        for name in ("large.jpg", "small.jpg")
    )
    assert max(large, small) < 7
    assert overlap([side * 600 / 5656 for side in hits[large].box], hits[small].box) > 0.7


def test_blank_tiny_and_thin_images_are_stored_and_rank_low(photos):
    noise = np.random.default_rng(0).integers(0, 256, (30, 600, 3), np.uint8)
    odd = {"blank": np.full((300, 400, 3), 255, np.uint8), "dot": noise[:1, :1], "strip": noise}
    odd |= {"thin": scene("house")[0][140:160], "tall": scene("car")[0][:, 100:115]}
    assert photos.add(odd).added == len(odd)
    hits = {hit.key: hit for hit in photos.search("bicycle", None)}
    assert hits["blank"].score == hits["dot"].score == 0
    assert not any(hits[key].match for key in odd)
    assert not set(list(hits)[:12]) & set(odd)


def test_all_eight_exif_orientations_give_the_same_score_and_box(photos, tmp_path):
    upright, turn = Image.fromarray(scene("bicycle", "exif")[0]), Image.Transpose
    undone = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    undone += [turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    for orientation, stored in enumerate([upright, *map(upright.transpose, undone)], 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored.save(tmp_path / f"{orientation}.png", exif=exif)
    photos.add(tmp_path)
    hits = [hit for hit in photos.search("bicycle", None) if hit.key.endswith(".png")]
    assert len(hits) == 8
    assert len({(hit.score, hit.box) for hit in hits}) == 1


def test_find_lists_only_its_folder_and_leaves_collections_alone(db, photos, scenes, tmp_path):
    before = photos.labels(), photos.models()
    write_scene(tmp_path / "elsewhere/bicycle.jpg", "bicycle")
    db.find(tmp_path / "elsewhere", scenes / "train/bicycle/0.jpg")
    hits = db.find(scenes / "test", scenes / "train/bicycle").hits
    assert {hit.key for hit in hits} == set(map(str, (scenes / "test").glob("*/*")))
    assert sum("/bicycle/" in hit.key for hit in hits[:5]) >= 4
    assert (photos.labels(), photos.models()) == before
    assert db.collections() == ["default", "find:contour"]


def test_find_again_follows_deleted_changed_and_broken_files(db, scenes, tmp_path):
    for name in ("deleted", "changed", "broken", "kept"):
        write_scene(tmp_path / f"{name}.jpg", "house", name)
    db.find(tmp_path, scenes / "train/bicycle")
    (tmp_path / "deleted.jpg").unlink()
    shutil.copy(scenes / "train/bicycle/0.jpg", tmp_path / "changed.jpg")
    (tmp_path / "broken.jpg").write_bytes(b"")
    again = db.find(tmp_path, scenes / "train/bicycle")
    assert [Path(hit.key).stem for hit in again.hits] == ["changed", "kept"]
    assert [Path(failure.key).stem for failure in again.failures] == ["broken"]
