"""last.ckpt, written only while the loss is finite."""

import math
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Checkpoint

from disent.errors import DisentError
from disent.evaluation.encoders import frozen
from disent.runs.folder import Run
from disent.training.plugins.stepping import StepPlan, on_any_rank


class LastCheckpoint(Checkpoint):
    """It comes before a step's validation, so that a failing metric loses no training."""

    def __init__(self, run: Run, plan: StepPlan) -> None:
        self.run, self.plan = run, plan

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._saved_step = module.step
        if not trainer.ckpt_path:
            self._save(trainer, module)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.plan.logging and outputs:
            self._require_finite(trainer, module, outputs["loss"].item())
        if self.plan.saving or trainer.should_stop:
            # The step's own loss says nothing of the weights that its update left behind.
            with frozen(module), torch.compiler.set_stance("force_eager"):
                self._require_finite(trainer, module, module.loss_of(batch).item())
            self._save(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if any(callback.state_dict() for callback in trainer.callbacks):  # type: ignore[attr-defined]
            self._save(trainer, module)  # EarlyStopping and its like have now seen the validation

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        if any(config.reduce_on_plateau for config in trainer.lr_scheduler_configs):
            self._save(trainer, module)  # such a scheduler steps only after every hook of the last epoch

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.on_train_epoch_start(trainer, module)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["config"] = self.plan.config.to_dict()

    def _require_finite(self, trainer: Trainer, module: Any, loss: float) -> None:
        if on_any_rank(trainer, not math.isfinite(loss)):
            raise DisentError(
                f"the loss is not finite at step {module.step}; try a lower lr. "
                f"The last good checkpoint, of step {self._saved_step}, is {self.run.checkpoint}"
            )

    def _save(self, trainer: Trainer, module: Any) -> None:
        trainer.save_checkpoint(self.run.checkpoint, weights_only=False)  # here that means: with the optimiser's state
        self._saved_step = module.step
