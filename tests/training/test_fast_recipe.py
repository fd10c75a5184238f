"""The gated network and SOAP in whole runs."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import ROOT, events, results, same, train, weights

from disent.cli import main
from disent.data import Sprites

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
def test_it_learns_where_sprites_are_within_seconds(tmp_path):
    train(tmp_path, "experiment=fast", "data=sprites", "data.size=32", "network.width=32", "steps=250", "batch_size=16")
    sprites = Sprites(size=32)
    mean = sprites.render(
        sprites.space.classes(np.random.default_rng(0).integers(sprites.space.count, size=2000))
    ).mean(0)
    blind = F.binary_cross_entropy(mean, mean, reduction="sum")  # the best that a decoder can do without its code
    assert results(tmp_path)["diagnostics"]["reconstruction"] < blind / 2
