"""Replay inside Lightning's Trainer. What is captured is Lightning's own closure, so there is no second loop."""

import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.optim import Optimizer

from disent.errors import DisentError
from disent.replay import lane
from disent.replay.safety import notice, unknown_callbacks, why_eager
from disent.replay.steps import Outputs, Replayer
from disent.utils.terminal import say


class ReplayStrategy(SingleDeviceStrategy):
    """Replays a model's steps as CUDA graphs: `Trainer(strategy=ReplayStrategy())`.

    What is not known to be safe trains as usual, with a line that says why, and so does anything off a CUDA GPU.
    `graphs=False` does the same arithmetic with no graphs.
    """

    def __init__(self, graphs: bool = True) -> None:
        super().__init__()
        self.graphs = graphs
        self.parallel_devices: list[torch.device] = []  # the Trainer fills this in from its `devices`
        self.replayer: Replayer | None = None
        self._said: set[str] = set()
        self._outputs: Outputs | None = None
        self._stale = True  # whether the model must be looked at before the next step

    @property
    def root_device(self) -> torch.device:
        if len(self.parallel_devices) > 1:
            raise DisentError("ReplayStrategy trains on one device: give the Trainer devices=1")
        return self.parallel_devices[0] if self.parallel_devices else torch.device("cpu")

    def on_train_start(self) -> None:
        self.replayer, self._stale = None, True

    def on_validation_end(self) -> None:
        self._stale |= bool(unknown_callbacks(self.lightning_module.trainer))  # type: ignore[union-attr]

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        model: Any = self.lightning_module
        if lane.has_graphs(self.root_device) and (self._stale or (not batch_idx and unknown_callbacks(model.trainer))):
            self._stale = False
            if reason := why_eager(model.trainer, model, self.optimizers):
                self.replayer = None
                self._explain(reason)
            elif self.replayer is None:
                own, left = lane.Lane(self.root_device), model.steps_of_fit() - model.trainer.global_step
                steps = left if left > 0 else math.inf  # Lightning's −1 means no end
                self.replayer = Replayer(model, self.optimizers[0], own, steps, self._explain, self.graphs)
            else:  # another's callback may have changed anything
                self.replayer.forget()
        self._batch = batch

    def _explain(self, reason: str) -> None:
        if self.graphs and reason not in self._said:
            self._said.add(reason)
            say(notice(reason))

    def optimizer_step(self, optimizer: Optimizer, closure: Callable[[], Any], model: Any = None, **kwargs: Any) -> Any:
        if self.replayer is None:
            return super().optimizer_step(optimizer, closure, model, **kwargs)
        trainer: Any = self.replayer.model.trainer

        def work(batch: Any) -> Tensor:
            self._batch = batch
            return SingleDeviceStrategy.optimizer_step(self, optimizer, closure, model, **kwargs)

        self.replayer.verify()
        every, trainer.log_every_n_steps = trainer.log_every_n_steps, 0  # `report` logs the model's terms
        try:
            self._outputs = self.replayer.step(self._batch, work)
        finally:
            trainer.log_every_n_steps = every
        try:
            return closure()  # now it only logs, and leaves Lightning its result
        finally:
            self._outputs = None

    def training_step(self, batch: Any, *args: Any, **kwargs: Any) -> Any:
        if self._outputs is not None:
            return self._outputs.report(self.lightning_module)
        return super().training_step(batch if self.replayer is None else self._batch, *args, **kwargs)

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return closure_loss if self._outputs is not None else super().backward(closure_loss, *args, **kwargs)

    def teardown(self) -> None:
        if self.replayer is not None:
            self.replayer.forget()
        super().teardown()
