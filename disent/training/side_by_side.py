"""A sweep's run whose steps are taken by its card's process, side by side with other runs'.

Its own process keeps an ordinary Trainer on the CPU, which follows the card's reports. So the run is logged, saved,
validated and stopped by the same callbacks as any other, and the card waits for none of that.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import current_process
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.optim import Optimizer

from disent.data import TorchDataset
from disent.replay.safety import why_eager
from disent.replay.steps import WrongReplay
from disent.runs.config import Config
from disent.training.build_trainer import make_trainer, quiet_lightning
from disent.training.messages import STOP, Report, Start, draws_of, dumps, loads
from disent.training.plugins.stepping import Interrupted
from disent.training.run_parts import RunParts
from disent.utils.signals import StopSignal
from disent.utils.terminal import say

_OPTIONS = {"benchmark", "deterministic", "enable_progress_bar", "gradient_clip_algorithm", "gradient_clip_val"}
_WITHIN_A_STEP = ("every_n_train_steps", "train_time_interval")  # ModelCheckpoint's
_OWN_HOOKS = {"forward", "training_step", "on_before_optimizer_step", "validation_step", "test_step", "predict_step"}


def why_alone(parts: RunParts) -> str | None:
    """Why a run needs a Trainer of its own on the GPU, or None."""
    config, model = parts.config, parts.model
    if not config.trainer.replay or config.trainer.compile:
        return f"trainer.{'compile is true' if config.trainer.compile else 'replay is false'}"
    if parts.ranks.count > 1 or parts.ranks.precision not in ("32-true", "bf16-mixed"):
        return "it has several devices" if parts.ranks.count > 1 else f"its precision is {parts.ranks.precision}"
    if others := sorted(set(config.trainer.others) - _OPTIONS):
        return f"trainer.{others[0]} is set"
    if isinstance(parts.dataset, TorchDataset):
        return "a torch dataset is read on the CPU, which would hold up the other runs"
    theirs = [
        kind for kind in type(model).__mro__ if not kind.__module__.startswith(("disent.", "lightning.", "torch."))
    ]
    hooks = {"finish_step", *(name for name in dir(LightningModule) if not name.startswith("_"))} - _OWN_HOOKS
    if used := sorted(name for kind in theirs for name in hooks.intersection(vars(kind))):
        return f"{type(model).__name__} has its own {used[0]}"
    with tempfile.TemporaryDirectory() as scratch, quiet_lightning():
        callbacks, options = parts.callbacks(Path(scratch)), parts.trainer_options(Path(scratch))
        for callback, spec in zip(callbacks, config.callbacks.values(), strict=True):
            if type(callback) not in (EarlyStopping, ModelCheckpoint) or any(map(spec.get, _WITHIN_A_STEP)):
                return f"the callback {type(callback).__name__} may need the model at any step"
        model.trainer = trainer = make_trainer(parts.ranks, options, callbacks, logger=False)
        return why_eager(trainer, model, [model.configure_optimizers()])


class Follower(SingleDeviceStrategy):
    """Its steps cost nothing. At those that are saved, it loads the card's weights and optimiser state."""

    def __init__(self, address: str, config: Config, stop: StopSignal) -> None:
        super().__init__("cpu")
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Lightning would start CUDA, to save its random state
        self.address, self.config, self.stop = address, config, stop
        self._card: Connection | None = None
        self._next: Report | None = None
        self._asked_to_stop = False

    def on_train_start(self) -> None:
        model: Any = self.lightning_module
        trainer = model.trainer
        start = Start(
            self.config,
            Path(trainer.default_root_dir).absolute(),
            draws_of(trainer.datamodule.dataset),
            dumps(model),
            self.optimizers[0].state_dict(),
            mixed=trainer.precision == "bf16-mixed",
            clip=(trainer.gradient_clip_val, trainer.gradient_clip_algorithm or "norm"),
            benchmark=torch.backends.cudnn.benchmark,
            deterministic=(
                torch.are_deterministic_algorithms_enabled(),
                torch.is_deterministic_algorithms_warn_only_enabled(),
            ),
        )
        vars(model)["solve_due"] = lambda: False  # the card says when
        with suppress(OSError, EOFError):  # the first step then finds the card gone
            self._card = Client(self.address, authkey=current_process().authkey)
            self._card.send_bytes(dumps(start))

    def has_state(self, step: int) -> bool:
        """Waits until the card has taken this step, and says whether it could be saved."""
        try:
            while self._next is None:
                self._receive()
        except (OSError, EOFError) as error:
            say(f"The GPU's process gave this run up, so it goes on alone from its last checkpoint. {error}")
            raise Interrupted from error
        return self._next.step == step and self._next.optimizer_state is not None

    def _receive(self) -> None:
        if self._card is None:
            raise EOFError
        if self.stop.number and not self._asked_to_stop:
            self._asked_to_stop = True
            self._card.send_bytes(STOP)
        if not self._card.poll(0.1):
            return
        report = loads(self._card.recv_bytes())
        if report.step < 0:
            raise (WrongReplay if report.fatal else EOFError)(report.note)
        if report.note:
            say(report.note)
        if report.solve:
            self._card.send_bytes(dumps(self._solve(report)))
        else:
            self._next = report

    def _solve(self, report: Report) -> Any:
        model: Any = self.lightning_module
        model.load_state_dict(report.weights)
        step, model.step = model.step, report.step
        try:
            return model.solve()
        finally:
            model.step = step

    def optimizer_step(self, optimizer: Optimizer, closure: Callable[[], Any], model: Any = None, **kwargs: Any) -> Any:
        loss, report, model = closure(), self._next, self.lightning_module
        assert report is not None
        if report.step == model.step + 1:
            self._next = None
            if report.weights is not None and report.optimizer_state is not None:
                model.load_state_dict(report.weights)
                optimizer.load_state_dict(report.optimizer_state)
        return loss

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        model: Any = self.lightning_module
        if self._next and self._next.outputs and self._next.step == model.step + 1:
            return self._next.outputs.report(model)
        return torch.zeros(())

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return closure_loss

    def close(self) -> None:
        if self._card is not None:
            self._card.close()
