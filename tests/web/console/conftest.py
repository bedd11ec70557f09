"""A real browser on the console."""

import os
import shutil
import threading

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from payonce.sandbox.ports import HOST
from tests.web.console.screens import WIDTHS, Screen


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH (apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(world, browser):
    """Nobody is logged in."""
    server = make_server(HOST, 0, lambda *call: world.app(*call), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with browser.new_context(base_url=f"http://{HOST}:{server.port}") as context:
        context.set_default_timeout(15_000)
        yield context.new_page()
    server.shutdown()


@pytest.fixture(params=WIDTHS)
def screen(request, world, page):
    """The admin `ada` is logged in. With CONSOLE_SCREENSHOTS set to a folder, each page that is checked is kept."""
    page.set_viewport_size({"width": request.param, "height": 900})
    folder = os.environ.get("CONSOLE_SCREENSHOTS")
    made = Screen(page, folder and f"{folder}/{request.node.name}")
    made.log_in(world, "ada")
    return made
