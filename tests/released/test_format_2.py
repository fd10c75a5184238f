"""Run folders that commit bc624d5 wrote, and a sample of the weights that it reached on resuming them to step 16."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import held_schedules, history, results, saved_step, weights

import disent
from disent.cli import main
from disent.data import Sprites
from disent.models import BetaVAE, Gated
from disent.runs.folder import Damaged, Run
from disent.runs.traversals import read_traversals

STORED = Path(__file__).with_name("format_2")
RUNS = ["fast", "pose", "discrete", "python"]


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_resume_reaches_the_weights_that_the_released_code_did(name):
    before, run = history(Path(name)), Path(name)
    if name == "python":
        model = BetaVAE(network=Gated((1, 32, 32), latents=3, width=4), beta=2)
        disent.train(model, Sprites(size=32), steps=16, resume=name)
    else:
        assert main(["train", f"resume={name}", "steps=16", "scoring.audit=false", *held_schedules(run)]) == 0
    found = torch.cat([value.flatten().float() for value in weights(run).values()]).numpy()
    # Where a gradient is nearly 0, Adam turns a processor's rounding into a whole step, in the released code too.
    with np.load("weights_at_step_16.npz") as expected:
        assert np.quantile(abs(found[:: len(found) // 300] - expected[name]), 0.99) < 5e-5
    assert (results(run)["status"], saved_step(run)) == ("finished", 16)
    assert history(run)[: len(before)] == before


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_it_opens_whole_and_scores_as_it_did(name, capsys):
    run, stored = Run(Path(name)), results(Path(name))
    assert run.read_results().to_dict() == stored
    assert run.history() == history(run.folder)
    rows = read_traversals(run)
    assert {row.latent for row in rows} <= {latent["name"] for latent in stored["latents"]}
    assert (len(rows), rows[0].tiles.shape[1:]) == (stored["diagnostics"]["active"], (3, 64, 64))

    assert main(["evaluate", name, "--json", "--no-audit"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["scores"] == pytest.approx(stored["scores"], abs=5e-3)
    for key in ("reconstruction", "kl"):
        assert printed["diagnostics"][key] == pytest.approx(stored["diagnostics"][key], rel=1e-3)


@pytest.mark.slow
def test_stored_runs_compare_and_pool_with_new_ones():
    model = BetaVAE(network=Gated((1, 32, 32), latents=3, width=4), beta=2)
    scoring = {"train_rows": 200, "test_rows": 100, "audit": False}
    disent.train(model, Sprites(size=32), 12, ["mig", "r2"], "new", batch_size=8, seed=1, val_every=12, scoring=scoring)
    comparison = disent.compare(".")
    assert sorted(comparison.summary.query("score == 'mig'")["seeds"]) == [1, 1, 1, 2]
    assert comparison.save("report")


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_config_that_was_cut_at_any_line_is_refused(rewritten):
    run = Run(Path("fast"))
    if rewritten:
        run.write_config(run.config())
    lines = run.config_file.read_text().splitlines(keepends=True)
    for kept in range(len(lines)):
        run.config_file.write_text("".join(lines[:kept]))
        with pytest.raises(Damaged):
            run.config()
