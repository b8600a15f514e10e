"""Each kind of image file, from a folder to the picture that is stored."""

import io
import sys

import numpy as np
import pytest
from PIL import Image

from gcsearch.imaging.colour import GROUND
from gcsearch.imaging.decode import encode
from tests.imaging.files import KINDS, difference, grey_jpeg, png, saved, scene


@pytest.fixture
def stored(photos, sql):
    """Adds files, all of which must go in, and gives the stored pixels of each."""

    def add(folder):
        assert photos.add(folder).failures == []
        rows = sql("SELECT key, jpeg FROM gcsearch.images JOIN gcsearch.pictures ON image_id = id")
        return {
            key.removeprefix(f"{folder}/"): np.asarray(Image.open(io.BytesIO(jpeg)))
            for key, jpeg in rows
        }

    return add


def test_every_kind_of_file_gives_its_picture_whatever_it_is_called(stored, tmp_path):
    picture, grey = scene(), scene().convert("L")
    files = [
        (saved(picture.convert(mode), kind, **options), picture.convert(mode))
        for kind, mode, options in KINDS
    ]
    jpeg = saved(picture, "JPEG")
    files += [(jpeg[:-2], picture), (jpeg + b"a motion photo's video", picture)]
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    files += [(saved(deep, kind), grey) for kind in ("PNG", "TIFF", "PPM")]
    cut_out, flat = picture.convert("RGBA"), picture.copy()
    cut_out.putalpha(Image.new("L", (80, 120), 255).crop((0, 0, 160, 120)))
    flat.paste(GROUND, (80, 0, 160, 120))
    files += [(saved(cut_out, kind, lossless=True, exact=True), flat) for kind in ("PNG", "WEBP")]
    names = [f"{number}{['.JPG', '.png', ''][number % 3]}" for number in range(len(files))]
    for name, (content, _) in zip(names, files, strict=True):
        (tmp_path / name).write_bytes(content)

    pixels = stored(tmp_path)

    for name, (_, expected) in zip(names, files, strict=True):
        as_stored = Image.open(io.BytesIO(encode(np.asarray(expected.convert("RGB")))))
        assert difference(pixels[name], as_stored) < 5, name


def test_the_png_suite(stored, shared_data):
    pixels = stored(shared_data / "formats/png")
    assert len(pixels) == 39
    for name, values in pixels.items():
        assert values.std() > 20, name
        if name.startswith("tb"):
            assert difference(values[0, 0], GROUND) < 10, name


def test_real_photos_in_each_orientation(stored, shared_data, sql):
    first, *others = stored(shared_data / "formats/exif").values()
    assert [difference(first, other) < 3 for other in others] == [True] * 8
    assert sql("SELECT DISTINCT width, height FROM gcsearch.images") == [(1800, 1200)]


def test_200_megapixels_go_in_and_what_cannot_is_explained(photos, sql, tmp_path, monkeypatch):
    (tmp_path / "phone.jpg").write_bytes(grey_jpeg(16320, 12240))
    refused = {
        "cut.jpg": (saved(scene(), "JPEG")[:2000], "cut short"),
        "huge.jpg": (grey_jpeg(20_000, 16_000), "limit of 300 megapixels"),
        "huge.png": (png(20_000, 20_000, 8, 2), "limit of 175 megapixels"),
        "phone.heic": (saved(scene(), "HEIF"), ".[heic]"),
    }
    for name, (content, _) in refused.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)

    causes = {failure.key: failure.cause for failure in photos.add(tmp_path).failures}

    assert sql("SELECT width, height FROM gcsearch.images") == [(16320, 12240)]
    for name, (_, cause) in refused.items():
        assert cause in causes[str(tmp_path / name)]
