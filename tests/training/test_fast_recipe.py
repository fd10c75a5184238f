"""The gated network and SOAP in whole runs."""

import math

import pytest
import torch
from support import ROOT, events, results, same, train, weights

from disent.cli import main

FAST = ["experiment=fast", "optimizer.basis_every=2", "network.width=8", "log_every=1"]
MODELS = sorted(file.stem for file in (ROOT / "configs" / "model").glob("*.yaml") if "pose" not in file.stem)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_every_model_trains(model, tmp_path):
    train(tmp_path, *FAST, f"model={model}", "steps=3", "data=sprites", "data.size=32", "metrics=[]")
    losses = [event.value for event in events(tmp_path).Scalars("loss/total")]
    assert (results(tmp_path)["status"], len(losses)) == ("finished", 3)
    assert all(map(math.isfinite, losses))


@pytest.mark.slow
@pytest.mark.parametrize("options", [["model=factor_vae"], ["data=color_dsprites", "trainer.precision=bf16-mixed"]])
def test_an_extended_run_equals_an_unbroken_one(options, tmp_path):
    options = [*FAST, *options, "+lr.steps=7", "+model.warmup.steps=7"]
    unbroken, extended = train(tmp_path / "a", *options, "steps=7"), train(tmp_path / "b", *options, "steps=4")
    before = weights(extended)
    assert main(["train", f"resume={extended}", "steps=7"]) == 0
    assert same(weights(unbroken), weights(extended))
    assert not same(before, weights(extended))
    saved = torch.load(extended / "checkpoints" / "last.ckpt", weights_only=True)
    assert saved["optimizer_states"][0]["state"][0]["step"] == 7


@pytest.mark.slow
def test_the_bare_command_keeps_its_loss_and_its_aligned_mig(tmp_path, capsys):
    """A quarter of its steps. Seeds 0 to 2 reach a loss of 121 to 126, and an aligned MIG of 0.31 to 0.32; at a
    quarter of its rate the loss is 130."""
    quick = ["steps=400", "val_every=400", "metrics=[mig]", "scoring.audit=false", "trainer.accelerator=cpu"]
    quick += ["scoring.train_rows=2000", "scoring.test_rows=1000"]
    assert main(["train", *quick, f"run_dir={tmp_path / 'run'}"]) == 0
    found, printed = results(tmp_path / "run"), capsys.readouterr().out
    plain, aligned = found["scores"]["mig"], found["scores"]["mig_aligned"]
    assert found["diagnostics"]["reconstruction"] + 4 * found["diagnostics"]["kl"] < 128
    assert aligned > 0.26
    assert f"MIG {plain:.2f}, or {aligned:.2f} with its axes solved" in printed
    assert f"align {tmp_path / 'run'} --out {tmp_path / 'run-aligned'}" in printed
