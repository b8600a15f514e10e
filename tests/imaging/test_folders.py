import errno
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcsearch.imaging.folders import Found, Problem, key_for, path_for, walk

JPEG = b"\xff\xd8\xff\xe0 and so on"


def make(root, *names, content=JPEG):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def names(root, kind=Found):
    return [str(Path(item.path).relative_to(root)) for item in walk(root) if isinstance(item, kind)]


def test_images_come_depth_first_and_by_name(tmp_path):
    expected = ["a b.JPG", "b/1.png", "b/c/2.jpg", "b/d.jpg", "é.jpg", "\udce9.jpg", "🚲.jpg"]
    make(tmp_path, *reversed(expected))
    assert names(tmp_path) == expected


def test_a_found_file_has_its_absolute_path_size_and_time(tmp_path, monkeypatch):
    make(tmp_path, "a.jpg")
    os.utime(tmp_path / "a.jpg", ns=(0, 1_234_000_000_000))
    monkeypatch.chdir(tmp_path)
    expected = [Found(str(tmp_path / "a.jpg"), len(JPEG), 1_234_000_000_000)]
    assert list(walk(Path())) == list(walk(Path("a.jpg"))) == expected


def test_content_decides(tmp_path):
    make(tmp_path, "download", "photo.dat", "photo.txt", "raw.NEF")
    make(tmp_path, "a.json", "a.xmp", "jpg", "Thumbs.db", "broken.jpg", content=b"{}")
    make(tmp_path, "clip.mp4", content=b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom")
    assert names(tmp_path) == ["broken.jpg", "download", "photo.dat", "photo.txt"]


def test_hidden_files_and_thumbnails_are_skipped_unless_asked_for(tmp_path):
    skipped = ["._a.jpg", ".thumbnails/a.jpg", "@eaDir/a.jpg", "x/__MACOSX/a.jpg", "Thumbs/a.jpg"]
    make(tmp_path, "a.jpg", *skipped)
    assert names(tmp_path) == ["a.jpg"]
    assert names(tmp_path / ".thumbnails") == ["a.jpg"]


def test_links_are_followed_once(tmp_path):
    make(tmp_path, "root/z/a.jpg", "root/.store/c.jpg", "outside/sub/b.jpg", "beside.jpg")
    links = {"alias": "z", "loop": ".", "up": "..", "out": "../outside", "out2": "../outside/sub"}
    for name, target in (links | {"file.jpg": "z/a.jpg", "shown": ".store"}).items():
        (tmp_path / "root" / name).symlink_to(target)
    (tmp_path / "outside/sub/again").symlink_to("..")
    assert names(tmp_path / "root") == ["file.jpg", "out/sub/b.jpg", "shown/c.jpg", "z/a.jpg"]
    assert names(tmp_path / "root", Problem) == []


def test_what_cannot_be_read_is_a_problem(tmp_path):
    (tmp_path / "drive").symlink_to("unmounted")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    os.mkfifo(tmp_path / "queue")
    causes = {Path(problem.path).name: problem.cause for problem in walk(tmp_path)}
    assert list(causes) == ["drive", "loop.jpg", "pipe.jpg"]
    assert "does not exist" in causes["drive"]
    assert "symbolic links" in causes["loop.jpg"]
    assert "pipe" in causes["pipe.jpg"]


def test_a_missing_root_is_a_problem(tmp_path):
    assert list(walk(tmp_path / "x")) == [Problem(str(tmp_path / "x"), "no such file or directory")]


def test_a_closed_folder_does_not_end_the_walk(tmp_path, monkeypatch):
    make(tmp_path, "closed/a.jpg", "open/b.jpg")
    scandir = os.scandir

    def guarded(path):  # Permissions would not stop root, as whom containers run the tests.
        if str(path).endswith("closed"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert (names(tmp_path, Problem), names(tmp_path)) == (["closed"], ["open/b.jpg"])


@pytest.mark.parametrize(
    "path", ["/a b/é🚲.jpg", r"C:\xmas\1.jpg", r"\\nas\photos\x1.jpg", "5%.jpg"]
)
def test_ordinary_names_are_their_own_keys(path):
    assert key_for(path) == path


def test_a_stray_byte_and_its_escape_have_different_keys():
    assert key_for("caf\udce9.jpg") == r"caf\xe9.jpg"
    assert key_for(r"caf\xe9.jpg") == r"caf\x5cxe9.jpg"


@given(
    st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3", b"\xa9"]) | st.binary())
)
def test_keys_are_text_and_reversible(pieces):
    path = os.fsdecode(b"".join(pieces))
    assert path_for(key_for(path).encode().decode()) == path
