"""One model on two CPU processes."""

import os
import subprocess
import sys

import pytest
import torch
from support import ROOT, events, refusal, results, same, saved_step, tiny, train, weights

from disent.cli import main
from disent.training.launch.ranks import Ranks

MODELS = ["vae", "beta_vae", "pose_vae", "factor_vae"]  # beta_vae with the fast recipe

# Each rank of a torchrun runs the command for every model, and keeps its own weights and first batch.
RANK = """
from disent.utils.importing import import_lightning
import_lightning()
import os, sys, torch
from support import tiny
from disent.cli import main
from disent.models import Autoencoder

folder, rank = sys.argv[1], os.environ["RANK"]
Autoencoder.on_before_batch_transfer = lambda self, x, *_: vars(self).setdefault("batches", []).append(x) or x
Autoencoder.on_train_end = lambda self: torch.save((self.state_dict(), self.batches[0]), f"{folder}/{name}-{rank}.pt")

# A flag that ranks exchange is read on the host, so on GPUs it would stall the step.
def counted(collective):
    return lambda tensor, *args, **options: sent.append(tensor) or collective(tensor, *args, **options)

def between_steps(self, *_):
    assert not 2 <= self.step <= 4 or all(tensor.is_floating_point() for tensor in sent), sent
    sent.clear()

sent, Autoencoder.on_train_batch_start = [], between_steps
for collective in ("broadcast", "all_reduce"):
    setattr(torch.distributed, collective, counted(getattr(torch.distributed, collective)))
torch.distributed.init_process_group("gloo")
torch.distributed.destroy_process_group = lambda: None  # so that one start serves all the models
for name in sys.argv[2:]:
    recipe = ["experiment=fast", "optimizer.basis_every=2"] if name == "beta_vae" else []
    assert main(["train", *tiny(f"model={name}", "trainer.devices=2", *recipe), f"run_dir={folder}/{name}"]) == 0
"""


@pytest.mark.slow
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


def test_a_plain_srun_is_a_cluster_and_an_uneven_one_is_refused(monkeypatch, capsys):
    slurm = {"NTASKS": "8", "PROCID": "1", "STEP_NUM_TASKS": "2", "STEP_TASKS_PER_NODE": "2", "STEP_NODELIST": "n[4-5]"}
    monkeypatch.setattr(os, "environ", dict(os.environ) | {f"SLURM_{key}": value for key, value in slurm.items()})
    cluster = Ranks("cpu", 2, 1, "32-true", 1).environment()
    assert (cluster.world_size(), cluster.global_rank(), cluster.main_address) == (2, 1, "n4")
    os.environ["SLURM_STEP_TASKS_PER_NODE"] = "1(x2)"
    assert "--ntasks-per-node=2" in refusal(capsys, "train", *tiny("trainer.devices=2"))
