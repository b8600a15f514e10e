import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gcsearch.boosting.postings import pack
from gcsearch.features import blobs, load
from gcsearch.features.histograms import RINGS, SECTORS, correlograms
from gcsearch.features.paper import fuzzy_colours
from tests.support import scene

KINDS = ["paper", "paper-grey"]


def slow_correlograms(points, attributes, references, radii):
    offsets = (points - references[:, None]) @ [1, 1j]
    degrees = np.round(np.angle(offsets, deg=True), 6) % 360
    in_sector = degrees[..., None] // 30 == np.arange(SECTORS)
    within = np.abs(offsets)[..., None, None] <= np.outer(radii, RINGS)
    in_ring = np.diff(within, prepend=False)
    return np.einsum("ipsr,ipa,pw->siraw", in_ring, in_sector, attributes)


def disc(colour=(200, 30, 30), ground=(255, 255, 255), radius=70):
    return cv2.circle(np.full((256, 256, 3), ground, np.uint8), (128, 128), radius, colour, -1)


def test_points_fall_in_cells_worked_out_by_hand():
    points = np.array([[20, 20], [36, 20], [37, 20], [19, 23], [18, 14]], np.int32)
    sums = correlograms(points, np.eye(5, dtype=np.float32), points[:1], (16.0,))
    # As (ring, sector, point). The third point is just out of reach.
    assert np.argwhere(sums[0, 0]).tolist() == [[0, 0, 0], [2, 3, 3], [3, 8, 4], [4, 0, 1]]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 80), st.sets(st.integers(4, 60), min_size=1, max_size=4))
def test_correlograms_match_their_slow_twin(seed, count, halves):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 40, (count, 2), np.int32)
    radii = tuple(half / 2 for half in sorted(halves))
    args = points, rng.random((count, 3), np.float32), points[:5], radii
    assert_allclose(correlograms(*args), slow_correlograms(*args), rtol=1e-5)


def test_a_point_is_shared_among_the_five_commonest_colours_around_it():
    greys = np.repeat(np.array([0, 16, 32, 48, 64, 255], np.uint8), [8, 6, 4, 3, 1, 3])
    shares = fuzzy_colours(greys.reshape(5, 5, 1), (16,), np.array([[2, 2]], np.int32))
    assert_allclose(shares * 24, [[8, 6, 4, 3, *[0] * 11, 3]])


@pytest.mark.parametrize("count", [2, 3, 5])
def test_k_grows_until_each_colour_has_a_cluster(count):
    stripes = np.arange(count).repeat(12) * np.ones((30, 1), int)
    noise = np.random.default_rng(0).normal(size=(*stripes.shape, 6))
    clusters = blobs.cluster((60 * np.eye(6)[stripes] + noise).astype(np.float32))
    assert len(np.unique(clusters)) == len(np.unique(stripes * 10 + clusters)) == count


def test_texture_alone_makes_a_contour_and_has_none_within():
    pixels = np.full((256, 256, 3), 119, np.uint8)
    pixels[:, 128::2], pixels[:, 129::2] = 70, 170
    points = load("paper").trace(pixels).points
    assert len(points) > 100
    assert np.abs(points[:, 0] - 63).max() <= 2


def test_a_disc_has_one_contour_with_true_tangents_and_specks_have_none():
    y, x = np.indices((100, 100)) - 49.5
    clusters = (np.hypot(x, y) < 30).astype(np.intp)
    clusters[5:10, 5:10], clusters[48:53, 48:53] = 1, 2
    points, tangents = blobs.boundaries(clusters)
    outward = (points - 49) @ [1, 1j]
    assert_allclose(np.abs(outward), 30, atol=1.3)
    assert np.abs(np.cos(tangents - np.angle(outward))).max() < 0.2
    assert len(points) > 160


@pytest.mark.parametrize(("name", "dims"), [("paper", 960), ("paper-grey", 1200)])
def test_the_setting_is_the_published_one(name, dims):
    features = load(name)
    assert (features.name, features.dims, len(features.cues())) == (name, dims, dims)
    assert_allclose(np.multiply(features.radii, 256)[[0, -1]], [65, 140])

    chequer = np.kron(np.indices((8, 8)).sum(axis=0) % 2 * 255, np.ones((32, 32)))
    busy = np.dstack([chequer] * 3).astype(np.uint8)
    tenth = len(features.trace(busy).points) // 10
    described = [features.describe(pixels) for pixels in (disc(), busy)]
    assert [one.points for one in described] == [(100,) * 7, (tenth,) * 7]
    assert described[1].levels.shape == (7 * tenth, dims)
    assert described[1].levels.max() == features.levels <= 3
    assert pack(described, [(256, 256)] * 2, features.levels).points == (tenth,) * 7


def test_only_the_grey_variant_is_blind_to_a_change_of_hue():
    red, green = disc((255, 0, 0)), disc((0, 148, 0))  # Equally light.
    for name, same in ("paper", False), ("paper-grey", True):
        describe = load(name).describe
        assert np.array_equal(describe(red).levels, describe(green).levels) == same


@pytest.mark.parametrize("name", KINDS)
def test_cues_say_where_a_contour_lies_how_it_runs_and_what_colours_meet_there(name):
    features = load(name)
    described, cues = features.describe(disc((0, 0, 0))), features.cues()
    radii = np.repeat(features.radii, described.points) * 256
    colours = set()
    for row, dim in np.argwhere(described.levels == features.levels)[::7]:
        cue, reference = cues[dim], described.positions[row] / 255 * 256 - 128
        outward = (reference + radii[row] * np.array([cue.x, cue.y])) @ [1, 1j]
        assert abs(abs(outward) - 70) < 2 * radii[row] * cue.size + 4
        if cue.colour:
            colours.add(cue.colour)
        elif radii[row] * cue.size < 8:
            assert abs(np.cos(cue.angle - np.angle(outward))) < 0.65
    assert sorted(min(colour) > 128 for colour in colours) == [False, True]
    assert all(max(colour) < 128 or min(colour) > 128 for colour in colours)


def test_contours_are_drawn_at_the_size_of_the_image():
    drawn = load("paper").contours(cv2.resize(disc(), (100, 100)))
    assert drawn.shape == (100, 100)
    assert_allclose(np.hypot(*(np.argwhere(drawn > 0.3) - 50).T), 27.3, atol=3)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 4000), (60_000, 1), (9, 9), (600, 800)])
def test_any_image_is_described_and_the_same_each_time(name, shape):
    features, pixels = load(name), cv2.resize(scene("car")[0], shape[::-1])
    described = features.describe(pixels)
    assert described.levels.shape == (sum(described.points), features.dims)
    assert_array_equal(described.levels, features.describe(pixels.copy()).levels)
    assert not any(features.describe(np.full_like(pixels, 90)).points)


@pytest.mark.parametrize(("name", "booster"), [("paper", "joint"), ("paper-grey", "adaboost")])
def test_a_collection_learns_finds_and_explains_with_them(db, sql, name, booster):
    photos = db.collection("published")
    photos.init(name)
    for label, count in ("bicycle", 6), ("house", 6), ("car", 6):
        for variant in range(count):
            pixels, box = scene(label, variant)
            photos.add({f"{label}/{variant}": pixels})
            photos.label(f"{label}/{variant}", label, box=box)
    photos.train("bicycle", booster=booster)
    kinds = ["bicycle", "house", "car", "balloon"]
    photos.add({f"new/{kind}/{n}": scene(kind, n)[0] for kind in kinds for n in range(10, 14)})
    scores = {hit.key: hit.score for hit in photos.search("bicycle", None)}
    assert dict(sql("SELECT key, score FROM gcsearch.scan('bicycle', 'published')")) == scores
    ranked = [key for key in scores if key.startswith("new/")]
    assert sum("bicycle" in key for key in ranked[:4]) >= 3
    assert photos.explain("bicycle", ranked[0]).parts
