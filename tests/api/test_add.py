import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from gcsearch import Box, InputError, Label, NotFoundError, Region
from gcsearch.imaging.decode import encode
from tests.support import scene, write_scene


def counts(report):
    return report.added, report.updated, report.unchanged, len(report.failures)


def boxes(photos):
    return {
        os.path.basename(key): sorted((one.name, *map(round, one.region.box)) for one in labels)  # noqa: PTH119
        for key, labels in photos.labels().items()
    }


def test_a_second_add_skips_what_is_stored_and_still_labels_it(photos, scenes):
    assert counts(photos.add(scenes / "test")) == (20, 0, 0, 0)
    assert counts(photos.add(scenes / "test", label_from_folder=True)) == (0, 0, 20, 0)
    assert photos.status().labels == {"bicycle": 5, "car": 5, "house": 5, "sailboat": 5}
    assert photos.status().segments == 1


def test_bytes_arrays_and_pil_images(photos, sql):
    pixels = scene("car")[0]
    rgba = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    same = [pixels, Image.fromarray(pixels), rgba, pixels / 255]
    assert counts(photos.add(iter([*same, pixels[..., 0], encode(pixels)]))) == (3, 0, 3, 0)
    assert set(sql("SELECT width, height, path FROM gcsearch.images")) == {(400, 300, None)}


def test_adding_under_a_stored_key_replaces_the_image_and_keeps_its_labels(photos):
    pixels = scene("car")[0]
    photos.add(pixels, key=7, label="car", box=(40, 30, 200, 100))
    assert counts(photos.add(pixels[::2, ::2], key=7)) == (0, 1, 0, 0)
    assert photos.status().images == 1
    assert boxes(photos) == {"7": [("car", 20, 15, 100, 50)]}


def test_awkward_names_and_unreadable_entries(photos, tmp_path):
    names = ["two words.JPG", "café 🚲.jpg", os.fsdecode(b"latin-\xe9.jpg"), "no-extension"]
    for name in [*names, ".hidden.jpg", "._fork.jpg", "@eaDir/thumb.jpg"]:
        write_scene(tmp_path / name, "car")
    (tmp_path / "broken.jpg").write_bytes(b"not an image")
    (tmp_path / "dangling.jpg").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")

    report = photos.add(tmp_path)

    assert report.added == len(names)
    failed = [f"{tmp_path}/{name}.jpg" for name in ("broken", "dangling", "pipe")]
    assert [failure.key for failure in report.failures] == failed
    assert photos.status().failures == report.failures
    assert photos.key_of(tmp_path / names[2]) == f"{tmp_path}/latin-\\xe9.jpg"
    write_scene(tmp_path / "broken.jpg", "car")
    photos.add(tmp_path / "broken.jpg")
    assert [failure.key for failure in photos.status().failures] == failed[1:]


def test_an_interrupted_add_keeps_what_was_done_and_resumes(photos, scenes):
    def interrupt(task, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        photos.add(scenes / "test", progress=interrupt)
    assert photos.status().images == 12
    assert counts(photos.add(scenes / "test")) == (8, 0, 12, 0)


def test_an_empty_folder_creates_nothing(db, photos, tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        photos.add(tmp_path)
    with pytest.raises(NotFoundError, match="no collection"):
        photos.search("anything")
    assert db.collections() == []


def test_labels_can_be_marked_corrected_and_taken_off(photos):
    photos.add(scene("car")[0], key="k", label="car")
    photos.label("k", "car", box=(100, 75, 1000, 150))
    photos.label("k", "car")
    photos.label("k", "house", present=False)
    marked = Label("car", Region(Box(100, 75, 300, 150)))
    assert photos.labels("k") == {"k": [marked, Label("house", present=False)]}
    assert photos.unlabel("k", "house") == 1
    assert photos.labels() == {"k": [marked]}
    with pytest.raises(InputError, match="outside"):
        photos.label("k", "car", box=(500, 0, 10, 10))
    with pytest.raises(NotFoundError, match="'other'"):
        photos.label(["k", "other"], "boat")
    assert photos.labels() == {"k": [marked]}


def test_a_label_is_one_label_however_its_accents_are_encoded(photos, tmp_path):
    write_scene(tmp_path / "ve\u0301lo/1.jpg", "bicycle")
    photos.add(tmp_path, label_from_folder=True)
    photos.add(scene("bicycle", 2)[0], label="v\xe9lo")
    assert photos.status().labels == {"v\xe9lo": 2}


def test_a_manifest_as_a_spreadsheet_saves_it(photos, tmp_path):
    write_scene(tmp_path / "a.jpg", "car")
    write_scene(tmp_path / "b.jpg", "house")
    lines = ["Stock list;;;", "Key;Path;Label;Box", "sku-1;a.jpg;car;10 20 30 40", ";;;"]
    lines += ["sku-2;b.jpg;house;1 2 3 4", "sku-3;gone.jpg;;"]
    (tmp_path / "list.csv").write_text("\r\n".join(lines), "utf-8-sig")
    report = photos.add(manifest=tmp_path / "list.csv")
    assert [(one.key, "gone.jpg" in one.cause) for one in report.failures] == [("sku-3", True)]
    assert boxes(photos) == {"sku-1": [("car", 10, 20, 30, 40)], "sku-2": [("house", 1, 2, 3, 4)]}


def test_annotations_of_another_size_are_rescaled_or_reported(photos, tmp_path):
    corners = "<xmin>20</xmin><ymin>10</ymin><xmax>120</xmax><ymax>60</ymax>"
    for name, height in (("half", 150), ("square", 200)):
        write_scene(tmp_path / f"{name}.jpg", "car")
        (tmp_path / f"{name}.xml").write_text(
            f"<annotation><filename>{name}.jpg</filename>"
            f"<size><width>200</width><height>{height}</height></size>"
            f"<object><name>car</name><bndbox>{corners}</bndbox></object></annotation>"
        )
    (failure,) = photos.add(tmp_path, annotations=tmp_path).failures
    assert failure.key.endswith("square.jpg")
    assert "other proportions" in failure.cause
    assert boxes(photos) == {"half.jpg": [("car", 40, 20, 200, 100)]}


def test_masks_beside_their_images_label_them_and_are_not_indexed(photos, tmp_path):
    write_scene(tmp_path / "images/a.jpg", "car")
    mask = np.zeros((300, 400), np.uint8)
    mask[30:130, 40:240] = 255
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).save(tmp_path / "masks/a.png")
    write_scene(tmp_path / "images/b.jpg", "house")
    Image.fromarray(0 * mask).save(tmp_path / "masks/b.png")
    assert photos.add(tmp_path, annotations=tmp_path / "masks", label="car").added == 2
    assert photos.sync().added == 0
    assert boxes(photos) == {"a.jpg": [("car", 40, 30, 200, 100)]}


def test_the_same_boxes_in_each_format_give_the_same_labels(db, shared_data, tmp_path):
    samples = shared_data / "formats/annotations"
    for image in sorted((samples / "images").iterdir())[:12]:
        shutil.copy(image, tmp_path)
    coco = db.collection("coco")
    coco.add(tmp_path, annotations=samples / "coco")
    assert len(boxes(coco)) == 12
    for kind in ("pascalvoc", "yolo"):
        other = db.collection(kind)
        other.add(tmp_path)
        assert other.annotate(samples / kind).images == 12
        assert boxes(other) == boxes(coco)


def test_what_is_not_an_image_is_named_and_the_rest_are_stored(photos):
    content = encode(scene("car")[0])
    cut_short = Image.open(io.BytesIO(content[:2000]))
    given = {"none": None, "file": io.BytesIO(content), "buffer": memoryview(content), "int": 7}
    report = photos.add(given)
    assert report.added == 2
    assert [one.cause.split(";")[0] for one in report.failures] == [
        "NoneType is not an image",
        "int is not an image",
    ]
    assert counts(photos.add(io.BytesIO(content))) == (1, 0, 0, 0)
    assert "cut short" in photos.add(cut_short).failures[0].cause


def test_a_generator_may_refill_one_array(photos):
    def frames():
        frame = np.empty_like(scene("car")[0])
        for name in ("car", "house", "sailboat"):
            frame[:] = scene(name)[0]
            yield frame

    assert counts(photos.add(frames())) == (3, 0, 0, 0)


def test_a_generator_may_close_each_pil_image(photos, scenes):
    def opened():
        for path in (scenes / "test/car").iterdir():
            with Image.open(path) as image:
                yield image

    assert counts(photos.add(opened())) == (5, 0, 0, 0)


def test_arguments_of_the_wrong_kind_are_named(db, photos):
    with pytest.raises(InputError, match="not NoneType"):
        photos.sync(None)
    with pytest.raises(InputError, match="not bytes"):
        db.find(".", b"an image")
    with pytest.raises(InputError, match="whole number"):
        photos.train("car", examples=2.5)
    with pytest.raises(InputError, match="manifest first"):
        photos.add(manifest="list.csv", annotations="instances.json")


def test_one_key_for_two_images_is_refused_before_any_is_added(db, photos, scenes, tmp_path):
    car, house = scenes / "test/car/0.jpg", scenes / "test/house/0.jpg"
    with pytest.raises(InputError, match="'1' is given twice"):
        photos.add({1: car, "1": house})
    manifest = tmp_path / "images.csv"
    manifest.write_text(f"path,key\n{car},\n{house},{car}\n")
    with pytest.raises(InputError, match=r"line 3.*is already that of"):
        photos.add(manifest=manifest)
    assert db.collections() == []
