"""One model on two CPU processes."""

import os
import subprocess
import sys

import pytest
import torch
from support import ROOT, events, refusal, results, same, saved_step, tiny, train, weights

from disent.cli import main

MODELS = ["vae", "beta_vae", "pose_vae", "factor_vae"]  # beta_vae with the fast recipe

# Each rank of a torchrun runs the command for every model, and keeps its own weights and first batch.
RANK = """
import os, sys, torch
from support import tiny
from disent.cli import main
from disent.models import Autoencoder

folder, rank = sys.argv[1], os.environ["RANK"]
Autoencoder.on_before_batch_transfer = lambda self, x, *_: vars(self).setdefault("batches", []).append(x) or x
Autoencoder.on_train_end = lambda self: torch.save((self.state_dict(), self.batches[0]), f"{folder}/{name}-{rank}.pt")
torch.distributed.init_process_group("gloo")
torch.distributed.destroy_process_group = lambda: None  # so that one start serves all the models
for name in sys.argv[2:]:
    recipe = ["experiment=fast", "optimizer.basis_every=2"] if name == "beta_vae" else []
    assert main(["train", *tiny(f"model={name}", "trainer.devices=2", *recipe), f"run_dir={folder}/{name}"]) == 0
"""


def test_ranks_share_weights_but_not_batches_and_a_resume_changes_nothing(tmp_path):
    script, runs = tmp_path / "rank.py", tmp_path / "runs"
    script.write_text(RANK)
    runs.mkdir()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tests")))}
    subprocess.run([*torchrun, script, runs, *MODELS], env=environment, check=True, timeout=600)

    assert sorted(path.name for path in runs.iterdir() if path.is_dir()) == sorted(MODELS)
    for name in MODELS:
        (first, first_batch), (second, second_batch) = (torch.load(runs / f"{name}-{rank}.pt") for rank in (0, 1))
        assert same(first, second)
        assert same(first, weights(runs / name))
        assert not torch.equal(first_batch, second_batch)
        assert len(list((runs / name).glob("events.*"))) == 1
        assert [event.step for event in events(runs / name).Scalars("metrics/mig")] == [6]
    assert any(key.startswith("discriminator") for key in first)

    # Here the command starts the ranks itself.
    resumed = train(tmp_path / "resumed", "model=factor_vae", "trainer.devices=2", "steps=3")
    assert main(["train", f"resume={resumed}", "steps=6"]) == 0
    assert (results(resumed)["status"], saved_step(resumed)) == ("finished", 6)
    assert same(weights(resumed), first)


@pytest.mark.parametrize(("devices", "cause"), [(1, "started 2 processes"), (2, "give run_dir=")])
def test_a_launch_that_cannot_work_is_refused(devices, cause, monkeypatch, capsys):
    for key, value in {"LOCAL_RANK": "0", "RANK": "0", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(key, value)
    assert cause in refusal(capsys, "train", *tiny(f"trainer.devices={devices}"))
