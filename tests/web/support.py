"""A real server and a real browser, for tests and benchmarks."""

import shutil
import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from gcsearch.web.server import Server

# Left to itself, Chromium calls its makers at every start.
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    """The system's browser."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def serving(db, collection="default"):
    """Runs ``gcsearch serve`` on a thread, and gives its address."""
    server = Server(db, collection)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()
