"""Run folders that commit b49c39f wrote in another place, and a sample of the weights that it reached four steps on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import held_schedules, history, results, saved_step

import disent
from disent.cli import main
from disent.data import ImageFolder
from disent.data.torch_dataset import build_dataset
from disent.runs.folder import Run
from disent.runs.migrations import migrate_config
from disent.runs.title import run_title

STORED = Path(__file__).with_name("format_3")
LATENTS = {"bare": ["z0", "z1", "z2"], "rings": ["z0", "z1_z2"], "kinds": ["kind", "angle"]}


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.slow
@pytest.mark.parametrize("name", LATENTS)
def test_a_resume_reaches_the_weights_that_the_released_code_did(name):
    before, run, steps = history(Path(name)), Path(name), saved_step(Path(name)) + 4
    assert main(["train", f"resume={name}", f"steps={steps}", "scoring.audit=false", *held_schedules(run)]) == 0
    found = torch.cat([value.flatten().float() for value in disent.load(run).network.state_dict().values()]).numpy()
    with np.load("weights_four_steps_on.npz") as expected:
        assert np.quantile(abs(found[:: len(found) // 300] - expected[name]), 0.99) < 5e-5
    assert (results(run)["status"], saved_step(run)) == ("finished", steps)
    assert history(run)[: len(before)] == before


@pytest.mark.slow
@pytest.mark.parametrize("name", LATENTS)
def test_it_opens_whole_and_scores_as_it_did(name, capsys):
    run, stored = Run(Path(name)), results(Path(name))
    assert run.read_results().to_dict() == stored
    assert [latent.name for latent in disent.load(name).latent_space] == LATENTS[name]
    assert run_title(run.config()).count("aligned") == (name != "bare")

    assert main(["evaluate", name, "--json", "--no-audit"]) == 0
    printed = json.loads(capsys.readouterr().out)
    kept = {
        key: value for key, value in stored["scores"].items() if key not in ("purity", "coverage", "purity_coverage")
    }
    assert printed["scores"] == pytest.approx(kept, abs=5e-3)
    for key in ("reconstruction", "kl"):
        assert printed["diagnostics"][key] == pytest.approx(stored["diagnostics"][key], rel=1e-3)


@pytest.mark.slow
def test_a_resume_in_python_reads_the_images_as_the_run_did():
    data = ImageFolder("swatches", factors_path="swatches.csv", kinds={"hue": "periodic"}, size=16)
    run = disent.train(disent.load("rings"), data, 251, resume="rings")
    assert (run.model.step, run.config()["data"]["fit"]) == (251, "stretch")


@pytest.mark.parametrize("heading", ["cell", ""])
def test_a_stored_run_reads_its_table_as_it_did(heading):
    Path("cells").mkdir()
    for number in range(20):
        Image.new("L", (16, 16), 10 * number).save(f"cells/{number}.png")
    rows = zip([9, 2, 4, 7, 12, 15], ["Tcell", "T cell", "T  cell", "Tcell", "T cell", "#REF!"], strict=True)
    Path("cells.csv").write_text("\n".join([f"{heading},kind", *(f"{number},{kind}" for number, kind in rows)]))
    spec = {"_target_": "disent.data.ImageFolder", "path": "cells", "factors_path": "cells.csv", "cache_dir": "cache"}
    data = build_dataset(migrate_config({"data": spec}, 3)["data"])
    assert data.file_names == ["12.png", "15.png", "2.png", "4.png", "7.png", "9.png"]
    assert data.factors(np.arange(6)).T.tolist() == [[2, 0, 2, 1, 3, 3]]
    grouped = build_dataset(migrate_config({"data": spec | {"group_column": "kind"}}, 3)["data"])
    assert grouped.groups.tolist() == [0, 1, 0, 2, 3, 3]
    with pytest.raises(disent.DisentError, match="no column names"):
        build_dataset(spec)


@pytest.mark.slow
def test_stored_runs_compare_and_the_bare_default_pools_with_the_textbook_recipe():
    same = "data=sprites data.size=32 network.latents=3 batch_size=8 steps=12 scoring.train_rows=200"
    rest = "scoring.test_rows=100 val_every=12 metrics=[mig] scoring.audit=false seed=1 run_dir=new"
    assert main(["train", "experiment=textbook", *same.split(), *rest.split()]) == 0
    comparison = disent.compare(".")
    assert sorted(comparison.summary.query("score == 'mig'")["seeds"]) == [1, 1, 2]
    assert comparison.save("report")
