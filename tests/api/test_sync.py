import os
import shutil

import pytest

from tests.support import write_scene


@pytest.fixture
def root(photos, tmp_path):
    """Three synced files, each labelled with what it shows."""
    for name in ("car", "house", "sailboat"):
        write_scene(tmp_path / "photos/2020" / f"{name}.jpg", name)
    photos.add(tmp_path / "photos")
    for name in ("car", "house", "sailboat"):
        photos.label(tmp_path / "photos/2020" / f"{name}.jpg", name, box=(10, 20, 30, 40))
    return tmp_path / "photos"


def counts(report):
    return report.added, report.updated, report.moved, report.unchanged


def names(photos, root):
    return {os.path.relpath(key, root): found[0].name for key, found in photos.labels().items()}


def test_only_what_changed_is_read(photos, root):
    same = root / "2020/sailboat.jpg"
    before = same.stat()
    same.write_bytes(bytes(before.st_size))  # It would fail to decode, were it read.
    os.utime(same, ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime(root / "2020/house.jpg", (1, 1))
    write_scene(root / "2020/car.jpg", "car", "edited")
    write_scene(root / "2021/new.jpg", "car", "new")

    report = photos.sync()

    assert (counts(report), report.failures) == ((1, 1, 0, 2), [])
    assert names(photos, root)["2020/car.jpg"] == "car"
    assert counts(photos.sync()) == (0, 0, 0, 4)


@pytest.mark.parametrize("command", ["sync", "add"])
def test_a_moved_file_keeps_its_labels_and_postings(photos, root, sql, command):
    postings = "SELECT DISTINCT segment_id, xmin::text FROM gcsearch.postings"
    before, labels = sql(postings), photos.labels(root / "2020/car.jpg")
    (root / "2020/car.jpg").rename(root / "renamed.jpg")
    assert counts(getattr(photos, command)(root)) == (0, 0, 1, 2)
    assert sql(postings) == before
    assert photos.check().damage == []
    assert list(photos.labels(root / "renamed.jpg").values()) == list(labels.values())


def test_labels_follow_pictures_when_names_are_swapped_or_reused(photos, root):
    car, house, boat = (root / "2020" / f"{name}.jpg" for name in ("car", "house", "sailboat"))
    car.rename(root / "spare")
    house.rename(car)
    (root / "spare").rename(house)
    boat.rename(root / "old.jpg")
    write_scene(boat, "bicycle")
    assert counts(photos.sync()) == (1, 0, 3, 0)
    expected = {"2020/car.jpg": "house", "2020/house.jpg": "car", "old.jpg": "sailboat"}
    assert names(photos, root) == expected


@pytest.mark.parametrize("command", ["sync", "add"])
def test_a_renamed_library_is_followed(photos, root, command):
    before = names(photos, root)
    renamed = root.rename(root.with_name("pictures"))
    assert counts(getattr(photos, command)(renamed)) == (0, 0, 3, 0)
    assert names(photos, renamed) == before
    assert photos.sync().failures == []


def test_a_chosen_key_survives_a_move(photos, root):
    write_scene(root / "bike.jpg", "bicycle")
    photos.add(root / "bike.jpg", key="sku-1")
    (root / "bike.jpg").rename(root / "2020/bike.jpg")
    assert counts(photos.sync()) == (0, 0, 1, 3)
    assert photos.key_of(root / "2020/bike.jpg") == "sku-1"


def test_copies_stay_separate(photos, root):
    shutil.copy(root / "2020/car.jpg", root / "copy.jpg")
    assert counts(photos.sync()) == (1, 0, 0, 3)
    assert "copy.jpg" not in names(photos, root)


def test_new_files_are_labelled_as_their_folder_was(photos, tmp_path):
    write_scene(tmp_path / "car/1.jpg", "car")
    photos.add(tmp_path, label_from_folder=True)
    write_scene(tmp_path / "house/1.jpg", "house")
    photos.sync()
    assert photos.status().labels == {"car": 1, "house": 1}


def test_deleted_files_go_only_when_asked(photos, root):
    (root / "2020/car.jpg").unlink()
    write_scene(root / "new.jpg", "bicycle")
    report = photos.sync(prune=True, dry_run=True)
    assert (report.missing.keys, report.missing.labels) == ([str(root / "2020/car.jpg")], 1)
    assert (report.added, photos.status().images) == (1, 3)
    assert photos.sync().missing == report.missing
    assert photos.status().images == 4
    assert photos.sync(prune=True).pruned
    assert photos.status().labels == {"house": 1, "sailboat": 1}


@pytest.mark.parametrize("mount", [".", "2020"])
@pytest.mark.parametrize("left", ["nothing", "an empty folder", "a dangling link"])
def test_nothing_is_removed_when_a_drive_is_not_mounted(photos, root, mount, left):
    shutil.rmtree(root / mount)
    if left == "an empty folder":
        (root / mount).mkdir()
    elif left == "a dangling link":
        (root / mount).symlink_to("/nowhere/at/all")
    report = photos.sync(prune=True)
    assert report.missing.keys == []
    assert any("images are kept" in failure.cause for failure in report.failures)
    assert photos.status().images == 3


def test_removing_a_folder_forgets_it(photos, root):
    assert photos.remove(root, dry_run=True).labels == 3
    assert photos.status().images == 3
    assert len(photos.remove(root).keys) == 3
    assert counts(photos.sync()) == (0, 0, 0, 0)


def test_a_key_that_reads_like_a_folder_does_not_end_its_syncing(photos, root, monkeypatch):
    monkeypatch.chdir(root.parent)
    photos.add(root / "2020/car.jpg", key=root.name)
    assert photos.remove(root.name).keys == [root.name]
    write_scene(root / "new.jpg", "bicycle")
    assert photos.sync().added == 1


def test_all_keys_of_one_file_follow_it(photos, root):
    photos.add(dict.fromkeys(["sku-1", "sku-2"], root / "2020/car.jpg"), label="stock")
    (root / "2020/car.jpg").rename(root / "car.jpg")
    report = photos.sync(prune=True)
    assert (counts(report), report.missing.keys) == ((0, 0, 3, 2), [])
    assert photos.labels(root).keys() >= {"sku-1", "sku-2", str(root / "car.jpg")}


def test_an_overwritten_image_goes_only_when_asked(photos, root):
    (root / "2020/car.jpg").rename(root / "2020/house.jpg")
    assert photos.sync(dry_run=True).missing.labels == 1
    report = photos.sync()
    assert (counts(report), report.missing.labels) == ((0, 0, 1, 1), 1)
    assert names(photos, root)["2020/house.jpg"] == "car"
    assert photos.status().labels == {"car": 1, "house": 1, "sailboat": 1}
    assert photos.sync(prune=True).missing == report.missing
    assert photos.status().labels == {"car": 1, "sailboat": 1}


def test_pruning_one_folder_spares_a_file_that_moved_to_another(photos, root):
    write_scene(root / "2021/bike.jpg", "bicycle")
    photos.sync()
    (root / "2020/car.jpg").rename(root / "2021/car.jpg")
    write_scene(root / "2021/new.jpg", "car", "new")
    report = photos.sync(root / "2020", prune=True)
    assert (counts(report), report.missing.keys) == ((0, 0, 1, 2), [])
    assert names(photos, root)["2021/car.jpg"] == "car"


@pytest.mark.parametrize("inner", [".hidden", "thumbs", "2021"])
def test_a_folder_added_within_another_is_synced(photos, root, inner):
    write_scene(root / inner / "1.jpg", "bicycle")
    photos.add(root / inner, label="bicycle")
    write_scene(root / inner / "2.jpg", "bicycle", 2)
    assert counts(photos.sync()) == (1, 0, 0, 4)
    assert photos.status().labels["bicycle"] == 2


def test_a_file_that_became_unreadable_keeps_its_labels_until_it_is_mended(photos, root):
    before, content = photos.labels(), (root / "2020/car.jpg").read_bytes()
    (root / "2020/car.jpg").write_bytes(content[:500])
    assert [one.key for one in photos.sync(prune=True).failures] == [str(root / "2020/car.jpg")]
    (root / "2020/car.jpg").write_bytes(content)
    assert counts(photos.sync()) == (0, 0, 0, 3)
    assert (photos.labels(), photos.status().failures) == (before, [])


def test_a_failure_that_sync_does_not_try_again_stays_listed(photos, root):
    (broken := root.parent / "broken.jpg").write_bytes(b"")
    failures = photos.add(broken).failures
    photos.sync()
    assert photos.status().failures == failures != []
    broken.unlink()
    photos.sync()
    assert photos.status().failures == []


def test_adding_a_folder_again_keeps_corrections(photos, root):
    photos.add(root, label_from_folder=True)
    photos.label(root / "2020/car.jpg", "2020", present=False)
    photos.add(root, label_from_folder=True)
    assert photos.status().labels["2020"] == 2
    photos.add(root / "2020/car.jpg", label="2020")
    assert photos.status().labels["2020"] == 3
