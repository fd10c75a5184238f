"""The real TensorBoard, through `disent board`, in one visit."""

import json
import re
import shutil
import signal
from functools import partial
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect
from support import ROOT, history, results, start

from disent.cli import main

MARKUP = "<img src=x onerror=document.write(1)>"


@pytest.fixture
def board(runs, tmp_path):
    """The two addresses that it prints."""
    shutil.copytree(runs / "mixed", tmp_path / MARKUP)
    shutil.copytree(runs / "sweep", tmp_path / "sweep")
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job would ignore Ctrl-C
    process = start("board", tmp_path, "--port", 0, "--config-dir", ROOT / "tests", preexec_fn=hear)
    try:
        yield [re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0] for _ in range(2)]
    finally:
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err) == (0, "")


def test_a_visit(board, page, tmp_path):
    (latents, curves), requests, errors = board, [], []
    root = latents.partition("#")[0]
    expect.set_options(timeout=120_000)
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.emulate_media(color_scheme="dark")
    page.goto(latents)
    tab = page.frame_locator("iframe")

    step_through_scores(tab, tmp_path / "sweep")
    assert not [url for url in requests if "/latents/model" in url or ("/latents/" in url and "onerror" in url)]
    follow_training(tab, tmp_path / "sweep" / "beta-16")
    move_latents(page, tab)
    assert not errors

    page.get_by_role("tab", name="hparams").click()
    expect(page.locator("tf-hparams-table-view").get_by_text("metrics/mig", exact=True)).to_be_in_viewport(ratio=0.8)
    expect(page.locator("tf-hparams-table-view").get_by_text("16.000", exact=True)).to_be_in_viewport()
    page.goto(curves)
    expect(page.locator("metrics-pinned-view").get_by_text("metrics/mig")).to_be_in_viewport()
    assert all(url.startswith((root, "data:", "blob:")) for url in requests)
    with urlopen(f"{root}data/environment") as response:  # it keeps more than ten pictures
        assert json.load(response)["debug"]["flags"]["samples_per_plugin"]["images"] > 1000


def step_through_scores(tab, sweep):
    expect(tab.locator("h2")).to_have_text(["β = 1", "β = 4", "β = 16"])
    expect(tab.locator("body")).to_have_css("background-color", "rgb(36, 36, 36)")
    middle, found = tab.get_by_role("region", name="sweep/beta-4"), results(sweep / "beta-4")
    numbers = [f"{value['mig']:.2f}" for value in (found["scores"], found["audit"]["chance"])]
    expect(middle.locator("tr[title=mig] td")).to_have_text(["", *numbers])
    expect(tab.get_by_alt_text("grid of step 4")).to_have_count(3)
    tab.get_by_role("slider", name="Step").press("ArrowLeft")
    expect(tab.locator(".scores h3")).to_have_text(["Step 3", "Step 2"])
    expect(middle.get_by_alt_text("grid of step 2")).to_be_visible()
    expect(middle.locator("tr[title=mig] .value")).to_have_text(f"{history(sweep / 'beta-4')[0]['scores']['mig']:.2f}")
    expect(tab.get_by_role("region", name="sweep/beta-16")).to_contain_text("Its first validation is at step 4.")
    tab.get_by_role("slider", name="Step").press("End")


def follow_training(tab, run):
    assert main(["train", f"resume={run}", "steps=5"]) == 0
    expect(tab.get_by_alt_text("grid of step 5")).to_be_visible()


def move_latents(page, tab):
    tab.get_by_text("Runs: 3 of 4").press("Enter")
    tab.get_by_role("button", name="Clear").press("Enter")
    tab.get_by_role("checkbox", name=MARKUP).press("Space")
    page.keyboard.press("Escape")
    tab.get_by_label("Scores and traversals").press("ArrowRight")
    expect(tab.locator(".card header")).to_contain_text(MARKUP)
    decoded = tab.get_by_alt_text("Decoded")
    expect(decoded).to_have_attribute("src", re.compile("^data:"))
    first = decoded.get_attribute("src")

    angle = tab.get_by_role("slider", name="angle")
    angle.fill(str((int(angle.input_value()) + 36) % 72))  # half a turn
    expect(decoded).not_to_have_attribute("src", first)
    angle.press("End")
    angle.press("ArrowRight")
    expect(angle).to_have_attribute("aria-valuetext", "0.00")
    box = angle.bounding_box()
    angle.hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 1.25 * box["width"], box["y"])  # a quarter of a turn past its end
    page.mouse.up()
    assert 16 <= int(angle.input_value()) <= 21
    expect(tab.get_by_role("radiogroup", name="class").get_by_role("radio")).to_have_count(3)
    tab.get_by_role("button", name="Reset").press("Enter")
    expect(decoded).to_have_attribute("src", first)

    level = tab.get_by_role("slider", name="level")  # it grows with the sprite's area
    before = level.get_attribute("aria-valuetext")
    tab.get_by_role("slider", name="scale of A").press("End")
    expect(level).not_to_have_attribute("aria-valuetext", before)
    large = level.get_attribute("aria-valuetext")
    assert float(large) > float(before)
    tab.get_by_label("A second image").press("Space")
    tab.get_by_role("slider", name="scale of B").press("Home")
    tab.get_by_label("Copy level from B").press("Space")
    expect(level).not_to_have_attribute("aria-valuetext", large)
    tab.get_by_label("Copy level from B").press("Space")
    expect(level).to_have_attribute("aria-valuetext", large)
    tab.get_by_role("slider", name="From A to B").press("End")
    expect(level).not_to_have_attribute("aria-valuetext", large)
