"""The served pages on a collection with the neural features."""

from playwright.sync_api import expect

from gcsearch.imaging.decode import encode
from tests.support import scene
from tests.web.test_pages import drag_around, drop, shown_keys, tile_of


def test_box_search_and_compare(page, address, photos, scenes):
    example = scenes / "test/sailboat/0.jpg"
    photos.init("neural", resolution=168)
    photos.add(scenes / "test")
    page.goto(address)
    tile_of(page, example).locator(".frame").click()
    drag_around(page, scene("sailboat", "test/0")[1])
    page.keyboard.type("boat")
    page.keyboard.press("Enter")
    expect(page.locator(".score")).to_have_count(20)
    hits = photos.search("boat")
    assert shown_keys(page) == [hit.key for hit in hits]
    assert all("sailboat" in hit.key for hit in hits[:4])
    drawn = tile_of(page, hits[1].key).locator("rect")
    assert tuple(int(drawn.get_attribute(side)) for side in hits[1].box._fields) == hits[1].box

    content = encode(scene("sailboat", "outside")[0])
    page.goto(f"{address}#similar")
    expect(page.locator(".score")).to_have_count(0)
    drop(page, "outside.jpg", content)
    expect(page.locator(".predicted")).to_have_text("boat")
    assert shown_keys(page) == [one.key for one in photos.similar(content, 30)]
    page.locator(".voters button").first.click()
    expect(page.locator(".comparison g")).to_have_count(60)
