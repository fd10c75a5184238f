"""Time the Latents tab: TensorBoard's start with and without it, a folder of 360 runs, and a slider's answer.

python scripts/benchmarks/board.py [--runs 360] [RUN ...]

Without RUNs it trains three networks for a few steps. Sliders are also timed in Chromium, if that and playwright exist.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
from command import train

MOVES, STARTS = 100, 5
FEW = ["steps=30", "metrics=[mig]", "scoring.train_rows=500", "scoring.test_rows=500", "scoring.audit=false"]
# Prints its address, and then answers each line of input with its CPU time and whether torch is loaded.
SERVER = """
import sys, time
from tensorboard import default, program
plugins = default.get_plugins() if sys.argv[2] == "with" else default.get_static_plugins()
board = program.TensorBoard(plugins)
board.configure(logdir=sys.argv[1], host="127.0.0.1", port=0)
print(board.launch(), flush=True)
for _ in sys.stdin:
    print(time.process_time(), "torch" in sys.modules, flush=True)
"""
# Milliseconds from each move of a slider to the frame in which its picture is drawn.
DRAG = """async (slider, moves) => {
  const picture = document.querySelector("img.decoded"), times = [];
  for (let move = 0; move < moves; move++) {
    const began = performance.now(), loaded = new Promise((done) => (picture.onload = done));
    picture.removeAttribute("src"); // or an equal picture would not load again
    slider.value = move % (Number(slider.max) + 1);
    slider.dispatchEvent(new Event("input"));
    await loaded;
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - began);
  }
  return times;
}"""


class Board:
    def __init__(self, process: subprocess.Popen) -> None:
        self.process, self.url = process, process.stdout.readline().strip()

    def get(self, path: str) -> dict:
        with build_opener(ProxyHandler({})).open(self.url + path) as response:
            return json.load(response)

    def ask(self, route: str, **query: object) -> dict:
        return self.get(f"data/plugin/latents/{route}?{urlencode({'q': json.dumps(query)})}")

    def state(self) -> tuple[float, bool]:
        print(file=self.process.stdin, flush=True)
        seconds, torch = self.process.stdout.readline().split()
        return float(seconds), torch == "True"


@contextmanager
def serving(folder: Path, plugin: str = "with") -> Iterator[Board]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER, folder, plugin], text=True, **pipes) as process:
        try:
            yield Board(process)
        finally:
            process.kill()


def milliseconds(work: Callable[..., object], *arguments: object, **keywords: object) -> float:
    began = time.perf_counter()
    work(*arguments, **keywords)
    return 1000 * (time.perf_counter() - began)


def spread(times: list[float]) -> str:
    return "{:.0f} ms (95%: {:.0f})".format(*np.percentile(times, [50, 95]))


def starting(folder: Path) -> None:
    found: dict[str, list] = {"without": [], "with": []}
    for plugin in [*found] * STARTS:
        began = time.perf_counter()
        with serving(folder, plugin) as board:
            if ("latents" in board.get("data/plugins_listing")) != (plugin == "with"):
                raise SystemExit("the tab's entry point is not installed: run scripts/setup.sh")
            found[plugin].append((time.perf_counter() - began, *board.state()))
    for plugin, starts in found.items():
        seconds, cpu, torch = np.median(starts, axis=0)
        print(f"Start, {plugin} the tab: {seconds:.2f} s ({cpu:.2f} s of CPU), torch imported: {bool(torch)}")


def many_runs(run: Path, folder: Path, count: int) -> None:
    for number in range(count):
        shutil.copytree(run, folder / f"run-{number}", copy_function=os.link)
    with serving(folder) as board:

        def first_view() -> None:
            for card in board.ask("runs")["chosen"]:
                step = board.ask("validations", run=card["name"])["history"][-1]["step"]
                board.ask("picture", run=card["name"], name="grid", step=step)

        first, again = milliseconds(first_view), [milliseconds(board.ask, "runs") for _ in range(20)]
        print(f"{count} runs: first view {first:.0f} ms, each poll {spread(again)}, torch imported: {board.state()[1]}")


def sliders(board: Board, name: str) -> None:
    opening, start = milliseconds(board.ask, "model", run=name), {"example": 0}
    column = next(one["column"] for one in board.ask("model", run=name)["latents"] if "low" in one)
    values = np.linspace(-1, 1, MOVES).tolist()
    latent = [milliseconds(board.ask, "frame", run=name, a=start, moved={column: value}) for value in values]
    image = [milliseconds(board.ask, "frame", run=name, a={"example": number}) for number in range(MOVES)]
    mapping = sum(milliseconds(board.ask, route, run=name) for route in ("map", "extremes"))
    print(f"{name}: opens in {opening / 1000:.1f} s, its map in {mapping / 1000:.1f} s more")
    print(f"{name}: served: a latent {spread(latent)}, an image {spread(image)}")


def sliders_in_a_browser(board: Board, names: list[str]) -> None:
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium or not find_spec("playwright"):
        return print("Not timed in a browser, which needs Chromium and playwright.")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--disable-gpu", "--no-first-run"])
        for name in names:
            page, runs = browser.new_page(), quote(json.dumps([name]))
            page.goto(f'{board.url}#latents&p.latents.view="sliders"&p.latents.runs={runs}')
            tab = page.frame_locator("iframe")
            tab.locator("img.decoded[src]").wait_for(timeout=120_000)
            times = tab.locator(".latent input[type=range]").first.evaluate(DRAG, MOVES)
            print(f"{name}: in Chromium, from a slider's move to its picture {spread(times)}")
            page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("given", nargs="*", type=Path, metavar="RUN")
    parser.add_argument("--runs", type=int, default=360)
    args = parser.parse_args()
    print(f"{os.cpu_count()} cores; medians")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "few")
        for run in args.given:
            shutil.copytree(run, folder / run.name)
        # With so low a β, latents are active at once, and so have sliders.
        for choice in [] if args.given else ["experiment=fast", "experiment=pose", "network=locatello"]:
            train(choice, *FEW, "model.beta=0.01", f"run_dir={folder / choice.partition('=')[2]}")
        names = sorted(run.name for run in folder.iterdir())
        starting(folder)
        many_runs(folder / names[0], Path(scratch, "many"), args.runs)
        with serving(folder) as board:
            for name in names:
                sliders(board, name)
            sliders_in_a_browser(board, names)


if __name__ == "__main__":
    main()
