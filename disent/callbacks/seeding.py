"""Noise that depends on the step alone."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from disent.errors import check_integer
from disent.utils.seeding import Stream, seed_device, torch_seed


class SeedEachStep(Callback):
    """Seeds torch before every batch from (seed, batch, rank). With a `DataModule`, a resumed fit is then exact."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = check_integer("seed", seed, 0)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        batch = trainer.fit_loop.total_batch_idx
        seed_device(module.device, torch_seed(Stream.NOISE, self.seed, batch, trainer.global_rank))

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        seed_device(module.device, torch_seed(Stream.VALIDATION_NOISE, self.seed, 0, trainer.global_rank))
