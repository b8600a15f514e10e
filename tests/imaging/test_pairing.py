from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcsearch.imaging.annotations import Annotated, pair


def listed(image, source="/set/instances.json"):
    return Annotated(image, Path(source), ())


def sidecar(source, image=None, **options):
    return Annotated(image or Path(source).stem, Path(source), (), sidecar=True, **options)


@pytest.mark.parametrize(
    ("annotated", "right", "others"),
    [
        (listed("cats/1.jpg"), "/x/cats/1.jpg", ["/x/dogs/1.jpg", "/x/1.jpg"]),
        (listed("C:\\Users\\me\\cats\\1.jpg"), "/x/cats/1.jpg", ["/x/dogs/1.jpg"]),
        (listed("/old/place/1.jpg"), "/x/1.jpg", ["/x/11.jpg", "/x/1.png"]),
        (listed("IMG.JPG"), "/x/img.jpg", []),
        (listed("IMG.jpg"), "/x/IMG.jpg", ["/x/img.jpg"]),
        (listed("é.jpg"), "/x/e\u0301.jpg", ["/x/e.jpg"]),
        (listed("1.jpg", "/set/test/a.json"), "/set/test/1.jpg", ["/set/train/1.jpg"]),
        (sidecar("/s/labels/val/1.txt"), "/s/images/val/1.png", ["/s/images/train/1.png"]),
        (sidecar("/s/val/labels/1.txt"), "/s/val/images/1.png", ["/s/train/images/1.png"]),
        (sidecar("/s/a.rf.12.txt"), "/s/a.rf.12.jpg", ["/s/a.rf.jpg"]),
        (sidecar("/s/\udce9.txt"), "/s/\udce9.jpg", ["/s/é.jpg"]),
        (sidecar("/s/new.xml", "old.jpg"), "/s/new.jpg", ["/s/old.jpg"]),
        (sidecar("/s/1.xml", "a.jpg"), "/s/a.jpg", []),
        (sidecar("/s/a.xml", "a.bmp"), "/s/a.jpg", []),
        (sidecar("/s/masks/1.png"), "/s/images/1.jpg", ["/s/masks/1.png"]),
    ],
)
def test_an_annotation_finds_its_image(annotated, right, others):
    assert pair([annotated], [*others, right]).by_path == {right: [annotated]}


def test_namesakes_are_reported_not_guessed():
    pairing = pair([listed("1.jpg")], ["/x/cats/1.jpg", "/x/dogs/1.jpg"])
    assert not pairing.by_path
    assert "/x/cats/1.jpg or /x/dogs/1.jpg" in pairing.ambiguous[0].cause


def test_rivals_for_one_image_are_reported():
    pairing = pair([listed("cats/1.jpg"), listed("dogs/1.jpg")], ["/x/1.jpg"])
    assert (pairing.by_path, len(pairing.ambiguous)) == ({}, 2)


def test_the_closer_rival_wins():
    train, val = sidecar("/s/labels/train/1.txt"), sidecar("/s/labels/val/1.txt")
    pairing = pair([val, train], ["/s/images/train/1.jpg"])
    assert (pairing.by_path, pairing.unmatched) == ({"/s/images/train/1.jpg": [train]}, [val])


@pytest.mark.parametrize(
    "annotations",
    [
        [listed("1.jpg", "/set/cats.json"), listed("1.jpg", "/set/dogs.json")],
        [sidecar(f"/set/{name}/1.png", in_class_folder=True) for name in ("cat", "dog")],
    ],
)
def test_annotations_of_one_image_add_up(annotations):
    assert pair(annotations, ["/x/1.jpg"]).by_path == {"/x/1.jpg": annotations}


def test_a_namesake_in_another_folder_is_not_labelled(tmp_path):
    cat, dog = (listed(name, tmp_path / "a.json") for name in ("cats/1.jpg", "dogs/2.jpg"))
    assert cat in pair([cat, dog], ["/x/dogs/1.jpg"]).unmatched
    assert cat in pair([cat], ["/x/dogs/1.jpg", "/x/cats/2.jpg"]).unmatched
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats/1.jpg").touch()
    assert cat in pair([cat], ["/x/dogs/1.jpg"]).unmatched


NAMES = st.sets(st.lists(st.sampled_from("abA"), min_size=1, max_size=3).map("/".join))


@given(NAMES)
def test_images_in_place_are_all_paired_with_their_own(names):
    annotations = {f"/set/{name}.jpg": [listed(f"{name}.jpg")] for name in sorted(names)}
    assert pair([one for (one,) in annotations.values()], annotations).by_path == annotations


@given(NAMES, NAMES)
def test_every_annotation_is_accounted_for_once(stated, present):
    pairing = pair([listed(name) for name in stated], [f"/x/{name}.jpg" for name in present])
    paired = sum(map(len, pairing.by_path.values()))
    assert paired + len(pairing.unmatched) + len(pairing.ambiguous) == len(stated)
