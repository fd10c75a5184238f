"""A browser, and the tab in it."""

import base64
import io
import json
import os
import shutil
from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

SCREEN = {"width": 1280, "height": 800}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FRUGAL = ["--disable-gpu", "--disable-software-rasterizer"]


@contextmanager
def launched():
    """Chromium, or with DISENT_TEST_BROWSER=firefox a stock Firefox, driven by WebDriver BiDi.

    Firefox 153 needs playwright 1.62: 1.66 sends it a command that it does not know.
    """
    firefox = os.environ.get("DISENT_TEST_BROWSER") == "firefox"
    names = ["firefox-esr", "firefox"] if firefox else ["chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on the PATH")
    with sync_playwright() as playwright:
        kind = playwright.firefox if firefox else playwright.chromium
        options = {"channel": "moz-firefox"} if firefox else {"args": QUIET + FRUGAL}
        yield (browser := kind.launch(executable_path=path, **options))
        browser.close()


def fragment(**state):
    return "&".join(["#latents", *(f"p.latents.{key}={quote(json.dumps(value))}" for key, value in state.items())])


def bare(root, **state):
    """The tab's address without TensorBoard's page around it, which takes seconds to load."""
    return f"{root}data/plugin_entry.html?name=latents{fragment(**state)}"


def pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
