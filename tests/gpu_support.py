"""For the tests that run on a GPU, and on the pretend device."""

import sys

import torch
from lightning.pytorch import Trainer

from disent.callbacks import SeedEachStep
from disent.data import DataModule
from disent.replay import ReplayStrategy
from disent.training import composing
from disent.training.build_trainer import quiet_lightning
from disent.training.overrides import parse
from disent.training.resolving import resolve
from disent.training.run_parts import RunParts
from disent.utils.hardware import choose_device

PRETEND = sys.modules.get("pretend_cuda")
ACCELERATOR = "cuda" if PRETEND else choose_device("auto")
DEVICE = PRETEND.DEVICE if PRETEND else torch.device(ACCELERATOR)
SMALL = ["data=sprites", "data.size=32"]


def parts_of(*overrides):
    common = ["steps=7", "batch_size=4", "metrics=[]", "scoring.train_rows=2", "scoring.test_rows=2"]
    with composing.session(None):
        return RunParts(resolve(composing.compose_all(parse([*common, *overrides]))[0]))


def fit(model, dataset, graphs=True, steps=14, batch_size=4, callbacks=(), **options):
    """In a user's own Trainer. Returns how many steps were replayed from a graph that had been used before."""
    strategy = ReplayStrategy(graphs)
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    with quiet_lightning():
        trainer = Trainer(
            accelerator=ACCELERATOR,
            devices=1,
            strategy=strategy,
            max_steps=steps,
            limit_val_batches=0,
            deterministic=True,
            callbacks=[SeedEachStep(), *callbacks],
            **quiet | options,
        )
        try:
            trainer.fit(model, DataModule(dataset, batch_size, labels=False, epoch_batches=steps))
        finally:
            torch.use_deterministic_algorithms(False)
    return strategy.replayer.replayed if strategy.replayer else 0
