"""Short runs, and reading what they leave."""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import disent
from disent.cli import main
from disent.runs.folder import Run
from disent.runs.settings import flatten

ROOT = Path(__file__).parents[1]
TINY = [
    "experiment=textbook",
    "steps=6",
    "val_every=1000",
    "batch_size=8",
    "metrics=[mig]",
    "scoring.train_rows=200",
    "scoring.test_rows=100",
    "scoring.audit=false",
    "trainer.accelerator=cpu",
    "network.latents=3",
]


def tiny(*overrides):
    """The overrides of a very short run, with these in place of the same keys."""
    base = [setting.replace("latents", "kinds") for setting in TINY] if "model=pose_vae" in overrides else TINY
    base = [*base, "network.latents=5"] if "model=joint_vae" in overrides else base  # its classes take three
    return list({override.partition("=")[0]: override for override in [*base, *overrides]}.values())


def train(folder, *overrides):
    assert main(["train", *tiny(*overrides), f"run_dir={folder}"]) == 0
    return Path(folder)


def start(*arguments, **options):
    command = [sys.executable, "-m", "disent", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def history(folder):
    return json.loads((folder / "history.json").read_text())["validations"]


def saved_step(folder):
    path = folder / "checkpoints" / "last.ckpt"
    return torch.load(path, weights_only=True)["global_step"] if path.exists() else -1


def weights(folder):
    return disent.load(folder).state_dict()


def held_schedules(folder):
    """The overrides that keep a run's schedules as long as they are, when it is extended."""
    return [f"{key}={value}" for key, value in flatten(Run(folder).config()).items() if key.endswith(".steps")]


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0, "images": 0, "tensors": 0}).Reload()


def refusal(capsys, *arguments):
    """The one line that a bad command prints."""
    capsys.readouterr()
    assert main([*map(str, arguments)]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("disent: error: ")
    assert err.count("\n") == 1
    return err
