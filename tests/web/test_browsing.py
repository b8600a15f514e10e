"""The parts of the Python interface that the pages stand on."""

import io

import pytest
from PIL import Image

from gcsearch import Box, InputError, Label, NotFoundError, Region
from gcsearch.records.browsing import Tally
from tests.support import scene


@pytest.fixture
def url(trained_url):
    return trained_url


def size_of(jpeg):
    return Image.open(io.BytesIO(jpeg)).size


def test_pages_cover_every_image_once_even_if_one_goes_between_them(photos):
    everything = photos.browse(1000)
    seen = photos.browse(7)
    photos.remove(seen[-1].key)
    while page := photos.browse(7, after=seen[-1].id):
        seen += page
    assert seen == everything
    assert len(seen) == 52


def test_browsing_filters_by_key_and_by_label(photos, scenes):
    photos.label(scenes / "test/car/0.jpg", "bicycle", present=False)
    assert len(photos.browse(containing="TEST/Car/")) == 5
    assert photos.browse(containing="%") == []
    counts = [len(photos.browse(label="bicycle", present=one)) for one in (None, True, False)]
    assert counts == [9, 8, 1]
    assert photos.tallies()[:2] == [Tally("bicycle", 8, 1), Tally("car", 8, 0)]


def test_a_large_picture_comes_from_the_file_only_while_that_is_unchanged(photos, tmp_path):
    path = tmp_path / "large.png"
    Image.fromarray(scene("car")[0]).resize((1000, 750)).save(path)
    photos.add(path)
    image = photos.images([path])[str(path)]
    stored = photos.picture(image.id)
    assert size_of(stored) < size_of(photos.picture(image.id, large=True)) == (1000, 750)
    Image.new("RGB", (1000, 750)).save(path)
    assert photos.picture(image.id, large=True) == stored
    path.unlink()
    assert photos.picture(image.id, large=True) == stored
    photos.remove(path)
    with pytest.raises(NotFoundError, match="no image with the id"):
        photos.picture(image.id)


def test_passing_back_what_relabel_returns_undoes_it(photos, scenes):
    key = str(scenes / "train/car/0.jpg")
    outlined = Region(Box(10, 20, 100, 50), (((10, 20), (110, 20), (60, 70)),))
    states = [[Label("toy", outlined)], [Label("toy")], [Label("toy", present=False)], []]
    history = [(photos.labels(key), photos.relabel(key, "toy", state)) for state in states]
    assert [before for _, before in history[2:]] == states[1:3]
    assert history[1][1][0].region.outline[0][2] == pytest.approx((60, 70))
    for labels, before in reversed(history):
        photos.relabel(key, "toy", before)
        assert photos.labels(key) == labels
    assert photos.labels(key) == {key: [Label("car")]}


def test_a_refused_relabelling_changes_nothing(photos, scenes):
    key = str(scenes / "train/car/0.jpg")
    for labels in (
        [Label("bus")],
        [Label("car", Region(Box(1, 1, 9, 9)), present=False)],
        [Label("car"), Label("car", present=False)],
        [Label("car", Region(Box(900, 900, 9, 9)))],
    ):
        with pytest.raises(InputError):
            photos.relabel(key, "car", labels)
    assert photos.labels(key) == {key: [Label("car")]}


def test_unsure_gives_the_unmarked_images_nearest_the_threshold(photos):
    (model,) = photos.models()
    photos.label(photos.unsure("bicycle")[0].key, "bicycle", present=False)
    marked = {image.key for image in photos.browse(label="bicycle")}
    unmarked = [hit for hit in photos.search("bicycle", None) if hit.key not in marked]
    unmarked.sort(key=lambda hit: (abs(hit.score - model.threshold), hit.key))
    assert photos.unsure("bicycle", 6) == unmarked[:6]


def test_counts_and_the_query_for_applications_agree_with_search(photos, sql):
    hits = photos.search("bicycle", None)
    cut = hits[9].score
    kept = [hit.key for hit in hits if hit.score >= cut]
    assert photos.count("bicycle", cut) == len(kept)
    assert {row[0] for row in sql(photos.search_sql("bicycle", cut))} == set(kept)
    assert len(sql(photos.search_sql("bicycle"))) == min(20, sum(hit.match for hit in hits))
    bars = photos.histogram("bicycle")
    assert (sum(bars), sum(bars[25:])) == (len(hits), photos.count("bicycle", 0.5))


def test_a_name_stays_text_in_the_query_for_applications(photos, sql):
    name = "it's 100% {odd} \\"
    sql("UPDATE gcsearch.models SET name = %s", name)
    assert len(sql(photos.search_sql(name, 0))) == 20
