import httpx
import pytest
from playwright.sync_api import expect

import gcsearch
from tests.web.support import chromium, chromium_path, serving

PATIENCE_MS = 120_000  # A first training compiles its kernels.


@pytest.fixture
def address(db):
    """Of a server on the test's database."""
    with serving(db) as url:
        yield url


@pytest.fixture
def http(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=PATIENCE_MS / 1000) as client:
        yield client


@pytest.fixture(scope="module")
def trained(new_database, trained_template):
    """A database of the trained scenes that a module's tests share, and do not change."""
    with gcsearch.connect(new_database(trained_template)) as db:
        yield db


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script crashes, breaks the page's policy or asks another host."""
    problems = []
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    own = ("http://127.0.0.1:", "data:", "file:")
    page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    page.on("console", lambda said: "Security Policy" in said.text and problems.append(said.text))
    page.on("pageerror", lambda error: error.name == "Error" or problems.append(error.stack))
    yield page
    page.close()
    assert problems == []
