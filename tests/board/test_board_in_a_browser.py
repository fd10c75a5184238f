"""The tab as people use it. All tests share one TensorBoard and one browser."""

import io
import json
import os
import re
import shutil
import signal
import zipfile
from contextlib import contextmanager
from functools import partial
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pytest
from board.browsing import SCREEN, bare, fragment, launched, pixels
from board.known import FRUITS, ROWS, row_of
from filelock import FileLock
from playwright.sync_api import expect
from support import ROOT, history, results, start
from tensorboard import program
from tensorboard.plugins.core.core_plugin import CorePluginLoader

from disent.board.plugin import LatentsLoader
from disent.cli import main
from disent.evaluation.galleries import PERCENTILES
from disent.runs.folder import Run

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.write(1)>"
SWEEP = ["sweep/beta-1", "sweep/beta-4", "sweep/beta-16"]
BETAS = ["β = 1", "β = 4", "β = 16"]
PATIENCE = 45_000  # ms


@pytest.fixture(scope="module")
def served(runs, tmp_path_factory):
    """A project's folder, with a config.yaml of its own."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "config.yaml").write_text("of: another tool")
    for name in ("bare", "known", "mixed", "told", "sweep"):
        shutil.copytree(runs / name, folder / name)
    shutil.copytree(runs / "mixed", folder / MARKUP)
    return folder


@pytest.fixture
def addresses(served):
    """The two that `disent board` prints."""
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job would ignore Ctrl-C
    process = start("board", served, "--port", 0, "--config-dir", ROOT / "tests", preexec_fn=hear)
    try:
        yield [re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0] for _ in range(2)]
    finally:
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err) == (0, "")


@pytest.fixture(scope="module")
def shared_page():
    with launched() as browser:
        page = browser.new_page(viewport=SCREEN)
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page


@pytest.fixture
def page(shared_page):
    errors = []
    shared_page.on("pageerror", hear := lambda error: errors.append(error))
    yield shared_page
    shared_page.remove_listener("pageerror", hear)
    shared_page.unroute_all()
    shared_page.set_viewport_size(SCREEN)
    shared_page.goto("about:blank")
    assert not errors


@pytest.fixture(scope="module")
def root(served):
    with tensorboard(logdir=str(served), disent_config_dir=str(ROOT / "tests")) as address:
        yield address


@pytest.fixture
def visit(page, root):
    def visit(*runs, **state):
        page.goto(bare(root, runs=runs or None, **state))
        if state.get("view") == "sliders":
            expect(page.locator("img.decoded[src]")).to_have_count(len(runs))

    return visit


@pytest.fixture
def spare(served):
    """Copies runs into the served folder, for a test that changes them."""
    yield lambda run, name: shutil.copytree(served / run, served / f"spare-{name}")
    for folder in served.glob("spare-*"):
        shutil.rmtree(folder)


def no_pages():
    """In place of TensorBoard's own, which it would compress at every start."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("index.html", "")
    return buffer


@contextmanager
def tensorboard(port=0, **flags):
    """A plain TensorBoard with the tab alone, in this process, which has torch already."""
    servers = []

    def serve(*arguments):
        servers.append(program.WerkzeugServer(*arguments))
        return servers[0]

    board = program.TensorBoard([CorePluginLoader, LatentsLoader], no_pages, serve)
    board.configure(host="127.0.0.1", port=port, load_fast="false", reload_interval=0, **flags)
    try:
        yield board.launch()
    finally:
        servers[0].shutdown()
        servers[0].server_close()


def rescore(folder, **scoring):
    reconfigure(folder, scoring=Run(folder).config()["scoring"] | scoring)


def reconfigure(folder, **changes):
    Run(folder).write_config(Run(folder).config() | changes)


def poll(page):
    """Now, and not in three seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def enter(field, text):
    """With real keys: in Firefox, `fill` is no edit, and so sends no change."""
    field.select_text()
    field.press_sequentially(text)
    field.press("Enter")


def reads(control, text):
    expect(control).to_have_attribute("aria-valuetext", text)


def reading(control):
    return control.get_attribute("aria-valuetext")


def row_in(picture):
    return row_of(pixels(picture.get_attribute("src")))


def test_inside_tensorboard_it_takes_the_theme_keeps_its_address_and_asks_no_other_host(page, addresses, served):
    requests, root = [], addresses[0].removesuffix("#latents")
    page.on("request", hear := lambda request: requests.append(request.url))
    page.goto(addresses[1].replace("#timeseries", fragment(runs=SWEEP, step=2)))  # one load, since it takes seconds
    tab = page.frame_locator("iframe")
    expect(tab.locator("h2")).to_have_text(BETAS)
    page.evaluate("document.body.classList.add('dark-mode')")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(36, 36, 36)")
    reads(slider(tab, "Step"), "2")
    slider(tab, "Step").press("ArrowRight")
    page.wait_for_function("location.hash.includes('step=3')")
    page.route("**/latents/model?*", lambda request: request.fulfill(status=400, json={"error": "no torch here"}))
    tab.get_by_label("Map and extremes").check()
    page.go_back()
    expect(tab.get_by_label("Scores and traversals")).to_be_checked()
    reads(slider(tab, "Step"), "3")

    page.get_by_role("tab", name="hparams").click()
    mig = results(served / "sweep/beta-16")["scores"]["mig"]
    for text in ("MIG", "setup.lr", "fruit", "16.000", "0.020000", f"{mig:#.5g}"):
        expect(page.locator("tf-hparams-table-view").get_by_text(text, exact=True).first).to_be_in_viewport(ratio=0.5)
    page.get_by_role("tab", name="latents").click()
    page.wait_for_function("/^#latents.*step=3/.test(location.hash)")
    page.get_by_role("tab", name="time series").click()
    expect(page.locator("metrics-pinned-view").get_by_text("metrics/mig")).to_be_in_viewport()
    page.goto("about:blank")
    assert "dci" not in addresses[1]  # which would be a single dot
    page.remove_listener("request", hear)
    assert all(url.startswith((root, "data:", "blob:", "about:")) for url in requests)
    with urlopen(f"{root}data/environment") as response:  # it keeps more than ten pictures
        assert json.load(response)["debug"]["flags"]["samples_per_plugin"]["images"] > 1000
    for route in ("", "data/plugin/images/tags", "data/plugin/latents/runs"):
        with pytest.raises(HTTPError, match="403"):
            urlopen(Request(root + route, headers={"Host": "other.example"}))


def test_one_slider_steps_through_all_runs_validations(page, visit, served):
    visit(*SWEEP)
    middle, found = page.get_by_role("region", name="sweep/beta-4"), results(served / "sweep/beta-4")
    numbers = [f"{value['mig']:.2f}" for value in (found["scores"], found["audit"]["chance"])]
    expect(middle.locator("[data-score=mig] td")).to_have_text(["", *numbers])
    expect(page.get_by_label("grid of step 4")).to_have_count(3)
    slider(page, "Step").press("ArrowLeft")
    expect(page.locator(".scores h3")).to_have_text(["Step 3", "Step 2"])
    expect(middle.get_by_label("grid of step 2")).to_be_visible()
    first = history(served / "sweep/beta-4")[0]["scores"]["mig"]
    expect(middle.locator("[data-score=mig] .value")).to_have_text(f"{first:.2f}")
    expect(page.get_by_role("region", name="sweep/beta-16")).to_contain_text("Its first validation is at step 4.")


def test_after_a_sweep_and_a_single_run_it_opens_on_both(page, visit, spare):
    os.utime(spare("sweep/beta-4", "later") / "config.yaml")
    visit()
    expect(page.locator("h2")).to_have_text([*BETAS, "β = 4"])
    assert len({heading.bounding_box()["y"] for heading in page.locator("h2").all()}) == 1


def test_the_address_holds_the_runs_images_and_latents(page, visit):
    visit()
    page.locator(".chooser summary").filter(has_text=" of ").press("Enter")
    page.get_by_role("button", name="Clear").press("Enter")
    page.get_by_role("checkbox", name=MARKUP).press("Space")
    page.keyboard.press("Escape")
    page.get_by_label("Scores and traversals").press("ArrowRight")
    page.get_by_label("Example for A", exact=True).fill("7")
    slider(page, "scale of A").press("End")
    page.get_by_label("A second image").check()
    slider(page, "From A to B").fill("30")
    page.get_by_label("Copy level from B").check()
    with page.expect_response(re.compile("frame.*moved%22%3A%7B%220")) as answer:
        slider(page, "angle").fill("18")
    page.wait_for_function("decodeURIComponent(location.hash).includes('\"0\":1.57')")
    address, decoded = page.url, answer.value.json()["decoded"]

    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".card header")).to_contain_text(MARKUP)
    expect(page.get_by_alt_text("Decoded")).to_have_attribute("src", decoded)
    expect(page.get_by_label("Example for A", exact=True)).to_have_value("7")
    expect(page.get_by_label("Copy level from B")).to_be_checked()
    for name, text in {"angle": "90°", "scale of A": "5", "From A to B": "30%"}.items():
        reads(slider(page, name), text)


def test_another_folders_address_or_a_mangled_one_opens_as_usual(page, visit, root):
    visit("elsewhere/run", step=1)
    expect(page.get_by_text("No longer in this folder: elsewhere/run.")).to_be_visible()
    expect(page.locator(".scores h3").first).to_have_text("Step 4")
    page.goto("about:blank")
    page.goto(bare(root, runs=["mixed"], view="sliders", a=3, latents={"mixed": {"99": 1}}) + "&p.latents.share={")
    expect(page.get_by_alt_text("Decoded")).to_be_visible()
    page.goto(bare(root, runs=SWEEP))  # pasted over the last, which loads no page
    expect(page.locator(".recorded h2")).to_have_text(BETAS)


def test_reset_is_in_view_and_undoes_every_slider(page, visit):
    visit("mixed", *SWEEP, view="sliders", b={})
    card = page.get_by_role("region", name="mixed")
    decoded, scale = card.get_by_alt_text("Decoded"), slider(page, "scale of A")
    first, size = decoded.get_attribute("src"), reading(scale)
    for control in (scale, slider(page, "x of B"), slider(page, "From A to B"), slider(card, "angle")):
        control.press("End")
    card.get_by_label("Copy level from B").check()
    expect(decoded).not_to_have_attribute("src", first)
    expect(page.get_by_role("button", name="Reset")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Reset").click()
    expect(decoded).to_have_attribute("src", first)
    reads(scale, size)
    reads(slider(page, "From A to B"), "0%")
    expect(card.get_by_label("Copy level from B")).not_to_be_checked()


def test_a_latent_set_by_hand_stays_until_it_is_let_go_while_the_others_follow_the_images(page, visit):
    visit("mixed", view="sliders")
    angle, level = slider(page, "angle"), slider(page, "level")  # the level grows with the sprite's area
    angle.fill("9")
    middling = reading(level)
    slider(page, "scale of A").press("End")
    expect(level).not_to_have_attribute("aria-valuetext", middling)
    large = reading(level)
    assert float(large) > float(middling)
    page.get_by_label("A second image").check()
    slider(page, "scale of B").press("Home")
    for control, key in [(page.get_by_label("Copy level from B"), "Space"), (slider(page, "From A to B"), "End")]:
        control.press(key)
        expect(level).not_to_have_attribute("aria-valuetext", large)
        control.press(key.replace("End", "Home"))
        reads(level, large)
    page.get_by_label("Random example for A").click()
    reads(angle, "45°")
    page.get_by_label("Let angle follow the image").click()
    expect(angle).not_to_have_attribute("aria-valuetext", "45°")


def test_score_bars_have_one_scale_with_an_audit_or_without(page, visit, served):
    visit(*SWEEP, "mixed")
    bars = page.locator("[data-score=mig] .bar")
    expect(bars).to_have_count(4)
    expect(bars.locator("b")).to_have_count(1)  # one run has chance levels
    widths = [bar.bounding_box()["width"] for bar in bars.all()]
    assert min(widths) > 30 and max(widths) - min(widths) < 0.1


@pytest.mark.parametrize(
    ("view", "routes", "picture"),
    [("scores", "runs validations picture", ".tiles"), ("sliders", "model frame", "img.decoded")],
)
def test_it_recovers_from_a_dropped_request(page, root, view, routes, picture):
    for route in routes.split():
        page.route(f"**/latents/{route}?*", lambda request: request.abort(), times=1)
    page.goto(bare(root, runs=["mixed"], view=view))
    expect(page.get_by_text("TensorBoard does not answer")).to_be_visible()
    expect(page.locator(picture).first).to_be_visible()
    expect(page.get_by_text("TensorBoard does not answer")).to_be_hidden()


def test_it_recovers_from_a_restart(page, served):
    with tensorboard(logdir=str(served)) as root:
        page.goto(bare(root, runs=["sweep/beta-1"]))
        expect(page.get_by_label("grid of step 4")).to_be_visible()
    slider(page, "Step").press("Home")
    expect(page.get_by_text("TensorBoard does not answer")).to_be_visible()
    expect(page.locator(".scores h3")).to_have_text("Step 3")
    expect(page.locator(".traversals")).to_have_css("opacity", "0.25")  # of step 4
    with tensorboard(int(root.rstrip("/").rpartition(":")[2]), logdir=str(served)):
        expect(page.get_by_label("grid of step 3")).to_be_visible()
        expect(page.locator(".traversals")).to_have_css("opacity", "1")
        expect(page.get_by_text("TensorBoard does not answer")).to_be_hidden()


def test_every_image_is_reached_by_its_number_or_its_name(page, visit):
    visit("known", view="sliders")
    number, row = page.get_by_label("Example for A", exact=True), page.get_by_label("File or row of A")
    enter(row, "2999.png")
    reads(slider(page, "rank"), "3.00")
    assert row_in(page.get_by_alt_text("Image A")) == 2999
    rows = []
    for typed in ("250", "2500"):
        number.clear()
        with page.expect_response(re.compile(f"example.*%3A{typed}%7D")) as answer:
            number.press_sequentially(typed)
        rows.append(row_of(pixels(answer.value.json()["image"])))
        expect(row).to_have_value(f"{rows[-1]}.png")
        page.wait_for_function(f"location.hash.includes('{rows[-1]}.png') && !location.hash.includes('example')")
    assert rows[0] != rows[1]
    number.press("0")
    expect(page.get_by_text("its examples are numbered from 0 to 2,999, not 25,000")).to_be_visible()
    expect(page.get_by_alt_text("Image A")).to_be_hidden()


def test_a_card_says_what_became_of_its_run(page, visit, spare):
    live, cut = spare("sweep/beta-16", "live"), spare("sweep/beta-16", "cut")
    rescore(live, audit=True)
    Run(live).update_results(status="running")
    checkpoint = cut / "checkpoints" / "last.ckpt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    first, second = (page.get_by_role("region", name=run.name) for run in (live, cut))
    with FileLock(live / ".lock"):
        visit(live.name, cut.name)
        expect(first.locator(".status")).to_have_text("running")
        expect(first).to_contain_text("Chance levels come with the audit")
    expect(second).to_contain_text("Its checkpoint is damaged")
    expect(second).to_contain_text("It has no audit")
    poll(page)
    expect(first.locator(".status")).to_have_text("killed")
    expect(first).to_contain_text(f"disent train resume={live}")
    expect(first).not_to_contain_text("Chance levels come")


def test_classes_have_names_in_their_factors_order_and_angles_have_degrees(page, visit):
    visit("known", "mixed", view="sliders", a={"sprites": {"factors": {"orientation": 13 / 39}}})
    expect(page.get_by_role("radiogroup", name="sort").locator("span")).to_have_text(
        ["apple (14)", "fig (13)", "pear (12)"]
    )
    expect(page.get_by_role("radiogroup", name="shape of A").locator("span")).to_have_text(
        ["square", "ellipse", "heart"]
    )
    reads(slider(page, "orientation of A"), "120°")
    slider(page, "angle").fill("36")
    reads(slider(page, "angle"), "180°")


def test_an_angle_wraps_when_dragged_or_stepped_past_an_end_but_not_when_clicked_there(page, visit):
    visit("mixed", view="sliders")
    angle = slider(page, "angle")
    box = angle.bounding_box()
    for x, text in [(1, "0°"), (box["width"] - 1, "355°")]:
        angle.click(position={"x": x, "y": 9})
        reads(angle, text)
    angle.press("ArrowRight")
    reads(angle, "0°")
    angle.hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 1.25 * box["width"], box["y"])  # a quarter of a turn past its end
    page.mouse.up()
    assert 16 <= int(angle.input_value()) <= 21


def test_a_symmetric_shape_turns_the_short_way_between_two_images(page, visit):
    visit("known", view="sliders", b={})
    for image, row in {"A": 19, "B": 20}.items():  # at 171° and 0°
        enter(page.get_by_label(f"File or row of {image}"), f"{row}.png")
    reads(slider(page, "turn"), "171°")
    slider(page, "From A to B").fill("67")
    reads(slider(page, "turn"), "177°")


def test_the_filter_finds_runs_as_the_cards_name_them(page, visit):
    visit("sweep/beta-4")
    expect(page.locator("h2")).to_have_text("β-VAE, β = 4")
    page.locator(".chooser summary").click()
    for typed, found in {
        "β-VAE, β = 4": ["sweep/beta-4"],
        "β = 1": ["sweep/beta-1"],
        "beta=16 seed 0": ["sweep/beta-16"],
        "β = 4 seed 4": [],
        "swe": SWEEP,
    }.items():
        page.get_by_label("Filter runs").fill(typed)
        expect(page.locator(".runs label:visible .faint")).to_have_text(found)


@pytest.mark.parametrize("view", ["scores", "sliders", "map"])
def test_headings_stay_in_view_and_name_what_was_trained(page, visit, spare, view):
    rescore(spare("sweep/beta-16", "rows"), train_rows=77)
    page.set_viewport_size(SCREEN | {"height": 330})
    visit("sweep/beta-1", "spare-rows", view=view)
    expect(page.locator("h2")).to_have_text(["β = 1", "β = 16"])
    expect(page.locator(".about").last).to_have_text("scoring.train_rows=77")
    expect(page.locator(".card :is(img[src], .dots)").last).to_be_visible()
    page.wait_for_function("scrollTo(0, 1e4) || scrollY > 80")
    box = page.locator("h2").last.bounding_box()
    on_top = page.evaluate("([x, y]) => document.elementFromPoint(x, y)?.textContent", [box["x"] + 5, box["y"] + 5])
    assert on_top == "β = 16"


def test_a_drag_goes_on_while_its_checkpoint_is_replaced_and_new_validations_come_in(page, visit, spare):
    run = spare("mixed", "growing")
    visit(run.name, view="sliders")
    level, decoded = slider(page, "level"), page.get_by_alt_text("Decoded")
    level.hover(position={"x": 3, "y": 9})
    page.mouse.down()
    assert main(["train", f"resume={run}", "steps=4"]) == 0
    poll(page)
    expect(page.get_by_text("decoded, step 4")).to_be_visible()
    box = level.bounding_box()
    with page.expect_response(re.compile("frame")) as answer:
        page.mouse.move(box["x"] + box["width"] + 50, box["y"] + 9)
    page.mouse.up()
    expect(level).to_have_value(level.get_attribute("max"))
    expect(level).to_be_focused()
    expect(decoded).to_have_attribute("src", answer.value.json()["decoded"])
    assert answer.value.json()["code"][2] == float(reading(level))
    page.get_by_label("Scores and traversals").check()
    expect(page.get_by_label("grid of step 4")).to_be_visible()


def test_a_quantised_latent_stops_only_at_its_values(page, visit):
    visit("mixed", view="sliders")
    level, seen = slider(page, "level"), []
    for stop in range(int(level.get_attribute("max")) + 1):
        level.fill(str(stop))
        seen.append(float(reading(level)))
    assert len(seen) > 1 and seen == sorted({round(value) for value in seen})  # the model rounds it
    page.get_by_label("Map and extremes").check()
    page.get_by_label("Across").select_option(index=2)
    expect(page.get_by_role("img", name="Map of level")).to_contain_text("".join(f"{value:.2f}" for value in seen))


def test_conditions_follow_the_image_until_set_a_pin_has_its_name_and_gaps_are_unlabelled(page, visit):
    visit("told", view="sliders", a={"spots.npy": {"name": "4"}})
    batch, dose, decoded = (
        page.get_by_role("combobox", name="batch"),
        slider(page, "dose"),
        page.get_by_alt_text("Decoded"),
    )
    expect(slider(page, "place")).to_be_visible()
    expect(batch).to_have_value("b")
    reads(dose, "6")
    own = decoded.get_attribute("src")
    batch.select_option("a")
    expect(decoded).not_to_have_attribute("src", own)
    enter(page.get_by_label("File or row of A"), "8")
    reads(dose, "1.5")
    expect(batch).to_have_value("a")
    page.get_by_label("Let batch follow the image").click()
    expect(batch).to_have_value("c")
    dose.press("End")
    reads(dose, "9")

    page.get_by_label("Map and extremes").check()
    page.get_by_label("Colour").select_option("place")
    expect(page.locator(".legend span")).to_have_text(["place", "0", "29", "10 unlabelled"])
    expect(page.locator(".dots circle")).to_have_count(30)


def test_each_dataset_keeps_its_own_images(page, visit):
    visit("mixed", "known", "bare", view="sliders")
    sprites, fruit, spots = (page.get_by_role("group", name=f"A of {name}") for name in ("sprites", "fruit", "spots"))
    cards = {name: page.get_by_role("region", name=name) for name in ("mixed", "known", "bare")}
    slider(sprites, "scale of A").press("End")
    enter(fruit.get_by_role("textbox"), "77.png")
    for _ in range(3):  # of 40, where the others have thousands
        with page.expect_response(re.compile("example")) as answer:
            spots.get_by_role("button").click()
        expect(cards["bare"].locator(".chosen")).to_have_text(f"spots.npy: A is row {answer.value.json()['name']}")
    expect(cards["known"].locator(".chosen")).to_have_text("fruit: A is 77.png")
    expect(cards["mixed"].locator(".chosen")).to_have_text("sprites: A is example 0")
    assert row_in(cards["known"].get_by_alt_text("Image A")) == 77

    missing = page.get_by_text("the data has no file 'absent.png'")
    for mend in (lambda: enter(fruit.get_by_role("textbox"), "77.png"), page.get_by_role("button", name="Reset").click):
        enter(fruit.get_by_role("textbox"), "absent.png")
        expect(missing).to_be_visible()
        mend()
        expect(missing).to_be_hidden()
        expect(cards["known"].get_by_alt_text("Decoded")).to_be_visible()


def test_the_second_half_of_a_double_click_on_the_map_sets_no_latent(page, visit):
    visit("known", view="sliders")
    box = slider(page, "rank").bounding_box()
    page.get_by_label("Map and extremes").check()
    expect(page.locator(".dots circle").first).to_be_visible()
    page.clock.install()  # or a busy machine would make two clicks of it
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    page.locator(".dots circle").first.click(force=True)
    page.mouse.click(box["x"] + 30, box["y"] + 9)
    expect(page.get_by_label("Live sliders")).to_be_checked()
    expect(page.locator(".moved")).to_have_count(0)
    page.clock.resume()
    slider(page, "rank").click()
    expect(page.locator(".moved")).to_have_count(1)


def test_new_runs_come_in_after_a_step_was_chosen_and_a_chosen_one_that_goes_is_named(page, visit, spare):
    visit()
    slider(page, "Step").press("Home")
    os.utime(spare("mixed", "new") / "config.yaml")
    poll(page)
    expect(page.get_by_role("region", name="spare-new")).to_be_visible()
    run = spare("mixed", "going")
    visit("mixed", run.name)
    expect(page.get_by_role("region", name=run.name)).to_be_visible()
    shutil.rmtree(run)
    poll(page)
    expect(page.get_by_text("No longer in this folder: spare-going.")).to_be_visible()
    expect(page.locator(".card")).to_have_count(1)


def test_damage_is_marked_in_the_list_and_without_a_history_the_last_validation_shows(page, visit, spare):
    forgetful, cut = spare("sweep/beta-4", "forgetful"), spare("sweep/beta-4", "cut")
    Run(forgetful).history_file.unlink()
    Run(cut).checkpoint.write_bytes(b"PK")
    visit(forgetful.name)
    expect(page.locator("[data-score=mig] .value")).to_have_text(f"{results(forgetful)['scores']['mig']:.2f}")
    expect(page.locator(".card")).to_contain_text("Only its last validation is shown: history.json is missing.")
    page.locator(".chooser summary").click()
    page.get_by_label("Filter runs").fill("damaged")
    expect(page.locator(".runs label:visible .faint")).to_have_text([cut.name, forgetful.name])
    expect(page.locator(".runs label:visible .status")).to_have_text(["damaged"] * 2)


def test_an_aligned_run_says_so_and_an_unaligned_one_has_its_mig_with_the_axes_solved(page, visit, spare, served):
    run = spare("sweep/beta-4", "turned")
    reconfigure(run, model=Run(run).config()["model"] | {"align": True})
    for others in ([], ["sweep/beta-4"]):
        visit(*others, run.name)
        expect(page.locator("h2")).to_have_text(["β-VAE, β = 4"] * (1 + len(others)))
        expect(page.locator(".card header").filter(has_text="aligned")).to_contain_text([run.name])
    expect(page.locator(".runs label").filter(has_text="(aligned)")).to_contain_text([run.name])
    solved = results(served / "sweep/beta-4")["scores"]["mig_aligned"]
    expect(page.locator("[data-score=mig_aligned] .value").first).to_have_text(f"{solved:.2f}")


@pytest.mark.parametrize("width", [1280, 420])
def test_four_cards_stay_legible_and_their_score_rows_line_up(page, visit, spare, width):
    odd = spare("known", "odd")  # it has one score, where the others have three
    Run(odd).write_latent_names({"rank": "a name that is far too long for any one line of a card"})
    reconfigure(odd, model=Run(odd).config()["model"] | {f"option_{n}": "long " * 9 for n in range(9)})
    page.set_viewport_size(SCREEN | {"width": width})
    visit(*SWEEP, odd.name)
    expect(page.locator(".grid")).to_have_count(4)

    def boxes(selector):
        return page.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")

    assert max(box["height"] for box in boxes("h2")) < 50
    assert min(box["width"] for box in boxes(".walk[data-kind=continuous] img:visible")) > 38
    assert page.locator(".walk .title > *").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
    assert slider(page, "Step").bounding_box()["width"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len(rows := boxes("[data-score=r2]")) == 4 and len({row["y"] for row in rows}) == (1 if width > 1000 else 4)


def test_logdir_spec_gives_the_tab_with_tensorboards_names(page, served):
    with tensorboard(logdir_spec=f"betas:{served / 'sweep'},one:{served / 'mixed'}") as root:
        with urlopen(f"{root}data/plugins_listing") as response:
            assert json.load(response)["latents"]["enabled"]
        page.goto(bare(root, runs=["betas/beta-4", "one"]))
        expect(page.get_by_role("region", name="betas/beta-4").get_by_label("grid of step 4")).to_be_visible()
        expect(page.get_by_role("region", name="one").get_by_label("grid of step 3")).to_be_visible()


def test_the_map_puts_each_image_at_its_code_and_a_click_starts_the_sliders_there(page, visit):
    visit("known", view="map", latents={"known": {"2": 0.5}})
    expect(page.get_by_role("img", name="Map of hundredth and rank")).to_be_visible()  # those of the highest KL
    page.get_by_label("Across").select_option(index=2)
    page.get_by_label("Up", exact=True).select_option(index=0)
    page.get_by_label("Colour").select_option("fruit")
    expect(page.locator(".legend span")).to_have_text(["fruit", *FRUITS])
    swatches = page.locator(".swatch").evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)")
    ticks = {text: page.locator("svg text").get_by_text(text, exact=True).first for text in ("0.5", "2.5")}
    low, high = (float(tick.get_attribute("x")) for tick in ticks.values())
    dot = page.locator(".dots circle").nth(1234)
    dot.hover(force=True)
    example = int(page.get_by_role("tooltip").locator("strong").text_content().split()[1])
    row, dot = row_in(page.get_by_role("tooltip").locator("img")), page.locator(".dots circle").nth(example)
    assert 0.5 + 2 * (float(dot.get_attribute("cx")) - low) / (high - low) == pytest.approx(row / 1000, abs=1e-3)
    expect(dot).to_have_css("fill", swatches[row % 3])
    expect(page.get_by_role("tooltip")).to_contain_text(f"fruit {FRUITS[row % 3]}")
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_label("File or row of A")).to_have_value(f"{row}.png")
    expect(page.locator(".chosen")).to_have_text(f"fruit: A is {row}.png")
    assert float(reading(slider(page, "rank"))) == pytest.approx(row / 1000, abs=0.006)

    page.go_back()
    page.get_by_label("Up", exact=True).select_option("sort ~ fruit")
    expect(page.get_by_role("img", name="Map of rank and sort")).to_contain_text("apple (14)fig (13)pear (12)")


def test_extremes_are_those_of_all_a_folders_images_though_the_map_has_2000(page, visit):
    visit("known", view="map")
    ends = page.get_by_role("group", name="Extremes of rank").locator("img")
    expect(ends).to_have_count(len(PERCENTILES))
    assert [row_in(picture) for picture in ends.all()] == np.percentile(range(ROWS), PERCENTILES).round().tolist()
    classes = page.get_by_role("group", name="Extremes of sort").locator("img")
    assert [row_in(picture) % 3 for picture in classes.all()] == sorted([0, 1, 2] * len(PERCENTILES))
    row = row_in(ends.last)
    ends.last.click()
    expect(page.get_by_label("File or row of A")).to_have_value(f"{row}.png")


def test_without_factors_it_shows_the_fit_and_starts_from_the_typical_image(page, visit, served):
    visit("bare")
    found = results(served / "bare")["diagnostics"]
    for key in ("explained", "explained_pca"):
        expect(page.locator(f"[data-score={key}] .value")).to_have_text(f"{found[key]:.2f}".replace("-", "−"))
    expect(page.get_by_text("The model reconstructs worse than PCA")).to_be_visible()
    page.get_by_label("Live sliders").check()
    expect(page.get_by_label("File or row of A")).to_have_value("7")


def test_a_users_names_for_latents_come_in_everywhere_as_text(page, visit, spare):
    run = spare("known", "named")
    Run(run).write_latent_names({"rank": MARKUP, "z99": "unused"})
    visit(run.name)
    expect(page.locator(".walk .title").nth(2)).to_contain_text(MARKUP)
    expect(page.locator(".heat th[scope=row]")).to_have_text(["hundredth", "sort", MARKUP, "turn"])
    page.get_by_label("Live sliders").check()
    expect(slider(page, MARKUP)).to_be_visible()
    (run / "names.yaml").write_text("rank: [")
    poll(page)
    expect(page.get_by_text("Your names for its latents are not shown: cannot read names.yaml")).to_be_visible()
    expect(slider(page, "rank")).to_be_visible()
