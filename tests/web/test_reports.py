"""Reports, opened from their files in a browser."""

import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from playwright.sync_api import expect

from gcsearch.records.likeness import DistanceEvaluation, Quality
from gcsearch.web import reports
from gcsearch.web.names import shareable
from tests.support import scene

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture
def url(trained_url):
    return trained_url


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


def opened(page, path):
    page.goto(path.as_uri())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page


def test_search_shows_its_hits_with_boxes_and_relative_names(cli, page, scenes, out):
    outcome = cli("search", "bicycle", "--all", "--json", "--report", out)
    hits = outcome.json()
    assert str(out) in outcome.err
    assert str(scenes.parent) not in out.read_text()
    names = opened(page, out).locator(".name").all_inner_texts()
    assert names == [hit["key"].removeprefix(f"{scenes}/") for hit in hits]
    box = page.locator("rect").first
    assert [int(box.get_attribute(side)) for side in ("x", "y", "width", "height")] == hits[0][
        "box"
    ]


def test_find_shows_its_examples_and_no_metadata(cli, page, scenes, tmp_path, out):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "a secret"
    example = tmp_path / f"{MARKUP}.jpg"
    Image.fromarray(scene("car")[0]).save(example, exif=exif, comment="a secret")
    assert (
        cli("find", scenes / "test", "--like", example, "--limit", 4, "--report", out).status == 0
    )
    thumbnails = re.findall(r"base64,([^\"]+)", out.read_text())
    assert len(thumbnails) == 5
    assert not any(b"secret" in base64.b64decode(thumbnail) for thumbnail in thumbnails)
    expect(opened(page, out).locator(".name").first).to_have_text(example.name)


def test_evaluate_shows_its_figures_and_curves(cli, photos, page, scenes, out):
    photos.label(scenes / "test/bicycle", "bicycle")
    on = "--on", scenes / "test", "--assume-absent"
    result = cli("evaluate", "bicycle", *on, "--json", "--report", out).json()
    assert str(scenes.parent) not in out.read_text()
    expect(opened(page, out).locator("dd").first).to_have_text(f"{result['average_precision']:.3f}")
    expect(page.locator(".chart polyline")).to_have_count(2)


def test_similar_shows_the_query_and_its_neighbours(cli, page, scenes, out):
    query = scenes / "test/car/0.jpg"
    for how in ((), ("--key",)):
        near = cli("similar", query, *how, "--limit", 6, "--json", "--report", out).json()
        assert str(scenes.parent) not in out.read_text()
        expect(opened(page, out).locator("h1")).to_have_text("Images like 0.jpg")
        assert page.locator(".score").all_inner_texts() == [f"{n['distance']:.2f}" for n in near]


def test_the_confusion_matrix_holds_every_image(photos, page, out):
    quality = Quality(2, 0.75, 0.5, 0.5, 0.25)
    result = DistanceEvaluation(2, 4, 0.75, 0.5, [MARKUP, "car"], [[2, 0], [1, 1]], [quality])
    reports.Report(photos, out).of_classes(result)
    cells = opened(page, out).locator(".confusion g")
    assert cells.locator("text").all_text_contents() == ["2", "1", "1"]
    assert cells.locator("title").all_text_contents()[1] == f"car taken for {MARKUP}"


def test_a_title_stays_text_and_a_long_ranking_says_that_it_is_cut(photos, page, out, monkeypatch):
    monkeypatch.setattr(reports, "MOST_RESULTS", 3)
    reports.Report(photos, out).of_hits(MARKUP, photos.search("bicycle", None))
    expect(opened(page, out).locator("h1")).to_have_text(MARKUP)
    expect(page.locator("header")).to_contain_text("52 images, best first, of which the first 3")
    expect(page.locator("figure")).to_have_count(3)


def test_a_bad_path_is_refused_before_the_work(cli, db, scenes, tmp_path):
    photo = tmp_path / "photo.jpg"
    photo.write_bytes(b"precious")
    for target, cause in ((photo, "must end in .html"), (tmp_path / "no/out.html", "no folder")):
        outcome = cli("find", scenes, "--like", scenes / "test/car", "--report", target)
        assert (outcome.status, cause in outcome.err) == (1, True)
    assert (photo.read_bytes(), db.collections()) == (b"precious", ["default"])


@pytest.mark.parametrize(
    "names",
    [
        {"/home/me/photos/2024/a.jpg": "2024/a.jpg", "/home/me/photos/b.jpg": "b.jpg"},
        {"/home/me/a.jpg": "a.jpg", "/home/you/b.jpg": "b.jpg", "/srv/shop/c.jpg": "c.jpg"},
        {"/mnt/c/Users/me/a.jpg": "a.jpg", "/mnt/d/b.jpg": "b.jpg", "/c.jpg": "c.jpg"},
        {"sku-42": "sku-42", "shoes/7": "shoes/7"},
    ],
)
def test_names_leave_out_where_the_files_lie(names):
    assert shareable(names) == names


_PARTS = st.lists(st.sampled_from(["home", "Users", "me", "a\n", "b"]), min_size=1, max_size=5)


@given(st.lists(_PARTS.map(lambda parts: "/" + "/".join(parts))))
def test_a_name_is_the_end_of_its_path(paths):
    assert all(path.endswith(f"/{name}") for path, name in shareable(paths).items())
