"""Thresholds and corrections."""

import json
from statistics import fmean


def test_match_means_the_same_everywhere(photos, cli, sql):
    (model,) = photos.models()
    hits = photos.search("bicycle", None)
    matches = [hit.key for hit in hits if hit.score >= model.threshold]
    assert 0 < len(matches) < len(hits) / 2
    assert [hit.key for hit in hits if hit.match] == matches
    assert [
        h["key"] for h in cli("search", "bicycle", "--all", "--matches", "--json").json()
    ] == matches
    for function in ("search", "scan"):
        rows = sql(f"SELECT key FROM gcsearch.{function}('bicycle') WHERE match")
        assert {key for (key,) in rows} == set(matches)
    for hit in (hits[0], hits[-1]):
        assert sql("SELECT match FROM gcsearch.locate('bicycle', %s)", hit.key)[0] == (hit.match,)


def test_min_score_keeps_the_images_that_reach_it(photos, cli):
    hits = photos.search("bicycle", None)
    least = hits[14].score
    listed = cli("search", "bicycle", "--all", "--min-score", repr(least), "--json").json()
    assert [hit["key"] for hit in listed] == [hit.key for hit in hits if hit.score >= least]


def test_nothing_matches_where_the_object_is_not(photos, scenes, cli):
    photos.remove([scenes / "train/bicycle", scenes / "test"])
    assert cli("search", "bicycle", "--matches") == (0, "", "Nothing here matches.\n")
    assert cli("search", "bicycle", "--matches", "--json").json() == []


def test_corrections_improve_the_ranking_of_other_images(db, shared_data):
    photos, clutter = db.collection("clutter"), shared_data / "clutter/train"
    coco = json.loads((clutter / "instances.json").read_text())
    (bicycle,) = (one["id"] for one in coco["categories"] if one["name"] == "bicycle")
    keys = {image["id"]: str(clutter / image["file_name"]) for image in coco["images"]}
    boxes = {
        keys[a["image_id"]]: a["bbox"] for a in coco["annotations"] if a["category_id"] == bicycle
    }
    catalogue, held_out = sorted(keys.values())[::4], sorted(keys.values())[1::4]

    def precision_after_training():
        photos.train("bicycle")
        photos.add(held_out)
        ranked = [hit.key in boxes for hit in photos.search("bicycle", None) if hit.key in held_out]
        photos.remove(held_out)
        return fmean(fmean(ranked[:rank]) for rank, right in enumerate(ranked, 1) if right)

    photos.add(catalogue)
    example = next(key for key in catalogue if key in boxes)
    photos.label(example, "bicycle", box=boxes[example])
    before = precision_after_training()
    for hit in photos.search("bicycle", 30):
        photos.label(hit.key, "bicycle", present=hit.key in boxes)
    after = precision_after_training()
    assert after > before + 0.05
