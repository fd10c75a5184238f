"""What the tab's server answers."""

import io
import json
import math
import os
import shutil
import subprocess
import sys
import tomllib
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from board.browsing import pixels
from board.known import ROWS, row_of
from PIL import Image
from support import ROOT, events, history, refusal, results, train
from werkzeug.test import Client

import disent
from disent.board.plugin import LatentsLoader, LatentsPlugin
from disent.data import Sprites
from disent.data.torch_dataset import build_dataset
from disent.plots.grids import cut_tiles
from disent.runs.folder import Run

pytestmark = pytest.mark.slow  # the runs take seconds to train

RELEASED = ROOT / "tests" / "released"
A, B = {"example": 0}, {"example": 3}


def server(folder, trusting=False):
    routes = LatentsPlugin({"": folder}, str(ROOT / "tests") if trusting else None).get_plugin_apps()
    return lambda route, **query: Client(routes[f"/{route}"]).get(query_string={"q": json.dumps(query)}).json


def as_bytes(images):
    return (255 * images[0, 0]).round().byte().numpy()


def rewrite(run, change):
    path = run / "checkpoints" / "last.ckpt"
    checkpoint = torch.load(path, weights_only=True)
    change(checkpoint["config"])
    torch.save(checkpoint, path)


@pytest.fixture
def copy(runs, tmp_path):
    return shutil.copytree(runs / "sweep" / "beta-4", tmp_path / "served" / "run")


def test_it_opens_on_the_latest_sweep_in_the_order_of_what_differs(runs):
    ask = server(runs)
    assert [run["label"] for run in ask("runs")["chosen"]] == ["β = 1", "β = 4", "β = 16"]
    assert [run["name"] for run in server(runs / "mixed")("runs")["chosen"]] == ["mixed"]


def write_sweep(folder, like, settings):
    """Runs that have yet to start, each written later than the last."""
    config = Run(like).config()
    for number, (beta, seed, *changes) in enumerate(settings):
        (run := Run(folder / f"{beta}-{seed}-{number}")).folder.mkdir(parents=True)
        own = {"model": config["model"] | {"beta": beta}, "seed": seed, "sweep_dir": str(folder)}
        run.write_config(config | own | dict(*changes))
        os.utime(run.config_file, (number, number))


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ([(1, 0), (1, 1), (4, 1), (16, 2), (16, 1), (4, 0)], [(1, 1), (4, 1), (16, 1)]),
        ([(beta, seed) for seed in (0, 1) for beta in range(1, 11)], [(1, 0), (4, 0), (7, 0), (10, 0)]),
        ([(4, seed) for seed in range(5)], [(4, 0), (4, 1), (4, 2)]),
    ],
)
def test_it_opens_on_one_seed_from_across_a_sweep(runs, tmp_path, settings, shown):
    write_sweep(tmp_path, runs / "sweep" / "beta-4", settings)
    assert [(int(run["name"].split("-")[0]), run["seed"]) for run in server(tmp_path)("runs")["chosen"]] == shown


def test_folders_of_one_name_are_different_datasets(runs, tmp_path):
    paths = ["/a/mice/images", "/a/rats/images", "/a/rats/cells"]
    write_sweep(tmp_path, runs / "known", [(1, 0, {"data": {"name": "folder", "path": path}}) for path in paths])
    chosen = server(tmp_path)("runs", chosen=[run.name for run in tmp_path.iterdir()])["chosen"]
    assert {run["data"] for run in chosen} == {"mice/images", "rats/images", "cells"}


@pytest.mark.parametrize(
    ("listening", "asked", "status"),
    [
        *[(None, name, 200) for name in ("localhost:6006", "127.0.0.1", "[::1]:6006", "LOCALHOST")],
        *[(None, name, 403) for name in ("other.example", "localhost.example:6006", "127.0.0.1.example", "[")],
        ("127.0.0.1", "other.example", 403),
        ("0.0.0.0", "other.example", 200),
    ],
)
def test_in_any_tensorboard_on_loopback_the_tab_answers_only_loopback_names(tmp_path, listening, asked, status):
    flags = Mock(host=listening, bind_all=False, disent_config_dir=None)
    routes = LatentsLoader().load(Mock(logdir=str(tmp_path), flags=flags)).get_plugin_apps()
    assert Client(routes["/runs"]).get(environ_overrides={"HTTP_HOST": asked}).status_code == status


def test_the_events_hold_no_path(runs):
    content = b"".join(file.read_bytes() for file in (runs / "known").glob("events.*"))
    assert b"factors_path=labels.csv" in content and runs.parent.name.encode() not in content


def test_every_step_has_its_logged_grid(runs):
    ask, logged = server(runs), events(runs / "sweep" / "beta-1").Images("traversals/grid")
    assert [event.step for event in logged] == [3, 4]
    for event in logged:
        tiles, _ = cut_tiles(Image.open(io.BytesIO(event.encoded_image_string)))
        found = ask("picture", run="sweep/beta-1", name="grid", step=event.step)
        served = [[pixels(tile).transpose(2, 0, 1) for tile in row["tiles"]] for row in found["rows"]]
        assert np.array_equal(served, (255 * np.array(tiles)).round())
    assert "no grid of step 9" in ask("picture", run="sweep/beta-1", name="grid", step=9)["error"]


def test_an_event_file_that_is_being_written_gives_its_whole_records(copy):
    [file] = copy.glob("events.*")
    content = file.read_bytes()
    file.write_bytes(content[: content.rindex(b"traversals/grid") + 200])
    shutil.rmtree(copy / "traversals")
    assert "rows" in server(copy)("picture", run="run", name="grid", step=2)
    assert "no grid of step 4" in server(copy)("picture", run="run", name="grid", step=4)["error"]


def test_the_grid_the_heat_map_and_the_sliders_have_the_one_attribution(runs):
    ask, recorded = server(runs, trusting=True), history(runs / "known")[-1]["attribution"]
    assert recorded["labels"] == [None, "fruit", "ripeness", None]
    assert [latent.get("factor") for latent in ask("model", run="known")["latents"]] == recorded["labels"]
    rows = ask("picture", run="known", name="grid", step=1)["rows"]
    labels = [(row["name"], row["kl"], row["factor"]) for row in rows[:3]]
    assert labels == [("hundredth", 2, ""), ("sort", 1, "fruit"), ("rank", 3, "ripeness")]
    heat = ask("validations", run="known")["history"][-1]["heat"]
    # Six equal steps hold 1 − 1/36 of a uniform variable's variance.
    assert np.array([row for _, row in heat["rows"][:3]]) == pytest.approx(
        np.array([[0, 0], [1, 0], [0, 35 / 36]]), abs=0.02
    )


def test_a_frame_is_the_models_own_encoding_and_decoding(runs):
    ask, model = server(runs), disent.load(runs / "sweep" / "beta-4")
    image = Sprites(32).render(torch.tensor([[2, 0, 0, 31, 16]]))
    code = model.encode(image)
    start = {"example": 0, "factors": {"shape": 1, "scale": 0, "x": 1, "of another run": 0.5}}
    frame = ask("frame", run="sweep/beta-4", a=start, moved={"1": 2.5})
    assert np.array_equal(pixels(frame["a"]["image"]), as_bytes(image))
    assert frame["a"]["code"] == pytest.approx(code[0].tolist(), abs=1e-5)
    code[0, 1] = 2.5
    assert np.array_equal(pixels(frame["decoded"]), as_bytes(model.decode(code)))
    kl = [latent["kl"] for latent in ask("model", run="sweep/beta-4")["latents"]]
    assert kl == history(runs / "sweep" / "beta-4")[-1]["diagnostics"]["kl_per_latent"]
    assert "from 0 to 999,999" in ask("frame", run="sweep/beta-4", a={"example": 10**9})["error"]


def test_the_decoder_is_told_the_images_own_conditions_or_those_asked_for(runs):
    ask, model, shown = server(runs), disent.load(runs / "told"), []
    for query, labels in [
        ({}, {"batch": "b", "dose": 6}),
        ({"told": {"batch": "c"}}, {"batch": "c", "dose": 6}),
        ({"b": {"name": "8"}, "share": 0.6}, {"batch": "c", "dose": 1.5}),
    ]:
        frame = ask("frame", run="told", a={"name": "4"}, **query)
        assert np.array_equal(pixels(frame["decoded"]), as_bytes(model.decode([frame["code"]], labels)))
        shown.append(frame["decoded"])
    assert len(set(shown)) == 3
    assert "never trained on batch 'z'" in ask("frame", run="told", a={}, told={"batch": "z"})["error"]


def test_each_kind_of_latent_gets_its_range_and_its_own_way_between_two_images(runs):
    ask = server(runs, trusting=True)
    angle, kind, level, free = ask("model", run="mixed")["latents"]
    assert (angle["low"], angle["high"], kind["values"], level["kl"]) == (0, 2 * math.pi, [0, 1, 2], None)
    frame = ask("frame", run="mixed", a=A, b=B, share=0.25)
    a, b = frame["a"]["code"], frame["b"]["code"]
    assert a[3] != b[3] and free["low"] < a[3] < free["high"]
    assert frame["code"][1] == a[1] and frame["code"][2] in level["values"]
    assert frame["code"][3] == pytest.approx(0.75 * a[3] + 0.25 * b[3])
    assert ask("frame", run="mixed", a=A, b=B, copied=[1, 3])["code"] == pytest.approx([a[0], b[1], a[2], b[3]])


def test_released_runs_show():
    ask = server(RELEASED / "format_1")
    assert not any(run["problem"] for run in ask("runs")["runs"])
    assert ask("validations", run="factor")["chance"]["mig"] == pytest.approx(0.011564, abs=1e-6)
    for run in ("factor", "sweep/beta-1_seed-0"):  # the second has no event file
        step = results(RELEASED / "format_1" / run)["step"]
        assert pixels(ask("picture", run=run, name="heat_map", step=step)["image"]).ndim == 3
    assert [latent["active"] for latent in ask("model", run="factor")["latents"]] == [True, False]
    ask = server(RELEASED / "format_2")
    assert "purity" not in json.dumps(ask("validations", run="fast")["titles"])
    assert ask("validations", run="pose")["history"][0]["heat"]["title"].startswith("Mutual information")


def test_stored_images_with_a_grid_and_when_they_are_gone(tmp_path):
    images, factors = np.random.default_rng(0).integers(0, 256, (60, 32, 32, 3), np.uint8), np.mgrid[:6, :10]
    order = np.random.default_rng(1).permutation(60)
    np.savez(tmp_path / "own.npz", images=images[order], factors=factors.reshape(2, -1).T[order])
    own = ["data=file", f"data.path={tmp_path / 'own.npz'}", f"data.cache_dir={tmp_path / '.cache'}", "data.size=32"]
    train(tmp_path / "grid", *own, "steps=1")
    ask = server(tmp_path)
    first, second = (factor["name"] for factor in ask("model", run="grid")["grid"])
    frame = ask("frame", run="grid", a={"example": 0, "factors": {first: 2 / 5, second: 7 / 9}})
    assert np.array_equal(pixels(frame["a"]["image"]), images[27])

    (tmp_path / "own.npz").unlink()
    ask = server(tmp_path)
    assert "saved codes" in ask("model", run="grid")["note"]
    assert ask("frame", run="grid", a=B)["code"] == pytest.approx(np.load(tmp_path / "grid/codes.npz")["codes"][3])
    assert len(ask("map", run="grid")["codes"]) == 3


def test_a_file_keeps_its_name_when_a_photograph_is_added(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    images = np.random.default_rng(0).integers(0, 256, (21, 16, 16), np.uint8)
    for number in range(1, 21):
        Image.fromarray(images[number]).save(photos / f"{number}.png")
    own = ["data=folder", f"data.path={photos}", f"data.cache_dir={tmp_path / '.cache'}", "data.size=16"]
    train(tmp_path / "run", *own, "steps=1")
    Image.fromarray(images[0]).save(photos / "0.png")
    ask = server(tmp_path)
    assert ask("model", run="run")["note"] == "the data has changed since it was trained"
    for number in (0, 5):
        assert np.array_equal(
            pixels(ask("frame", run="run", a={"name": f"{number}.png"})["a"]["image"]), images[number]
        )


def test_the_examples_numbers_reach_every_row_as_traverse_counts_them(runs):
    ask, data = server(runs, trusting=True), build_dataset(Run(runs / "known").config()["data"])
    rows = [int(data.file_names[item].removesuffix(".png")) for item in data.examples(ROWS)]
    assert sorted(rows) == list(range(ROWS))
    for example in (0, 39, 40, 1999, 2000, 2500, ROWS - 1):
        assert row_of(pixels(ask("example", run="known", example=example)["image"])) == rows[example]
        assert ask("frame", run="known", a={"name": f"{rows[example]}.png"})["a"]["example"] == example
    assert ask("frame", run="bare", a={"name": "40"})["error"] == "the data has no row '40'"


def test_a_noisy_example_is_the_same_image_on_the_map_and_under_the_sliders(copy):
    train(copy.parent / "tinted", "data=sprites", "data.size=32", "data.style=color", "steps=1")
    ask = server(copy.parent)
    frame, codes = ask("frame", run="tinted", a={"example": 57}), np.array(ask("map", run="tinted")["codes"])
    assert frame["a"]["image"] == ask("example", run="tinted", example=57)["image"]
    assert codes[:, 57] == pytest.approx(frame["code"], rel=1e-3)
    moved = ask("frame", run="tinted", a={"example": 57, "factors": {"x": 0}})
    assert np.array_equal(*(pixels(one["a"]["image"]).max((0, 1)) for one in (frame, moved)))  # the tint stays


def test_is_active_walks_a_foreign_folder_once_and_still_sees_a_later_run(copy, tmp_path, monkeypatch):
    project, logged, listed = tmp_path / "project", [], []
    (project / "images" / "many").mkdir(parents=True)
    (project / "config.yaml").write_text("of: another tool")
    plugin = LatentsPlugin({"": project}, provider=Mock(list_runs=lambda *_, **__: logged))
    assert not plugin.is_active()
    monkeypatch.setattr(os, "scandir", lambda path, scandir=os.scandir: listed.append(path) or scandir(path))
    assert not plugin.is_active()
    copy.rename(project / "run")
    logged.append(Mock(run_name="run"))
    assert plugin.is_active() and not listed
    assert [run["name"] for run in plugin.runs()["runs"]] == ["run"]


@pytest.mark.parametrize("part", ["model", "network", "data", "optimizer"])
def test_nothing_that_a_checkpoint_names_is_imported(copy, tmp_path, monkeypatch, part):
    (tmp_path / "stranger.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(copy, lambda config: config[part].update(_target_="stranger.Thing"))
    found = server(copy)("model", run="run")
    assert "stranger" not in sys.modules
    assert ("stranger.Thing is not one of disent's" in found.get("error", found.get("note"))) == (part != "optimizer")


def test_a_public_dataset_is_never_downloaded(copy, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.HTTPDownloader.__call__", lambda *_: pytest.fail("a download began"))
    data = {"_target_": "disent.data.Shapes3D", "cache_dir": str(tmp_path / "cache")}
    rewrite(copy, lambda config: config.update(data=data))
    assert "has not been downloaded" in server(copy)("model", run="run")["note"]


def test_only_runs_below_the_folder_are_served(copy, runs):
    outside = shutil.copytree(copy, copy.parents[1] / "outside")
    (copy.parent / "link").symlink_to(outside)
    ask = server(copy.parent)
    for name in ("../outside", str(outside), "run/../../outside"):
        assert "there is no run" in ask("validations", run=name)["error"]
    assert "outside the folder" in ask("model", run="link")["error"]
    assert "unknown picture" in ask("picture", run="run", name="../../../outside/traversals/grid", step=4)["error"]


def test_a_line_says_why_a_run_cannot_be_shown(copy):
    ask, checkpoint = server(copy.parent), copy / "checkpoints" / "last.ckpt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    assert "is damaged" in ask("model", run="run")["error"]
    checkpoint.unlink()
    assert ask("model", run="run")["error"] == "there is no checkpoint yet"
    (copy / "results.json").write_text("{")
    assert ask("runs")["chosen"][0]["problem"].startswith("results.json is damaged")


def test_the_entry_point_shows_scores_without_torch(runs, tmp_path):
    [target] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "tensorboard_plugins"
    ].values()
    (tmp_path / "config.yaml").write_text("of: another tool")
    script = f"""
import pkgutil, sys
from types import SimpleNamespace as Of
def load(folder):
    context = Of(logdir=folder, data_provider=None, flags=Of(disent_config_dir=None, host=None, bind_all=False))
    return pkgutil.resolve_name({target!r})().load(context)
plugin = load({str(runs)!r})
plugin.get_plugin_apps()
assert "disent.runs" not in sys.modules
assert plugin.is_active() and not load({str(tmp_path)!r}).is_active()
assert plugin.runs()["chosen"] and plugin.validations("mixed") and plugin.picture("mixed", "grid", 3)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_folder_is_named(tmp_path, capsys):
    assert "there is no folder" in refusal(capsys, "board", tmp_path / "absent")
    assert "--config-dir must be a folder" in refusal(capsys, "board", tmp_path, "--config-dir", tmp_path / "absent")
