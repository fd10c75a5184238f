"""Runs the command on the pretend device: pretend_runs.py FOLDER CASES, with a JSON list of lists of overrides."""

import functools
import json
import signal
import sys
import traceback
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import SingleDeviceStrategy
from pretend_device import DEVICE, RULES, plugged_in

from disent.cli import main
from disent.data import datamodule
from disent.training import build_trainer
from disent.training.launch import ranks

ORDINARY_STEP, INTERRUPTED_STEP = 2, 3  # after the first, which sets things up


class Probe(Callback):
    waits = launches = None

    def on_train_batch_end(self, trainer, module, *_):
        assert module.device == DEVICE
        if module.step == ORDINARY_STEP:
            Probe.waits, Probe.launches = RULES.waits, RULES.launches
        RULES.waits, RULES.launches = [], 0
        if module.step == INTERRUPTED_STEP - 1:
            signal.raise_signal(signal.SIGTERM)


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


class TrainerOnDevice(Trainer):
    @functools.wraps(Trainer.__init__)
    def __init__(self, accelerator, strategy, precision, plugins, callbacks, **options):
        if precision.endswith("mixed"):
            scaler = torch.amp.GradScaler(DEVICE.type, init_scale=1.0) if precision == "16-mixed" else None
            plugins, precision = [*plugins, MixedPrecision(precision, DEVICE.type, scaler)], None
        device = {"accelerator": Accelerator(), "strategy": SingleDeviceStrategy(DEVICE), "precision": precision}
        super().__init__(**device, plugins=plugins, callbacks=[*callbacks, Probe()], **options)


def run(folder, overrides):
    Probe.waits, RULES.tf32_in_scoring = None, 0
    RULES.float64 = bool({"trainer.precision=64-true", "trainer.precision=16-mixed"} & set(overrides))  # not for MPS
    try:
        statuses = [main(["train", *overrides, f"run_dir={folder}"]), main(["train", f"resume={folder}"])]
    except Exception:
        return {"error": traceback.format_exc()}
    step = {"waits": Probe.waits, "launches": Probe.launches}
    return {"error": None, "statuses": statuses, "tf32": RULES.tf32_in_scoring, **step}


if __name__ == "__main__":
    folder, cases = Path(sys.argv[1]), json.loads(sys.argv[2])
    build_trainer.Trainer, ranks.choose_device, torch.cuda.device_count = TrainerOnDevice, lambda _: "cuda", lambda: 1
    datamodule.VALIDATION_BATCHES, datamodule._PIXELS_AHEAD = 1, 0  # so that each step draws its own batch
    host_generator = torch.Generator
    torch.Generator = type("Generator", (host_generator,), {"__new__": lambda cls, device="cpu": host_generator()})
    torch.set_float32_matmul_precision("high")
    with plugged_in():
        outcomes = [run(folder / str(number), overrides) for number, overrides in enumerate(cases)]
    (folder / "outcomes.json").write_text(json.dumps(outcomes))
