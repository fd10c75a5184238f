"""Run folders that commit 6804e71 wrote, and a sample of the weights that it reached on resuming them to step 12."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import events, history, results, saved_step, weights

import disent
from disent.cli import main
from disent.models import FactorVAE
from disent.plots.grids import cut_tiles, mosaic

STORED = Path(__file__).with_name("format_1")
RUNS = ["factor", "interrupted", "sweep/beta-1_seed-0"]
SWEEP = (
    "experiment=textbook data=sprites data.size=32 batch_size=8 metrics=[mig,r2] scoring.train_rows=200 "
    "scoring.test_rows=100 trainer.accelerator=cpu steps=6 "
    "network.latents=2 network._target_=tiny_network.Tiny network.name=tiny"
)


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    monkeypatch.syspath_prepend(STORED)


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_resume_reaches_the_weights_that_the_released_code_did(name):
    before, run = history(Path(name)), Path(name)
    assert main(["train", f"resume={name}", "steps=12", "scoring.audit=false"]) == 0
    found = torch.cat([value.flatten() for value in weights(run).values()]).numpy()
    with np.load("weights_at_step_12.npz") as expected:  # other processors round differently; a step moves 1e-3
        assert found[:: len(found) // 300] == pytest.approx(expected[run.parts[0]], abs=2e-5)
    assert (results(run)["status"], saved_step(run)) == ("finished", 12)
    assert history(run)[: len(before)] == before
    if name == "factor":
        assert [event.step for event in events(run).Scalars("metrics/mig")] == [6, 12]
        assert FactorVAE.load_from_checkpoint(run / "checkpoints" / "last.ckpt").step == 12


def test_it_scores_and_draws_as_it_did(capsys):
    assert main(["evaluate", "factor", "--json", "--no-audit"]) == 0
    printed, stored = json.loads(capsys.readouterr().out), results(Path("factor"))
    assert printed["scores"] == pytest.approx(stored["scores"], abs=2e-3)
    for key in ("reconstruction", "kl", "total_correlation"):
        assert printed["diagnostics"][key] == pytest.approx(stored["diagnostics"][key], rel=1e-3, abs=1e-6)
    assert mosaic(cut_tiles(disent.traverse("interrupted", latents="all")["grid"])[0]).size == (9 * 66 - 2, 2 * 66 - 2)
    with pytest.raises(disent.DisentError, match=r"use disent\.load"):
        FactorVAE.load_from_checkpoint("factor/checkpoints/last.ckpt")


@pytest.mark.slow
def test_a_stored_sweep_is_recognised_and_pools_with_new_runs(capsys):
    assert main(["train", "-m", *SWEEP.split(), "model.beta=1,4", "sweep_dir=sweep"]) == 0
    assert "2 already finished" in capsys.readouterr().err
    assert main(["train", *SWEEP.split(), "seed=1", "scoring.audit=false", "run_dir=sweep/new"]) == 0
    summary = disent.compare("sweep").summary.query("score == 'mig'").set_index("setting")
    assert summary["seeds"].to_dict() == {"β=1": 1, "β=4": 2}
    assert summary.loc["β=1", "mean"] == results(Path("sweep/beta-1_seed-0"))["scores"]["mig"]
