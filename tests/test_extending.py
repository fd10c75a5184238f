"""The examples in docs/extending.md, against the command as a wheel installs it."""

import math
import os
import re
import runpy
import shlex
import subprocess
import sys
import zipfile

import lightning
import pytest
import torch
from hatchling.builders.wheel import WheelBuilder
from support import ROOT, events, results, train

from disent import DisentError
from disent.callbacks import Scores
from disent.data import DSprites

PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def examples(tmp_path, monkeypatch):
    for content, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_a_model_a_dataset_and_a_metric_from_outside_an_installed_wheel(examples):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(examples), versions=["standard"])
    assert "disent/configs/experiment/fast.yaml" in zipfile.ZipFile(wheel).namelist()
    site = examples / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "-t", site, wheel], check=True
    )
    environment = os.environ | {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    assert run(sys.executable, "-c", "import disent; print(disent.__file__)").stdout.startswith(str(site))
    training, evaluation = (run(*shlex.split(line)) for line in re.findall(r"^disent .*", PAGE, re.MULTILINE)[-2:])
    assert {line.split()[0] for line in training.stderr.splitlines()} == {"Training", "step"}  # no other library's
    assert re.fullmatch(r"(warning: The model reconstructs worse than PCA.*\n)?", evaluation.stderr)
    scores = results(examples / "runs" / "mine")["scores"]
    assert scores["best_share"] >= scores["mig"] > 0
    assert re.search(rf"best_share +{scores['best_share']:.3f}", evaluation.stdout)


@pytest.mark.slow
def test_a_model_with_other_latents(examples):
    options = ["--config-dir=mine", "model=vae", "model._target_=ring.Ring", "network.latents=4"]
    found = results(train(examples / "ring", *options))
    assert found["latents"] == [{"name": f"angle{i}", "kind": "periodic", "period": math.tau} for i in range(2)]
    assert (found["diagnostics"]["active"], found["diagnostics"]["kl"]) == (2, None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_callback_in_a_users_own_module(examples):
    torch.manual_seed(0)
    names = runpy.run_path("own_module.py")
    logged = events(names["trainer"].log_dir).Scalars("metrics/r2")
    assert [event.step for event in logged] == [32, 64]
    assert logged[-1].value == pytest.approx(names["scores"].report.scores["r2"])
    assert logged[-1].value > 0.1  # position is close to linear in the pixels


class Centroid(lightning.LightningModule):
    """Its codes are the sprite's centre of mass, with noise from torch's own stream."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def encode(self, images):
        moments = torch.stack([images.sum((1, axis)) @ torch.arange(64.0) for axis in (2, 3)], dim=1)
        mean = moments / images.sum((1, 2, 3))[:, None]
        return mean + 0.01 * torch.randn_like(mean), torch.zeros_like(mean)

    def training_step(self, _):
        return (self.weight - torch.randn(1)).square().sum()

    def validation_step(self, _):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_callback_follows_a_validation_loop_and_spares_the_random_stream():
    def fit(module, *callbacks):
        torch.manual_seed(0)
        options = {"logger": False, "enable_checkpointing": False, "accelerator": "cpu", "max_epochs": 2}
        trainer = lightning.Trainer(callbacks=list(callbacks), **options)
        trainer.fit(module, [0, 1], [0])
        return trainer

    scores = Scores(DSprites(), ["mcc"], train_rows=200, test_rows=100, exclude=["shape", "scale", "orientation"])
    scored, plain = fit(Centroid(), scores), fit(Centroid())
    assert scored.callback_metrics["metrics/mcc_pearson"] > 0.99
    assert torch.equal(scored.model.weight, plain.model.weight)
    with pytest.raises(DisentError, match="encode"):
        fit(type("Mute", (Centroid,), {"encode": None})(), scores)
