import io
import os
import struct
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageFile

from gcsearch.errors import UnreadableImageError
from gcsearch.imaging.colour import GROUND
from gcsearch.imaging.decode import MAX_FILE_BYTES, decode, encode, read_file
from gcsearch.imaging.formats import format_of
from tests.imaging.files import KINDS, difference, grey_jpeg, png, saved, scene

AREA = 50_000

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: np.rot90(a, -1),
}


def oriented(image, orientation, kind, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(image)))
    return saved(stored, kind, exif=exif.tobytes(), **options)


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_each_format_gives_the_picture(kind, mode, options):
    image = scene().convert(mode)
    picture = decode(saved(image, kind, **options), AREA)
    assert (picture.width, picture.height) == (160, 120)
    assert picture.pixels.dtype == np.uint8
    assert difference(picture.pixels, image.convert("RGB")) < 5


@pytest.mark.parametrize("kind", ["EPS", "PCX", "ICO"])
def test_other_formats_of_pillow_are_refused(kind):
    with pytest.raises(UnreadableImageError, match="not an image in a known format"):
        decode(saved(scene(), kind), AREA)


def test_heic_without_the_extra_names_it(monkeypatch):
    data = saved(scene(), "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableImageError, match=r"\.\[heic\]"):
        decode(data, AREA)


@pytest.mark.parametrize("text", [b"BMW 320i, 2019, blue, one owner", b"P1 is first", b"RIFF"])
def test_notes_are_not_taken_for_images(text):
    assert format_of(text) is None


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("TIFF", {}), ("WEBP", {"lossless": 1})]
)
def test_orientations_give_identical_pixels(orientation, kind, options):
    image = scene(203, 131)
    picture = decode(oriented(image, orientation, kind, **options), 500)
    assert (picture.width, picture.height) == (203, 131)
    assert_array_equal(picture.pixels, decode(image, 500).pixels)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "AVIF", "HEIF"])
def test_orientations_of_lossy_files_line_up(orientation, kind):
    # One pixel past a multiple of 8, where a JPEG decoded at an eighth has most to spare.
    image = scene(401, 241).convert("L").convert("RGB")
    picture = decode(oriented(image, orientation, kind, quality=95), 1000)
    assert (picture.width, picture.height) == (401, 241)
    assert difference(picture.pixels, decode(image, 1000).pixels) < 2


def test_real_photos_in_each_orientation_agree(shared_data):
    pictures = [decode(path, AREA) for path in sorted(shared_data.glob("formats/exif/*.jpg"))]
    assert len(pictures) == 9
    assert len({(picture.width, picture.height) for picture in pictures}) == 1
    # Each has its number written on it.
    assert max(difference(picture.pixels, pictures[1].pixels) for picture in pictures) < 2


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_damaged_exif_is_ignored(exif):
    assert decode(saved(scene(), "JPEG", exif=exif), AREA).width == 160


def test_a_large_photo_and_its_small_copies_agree(shared_data):
    with Image.open(shared_data / "formats/exif/Landscape_1.jpg") as photo:
        large = photo.resize((6000, 4000))
    expected = decode(saved(large, "JPEG", quality=92), AREA).pixels
    for size in [(600, 400), (1110, 740)]:
        copy = saved(large.resize(size), "JPEG", quality=92)
        assert difference(decode(copy, AREA).pixels, expected) < 1.5


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
class TestJpegEnds:
    @pytest.mark.parametrize(
        "change", [lambda d: d[:-2], lambda d: d[:-1], lambda d: d + b"\xff\xdavideo" * 99]
    )
    def test_only_the_end_differs(self, options, change):
        data = saved(scene(), "JPEG", **options)
        assert_array_equal(decode(change(data), AREA).pixels, decode(data, AREA).pixels)

    @pytest.mark.parametrize("share", [0.05, 0.3, 0.5, 0.7, 0.95])
    @pytest.mark.parametrize("padding", [b"", bytes(50_000)], ids=["cut", "zero-filled"])
    def test_lost_data_is_an_error(self, options, share, padding, monkeypatch):
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # As many hosts have it.
        data = saved(scene(400, 300), "JPEG", comment=b"thumbnail\xff\xd9", **options)
        with pytest.raises(UnreadableImageError, match="cut short"):
            decode(data[: int(len(data) * share)] + padding, AREA)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bits_are_scaled(kind):
    grey = np.asarray(scene().convert("L"))
    data = saved(Image.fromarray(grey.astype(np.uint16) * 257), kind)
    assert_array_equal(decode(data, AREA).pixels[:, :, 1], grey)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_hidden_colours_make_no_edges(kind):
    image = scene()
    image.putalpha(0)
    image.paste((255, 0, 0, 255), (0, 0, 80, 120))
    pixels = decode(saved(image, kind, lossless=True, exact=True), 1200).pixels
    assert (pixels[:, :18] == (255, 0, 0)).all()
    assert (pixels[:, 22:] == GROUND).all()


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (1, 0, b"\x80", b"\0\1"),
        (2, 0, b"\x80", b"\0\2"),
        (4, 0, b"\x70", b"\0\7"),
        (8, 0, b"\x07\0", b"\0\7"),
        (16, 0, b"\x12\x34\0\0", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3 + bytes(6), b"\x12\x34" * 3),
    ],
)
def test_a_png_colour_key_is_transparent_at_every_depth(depth, colour_type, row, key):
    data = png(2, 1, depth, colour_type, b"\0" + row, tRNS=key)
    assert_array_equal(decode(data, AREA).pixels, [[GROUND, (0, 0, 0)]])


def test_png_suite(shared_data):
    folder = shared_data / "formats/png"
    pixels = {path.stem: decode(path, AREA).pixels for path in folder.glob("*.png")}
    assert len(pixels) == 39
    for name, values in pixels.items():
        assert values.std() > 20, name
        if name.startswith("tb"):
            assert tuple(values[0, 0]) == GROUND, name
        else:
            assert_array_equal(values, pixels[name.replace("basi", "basn")])


def test_a_200_megapixel_jpeg_is_decoded_at_reduced_size(recwarn):
    picture = decode(grey_jpeg(16320, 12240), AREA)
    assert (picture.width, picture.height) == (16320, 12240)
    assert (picture.pixels == 128).all()
    assert not recwarn


def test_an_image_over_the_limit_is_refused_from_its_header():
    jpeg = saved(scene(), "JPEG").replace(struct.pack(">HH", 120, 160), b"\xea\x60" * 2)
    with pytest.raises(UnreadableImageError, match=r"60000 x 60000 .* 300 megapixels"):
        decode(jpeg, AREA)
    with pytest.raises(UnreadableImageError, match="175 megapixels"):
        decode(png(20_000, 20_000, 8, 2), AREA)


@given(st.integers(1, 3000), st.integers(1, 300), st.integers(1, 60_000), st.booleans())
def test_any_size_is_reduced_in_proportion(width, height, area, tall):
    if tall:
        width, height = height, width
    picture = decode(Image.new("L", (width, height), 77), area)
    rows, columns, channels = picture.pixels.shape
    scale = min(1, (area / width / height) ** 0.5)
    assert (picture.width, picture.height, channels) == (width, height, 3)
    assert 1 <= rows <= height
    assert 1 <= columns <= width
    assert (columns, rows) == pytest.approx((width * scale, height * scale), abs=1)
    assert (picture.pixels == 77).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a,
        lambda a: np.asfortranarray(a),
        lambda a: a[:, :, ::-1].copy()[:, :, ::-1],
        lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
        lambda a: a / 255,
        lambda a: np.dstack([a / 255, np.ones(a.shape[:2])]),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.uint16) * 257,
        lambda a: np.rint(a / 255 * 4095).astype(np.uint16),
        Image.fromarray,
    ],
)
def test_arrays_are_rgb_in_any_customary_range(form):
    pixels = np.asarray(scene())
    assert_array_equal(decode(form(pixels), AREA).pixels, pixels)


@pytest.mark.parametrize(
    ("array", "grey"),
    [
        (np.array([[0, 9]], np.uint8), [0, 9]),
        (np.array([[[0], [9]]], np.uint8), [0, 9]),
        (np.array([[False, True]]), [0, 255]),
        (np.array([[-0.02, 0.2, 1.03]]), [0, 51, 255]),
        (np.array([[-2.0, -1.2, 2.0]]), [0, 51, 255]),
        (np.array([[-3.0, -3.0]]), [0, 0]),
    ],
)
def test_grey_arrays(array, grey):
    assert decode(array, AREA).pixels.tolist() == [[[value] * 3 for value in grey]]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 20, 20)), r"shape \(3, 20, 20\)"),
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "empty"),
        (np.full((2, 2), np.nan), "NaN"),
        (np.full((2, 2), "a"), "give numbers"),
    ],
)
def test_arrays_that_are_not_images(array, message):
    with pytest.raises(UnreadableImageError, match=message):
        decode(array, AREA)


def test_a_callers_image_is_turned_but_left_as_it_was():
    image = Image.open(io.BytesIO(oriented(scene(), 6, "JPEG")))
    assert decode(image, 100).width == 160
    assert image.size == (120, 160)


SAMPLES = [saved(scene(40, 30), kind) for kind in ["JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM"]]


@given(st.sampled_from(SAMPLES), st.integers(0, 400), st.binary(max_size=3), st.booleans())
def test_damage_gives_a_picture_or_our_error(data, place, patch, cut):
    damaged = data[:place] + patch + (b"" if cut else data[place + len(patch) :])
    try:
        outcome = decode(damaged, AREA).pixels.ndim
    except UnreadableImageError as error:
        outcome = len(str(error))
    assert outcome > 0


def test_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        pictures = list(pool.map(lambda data: decode(data, 300), SAMPLES * 10))
    for data, picture in zip(SAMPLES * 10, pictures, strict=True):
        assert_array_equal(picture.pixels, decode(data, 300).pixels)


def test_encode_keeps_the_picture():
    pixels = np.asarray(scene())
    assert difference(decode(encode(pixels), AREA).pixels, pixels) < 4
    longest = decode(np.zeros((1, 500_000), np.uint8), AREA).pixels
    assert decode(encode(longest), 10**6).pixels.shape == longest.shape


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "directory"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.symlink_to("gone"), "link to something that does not exist"),
        (os.mkfifo, "pipe"),
    ],
)
def test_unreadable_paths_give_their_cause(tmp_path, make, message):
    make(tmp_path / "a.jpg")
    with pytest.raises(UnreadableImageError, match=message):
        decode(tmp_path / "a.jpg", AREA)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    tracemalloc.start()
    with pytest.raises(UnreadableImageError, match="limit of 1 GiB"):
        read_file(tmp_path / "a.jpg")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < MAX_FILE_BYTES / 10
