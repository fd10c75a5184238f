"""What happens around each training step: seeding, logging, saving and stopping."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from disent.errors import DisentError
from disent.evaluation.evaluator import frozen, seed_device
from disent.models import VAE
from disent.runs import checkpoints
from disent.runs.folder import Run
from disent.utils.signals import StopSignal

BATCHES, NOISE = 1, 2


def stream(purpose: int, seed: int, step: int, rank: int) -> np.random.SeedSequence:
    """Training's randomness has no memory, so neither validation nor a restart can shift it."""
    return np.random.SeedSequence((purpose, seed, step, rank))


class Steps(Callback):
    def __init__(self, run: Run, config: Mapping[str, Any], stop: StopSignal, saved: Mapping[str, Any] | None) -> None:
        self.run, self.config, self.stop, self._saved = run, config, stop, saved
        self._saved_step = saved["global_step"] if saved else 0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, VAE)
        self.stop.listen()  # in place of Lightning's handler, which exits without saving
        if self._saved:
            trainer.optimizers[0].load_state_dict(self._saved["optimizer_states"][0])
            if self._saved["scaler"]:
                trainer.precision_plugin.load_state_dict(self._saved["scaler"])
        else:
            self._save(trainer, module)
        trainer.should_stop = module.step == self.config["steps"]

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        assert isinstance(module, VAE)
        noise = stream(NOISE, self.config["seed"], module.step, trainer.global_rank)
        seed_device(module.device, int(noise.generate_state(1, np.uint64)[0]))

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Tensor, batch_idx: int
    ) -> None:
        assert isinstance(module, VAE)
        step, config = module.step, self.config
        stopping = step == config["steps"] or _on_any_rank(trainer, self.stop.number != 0)
        saving = stopping or step % config["checkpoint_every"] == 0 or step % config["val_every"] == 0
        if saving or step % config["log_every"] == 0:
            self._log(trainer, module)
        if saving:
            # The step's own loss says nothing of the weights that its update left behind.
            with frozen(module), torch.compiler.set_stance("force_eager"):
                self._require_finite(trainer, module, module(batch).item())
            self._save(trainer, module)
        trainer.should_stop = stopping

    def _log(self, trainer: Trainer, model: VAE) -> None:
        """The only place where a step reads numbers back from the device."""
        terms = dict(zip(model.terms, torch.stack(list(model.terms.values())).tolist(), strict=True))
        self._require_finite(trainer, model, sum(terms.values()))
        weights = {f"weights/{name}": schedule(model.step - 1) for name, schedule in model.schedules.items()}
        for logger in trainer.loggers:
            logger.log_metrics(terms | weights, model.step)

    def _require_finite(self, trainer: Trainer, model: VAE, loss: float) -> None:
        if _on_any_rank(trainer, not math.isfinite(loss)):
            raise DisentError(
                f"the loss is not finite at step {model.step}; try a lower lr. "
                f"The last good checkpoint, of step {self._saved_step}, is {self.run.checkpoint}"
            )

    def _save(self, trainer: Trainer, model: VAE) -> None:
        if trainer.is_global_zero:
            scaler = trainer.precision_plugin.state_dict()
            checkpoints.save(self.run.checkpoint, model, self.config, trainer.optimizers[0], scaler)
        self._saved_step = model.step


def _on_any_rank(trainer: Trainer, condition: bool) -> bool:
    return trainer.strategy.reduce_boolean_decision(condition, all=False)
