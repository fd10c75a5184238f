import os
import shutil

import pytest

from disent.utils.importing import import_lightning

# Tests run side by side, and threads that compete for a core are slower than one.
os.environ["OMP_NUM_THREADS"] = "1"


def pytest_collection():
    if "PYTEST_XDIST_WORKER" in os.environ:
        import_lightning()


@pytest.fixture
def page():
    """A page in headless Chromium."""
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()
