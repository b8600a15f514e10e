"""The served pages, used in Chromium as a person would."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from gcsearch import Label
from gcsearch.imaging.decode import encode
from tests.support import scene

MARKUP = '<img src=x onerror="alert(1)"> & #1/..?'


@pytest.fixture
def url(trained_url):
    return trained_url


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tile_of(page, key):
    return page.locator(".tile").filter(has=page.get_by_title(str(key), exact=True))


def shown_keys(page):
    return page.locator(".tile .name").evaluate_all("names => names.map(name => name.title)")


def drop(page, name, content):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], name));
            return files;
        }""",
        [name, list(content)],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def drag_around(page, box, size=(400, 300)):
    frame = page.locator(".drawable").bounding_box()
    scale = min(frame["width"] / size[0], frame["height"] / size[1])
    centre = np.array([frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2])
    start = centre + (np.array(box[:2]) - np.array(size) / 2) * scale
    drag(page, start, start + np.array(box[2:]) * scale)


def test_the_whole_loop(page, address, photos, scenes):
    """Box a picture, see results, correct them by click and by key, undo, retrain."""
    name, example = MARKUP, scenes / "test/sailboat/0.jpg"
    photos.remove(scenes / "train")
    page.goto(address)
    tile_of(page, example).locator(".frame").click()
    drag_around(page, scene("sailboat", "test/0")[1])
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page.locator(".score")).to_have_count(20)
    expect(page.locator("h1")).to_have_text(name)
    first = photos.search(name)
    assert shown_keys(page) == [hit.key for hit in first]
    assert page.locator(".score").all_inner_texts() == [f"{hit.score:.2f}" for hit in first]
    drawn = tile_of(page, first[1].key).locator("rect")
    assert tuple(int(drawn.get_attribute(side)) for side in first[1].box._fields) == first[1].box

    page.get_by_role("link", name="Least sure").click()
    expect(page.locator(".score")).to_have_count(19)
    unsure = [hit.key for hit in photos.unsure(name)]
    assert shown_keys(page) == unsure
    page.keyboard.press("ArrowRight")
    for key in unsure[:6]:
        page.keyboard.press("y" if "sailboat" in key else "n")
    mistake = tile_of(page, unsure[6])
    mistake.get_by_role("button", name="Right").click()
    expect(mistake).to_contain_class("right")
    assert photos.labels(unsure[6]) == {unsure[6]: [Label(name)]}
    page.keyboard.press("u")
    expect(mistake).not_to_contain_class("right")
    marks = {key: labels[0].present for key, labels in photos.labels().items()}
    assert marks == {key: "sailboat" in key for key in [str(example), *unsure[:6]]}

    page.get_by_role("link", name="Results").click()
    expect(page.locator(".score")).to_have_count(20)
    old = page.wait_for_selector(".tile")
    expect(page.locator("#train .count")).to_have_text("6")
    page.locator("#train").click()
    old.wait_for_element_state("hidden")
    second = photos.search(name)
    assert second != first
    assert shown_keys(page) == [hit.key for hit in second]
    assert all("sailboat" in hit.key for hit in second[:5])
    page.get_by_label("Hide marked").check()
    expect(page.locator(".tile")).to_have_count(13)


@pytest.mark.parametrize(
    ("orientation", "to_stored", "arrival"),
    [(6, Image.Transpose.ROTATE_90, "dropped"), (7, Image.Transpose.TRANSVERSE, "added")],
)
def test_a_box_lands_on_the_right_pixels_of_a_turned_photo(
    page, address, photos, tmp_path, orientation, to_stored, arrival
):
    """The box is drawn around the patch as it appears in a screenshot."""
    patch = (300, 1500, 600, 450)
    upright = Image.new("RGB", (1800, 2400), "grey")
    upright.paste("magenta", (*patch[:2], patch[0] + patch[2], patch[1] + patch[3]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / "turned.jpg"
    upright.transpose(to_stored).save(path, exif=exif)

    page.goto(address)
    if arrival == "added":
        photos.add(path)
        page.get_by_label("Filter by name").fill("turned")
        tile_of(page, path).locator(".frame").click()
    else:
        page.wait_for_selector(".tile")
        drop(page, path.name, path.read_bytes())
    page.locator(".drawable img").evaluate("image => image.decode()")
    red, green, blue = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).T
    xs, ys = np.nonzero((red > 200) & (green < 60) & (blue > 200))
    drag(page, (int(xs.max()) + 1, int(ys.max()) + 1), (int(xs.min()), int(ys.min())))
    page.keyboard.type("patch")
    button(page, "Save only").click()
    expect(page.locator(".tile.right")).to_have_count(1)

    (image,) = photos.browse(label="patch")
    assert (image.width, image.height) == upright.size
    assert image.labels[0].region.box == pytest.approx(patch, abs=12)  # Three screen pixels.
    button(page, "Undo").click()
    expect(page.locator(".tile.right")).to_have_count(0)
    assert photos.browse(label="patch") == []
    assert len(photos.browse(containing="turned")) == (arrival == "added")


def test_a_box_can_be_drawn_with_keys_alone(page, address, photos):
    page.goto(f"{address}#teach?object=thing&view=all")
    page.wait_for_selector(".tile")
    for key in ("ArrowRight", "Enter", "ArrowLeft", "ArrowLeft", "Shift+ArrowDown"):
        page.keyboard.press(key)
    button(page, "Save only").press("Enter")
    expect(page.locator(".tile.right")).to_have_count(1)
    assert photos.browse(1)[0].labels[-1].region.box == pytest.approx((92, 75, 200, 156))


def test_a_models_page(page, address, photos, sql):
    photos.remove([image.key for image in photos.browse(label="bicycle")[2:]])
    page.goto(f"{address}#models")
    page.get_by_role("link", name="bicycle").click()
    expect(page.locator(".chart polyline")).to_have_count(1)
    assert page.locator(".explanation img").evaluate("i => i.decode().then(() => i.naturalWidth)")
    expect(page.locator(".grid.compact .tile")).to_have_count(2)

    page.get_by_label("Threshold").fill("0.3")
    query = page.locator("pre").first
    expect(query).to_contain_text("score >= 0.3")
    kept = [hit.key for hit in photos.search("bicycle", None, min_score=0.3)]
    assert {row[0] for row in sql(query.inner_text())} == set(kept[:20])
    expect(page.locator("dd").nth(1)).to_have_text(str(len(kept)))


def test_similar_and_classify_a_picture_that_is_not_stored(page, address, photos):
    content = encode(scene("house", "outside")[0])
    page.goto(f"{address}#similar")
    page.wait_for_selector(".tile")
    drop(page, f"{MARKUP}.jpg", content)
    expect(page.locator(".predicted")).to_have_text(photos.classify(content).label)
    expect(page.locator("aside h2").first).to_have_text(f"{MARKUP}.jpg")
    near = photos.similar(content, 30)
    assert shown_keys(page) == [one.key for one in near]
    assert page.locator(".score").all_inner_texts() == [f"{one.distance:.2f}" for one in near]
    assert page.locator(".tags").all_text_contents() == ["".join(one.labels) for one in near]

    old = page.wait_for_selector(".tile")
    button(page, "Learn weights").click()
    old.wait_for_element_state("hidden")
    page.locator(".voters button").first.click()
    matches = photos.compare(photos.classify(content).neighbours[0].key, content).matches
    expect(page.locator(".comparison g")).to_have_count(sum(one.weight > 0 for one in matches))
    expect(page.locator(".scale")).to_be_visible()
    page.keyboard.press("Escape")

    drag_around(page, (20, 20, 200, 150))
    expect(page.locator("aside")).to_contain_text("Looking inside the box")
    expect(page.get_by_role("progressbar", name="Comparing")).to_have_count(0)
    assert shown_keys(page) != [one.key for one in photos.similar(content, 30)]
    assert photos.status().images == 52


def test_thumbnails_load_only_as_they_come_near(page, address, photos):
    photos.add({f"blank-{number}": np.zeros((8, 8), np.uint8) for number in range(400)})
    pictures = []
    page.on("request", lambda request: "/picture?" in request.url and pictures.append(request))
    page.goto(address, wait_until="networkidle")
    assert 0 < len(pictures) <= page.locator(".tile").count() <= 120
    count = page.locator(".tile").count()
    page.locator(".tile").last.scroll_into_view_if_needed()
    expect(page.locator(".tile").nth(count + 59)).to_be_attached()
    assert len(set(shown_keys(page))) == page.locator(".tile").count() < 300


def test_an_empty_collection_says_what_to_do_and_errors_say_why(page, address, db):
    page.goto(f"{address}?collection=new")
    expect(page.locator("main")).to_contain_text("gcsearch add FOLDER --collection new")
    drop(page, "notes.jpg", b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("Cannot read that picture")
    assert db.collections() == ["default"]
    page.get_by_role("link", name="default").click()
    expect(page.locator(".tile")).to_have_count(52)


def test_the_openapi_page_works_without_other_hosts(page, address):
    page.goto(f"{address}docs")
    page.get_by_text("/api/overview").click()
    button(page, "Try it out").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"images": 52')
