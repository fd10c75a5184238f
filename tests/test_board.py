"""The real TensorBoard, through `disent board`."""

import json
import re
import signal
from urllib.request import urlopen

from support import refusal, start, train


def test_the_board_serves_every_picture_and_compares_models(tmp_path, page):
    process = start("board", tmp_path, "--port", 0)
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        small = ["data=sprites", "data.size=32", "network.latents=2"]
        train(tmp_path / "often", *small, "steps=11", "val_every=1")
        train(tmp_path / "factor", *small, "model=factor_vae")

        def listed(path):
            with urlopen(url + path) as response:
                return json.load(response)

        for _ in range(120):  # it reloads every five seconds
            if "traversals/grid" in listed("data/plugin/images/tags").get("factor", {}):
                break
            page.wait_for_timeout(500)
        pictures = listed("data/plugin/images/images?run=often&tag=traversals%2Fgrid")
        assert [picture["step"] for picture in pictures] == list(range(1, 12))

        page.goto(f"{url}#hparams")
        for cell in ("factor_vae", "beta_vae", "metrics/mig"):
            page.locator("tf-hparams-table-view").get_by_text(cell, exact=True).first.wait_for(timeout=120_000)
    finally:
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err) == (0, "")


def test_a_missing_folder_is_named(tmp_path, capsys):
    assert "there is no folder" in refusal(capsys, "board", tmp_path / "absent")
