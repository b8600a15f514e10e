"""Each guard, on a server that the tests start."""

from urllib.parse import urlsplit

import pytest

from gcsearch.web.guard import MOST_UPLOAD_BYTES
from tests.web.support import serving

PATHS = ["", "js/main.js", "docs", "openapi.json", "api/overview", "api/images/1/picture"]


@pytest.fixture(scope="module")
def address(trained):
    with serving(trained) as url:
        yield url


def test_it_listens_on_loopback_with_a_new_token_at_each_start(address, trained):
    with serving(trained) as second:
        one, other = urlsplit(address), urlsplit(second)
    assert one.hostname == other.hostname == "127.0.0.1"
    assert one.path != other.path
    assert len(one.path.strip("/")) >= 32


def test_everything_needs_the_token(address, http):
    root, token = address.removesuffix("/").rsplit("/", 1)
    for path in PATHS:
        assert http.get(path).status_code == 200
        for wrong in ("", f"{token[:-1]}/", f"{token}x/", "é/"):
            refused = http.get(f"{root}/{wrong}{path}")
            assert refused.status_code == 403
            assert "gcsearch serve" in refused.text
            assert token not in refused.text + str(refused.headers)


def test_the_address_works_without_its_last_slash(address, http):
    assert "<title>gcsearch" in http.get(address.removesuffix("/"), follow_redirects=True).text


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("photos.example", 403),
        ("localhost.photos.example", 403),
        ("127.0.0.1.photos.example:80", 403),
    ],
)
def test_the_host_header_must_name_loopback(http, host, status):
    assert http.get("api/overview", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("origin", ["http://photos.example", "null", "http://127.0.0.1:1"])
def test_another_origin_can_neither_read_nor_write(http, trained, origin):
    for method, path in (("GET", "api/overview"), ("DELETE", "api/images/1")):
        assert http.request(method, path, headers={"Origin": origin}).status_code == 403
    assert trained.collection().image(1)


def test_its_own_origin_is_let_in(address, http):
    origin = f"http://{urlsplit(address).netloc}"
    assert http.get("api/overview", headers={"Origin": origin}).status_code == 200


def test_pages_may_load_only_their_own_files(http):
    for path in PATHS:
        headers = http.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'self';")
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "same-origin"
        assert ("unsafe-inline" in headers["Content-Security-Policy"]) == (path == "docs")


def test_pictures_are_served_by_id_and_never_by_path(http, scenes):
    stored = str(scenes / "train/bicycle/0.jpg")
    for path in (stored, stored.replace("/", "%2F")):
        assert http.get(f"api/images/{path}/picture").status_code in (404, 422)
        assert http.get(f"./{path}").status_code == 404
    assert http.get("%2e%2e/guard.py").status_code == 404


def test_an_id_counts_only_in_its_own_collection(http, trained):
    trained.collection("other").init()
    assert http.get("api/images/1/picture", params={"collection": "other"}).status_code == 404


def test_uploads_have_a_limit(http, trained):
    before = trained.collection().status().images
    refused = http.post("api/images", content=bytes(MOST_UPLOAD_BYTES + 1))
    assert (refused.status_code, "64 MiB" in refused.text) == (413, True)
    without_length = (bytes(2**20) for _ in range((MOST_UPLOAD_BYTES >> 20) + 1))
    assert http.post("api/images", content=without_length).status_code == 413
    assert trained.collection().status().images == before
