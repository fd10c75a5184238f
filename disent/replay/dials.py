"""A graph freezes Python numbers. So during a step, each number that can change is a tensor on the device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim import Optimizer

from disent.models import Autoencoder


class Dials:
    """One for each schedule that moves, and for each of the optimiser's rates."""

    def __init__(self, model: Autoencoder, optimizer: Optimizer) -> None:
        self.model, self.optimizer = model, optimizer
        self._dials: dict[str | int, tuple[Tensor, float]] = {}
        self._scheduled: set[int] = set()  # the groups whose rate the model's `lr` sets within the step

    @contextmanager
    def turned(self) -> Iterator[None]:
        step, groups = self.model.step, self.optimizer.param_groups
        moving = {name: schedule for name, schedule in self.model.schedules.items() if not schedule.constant}
        for name, schedule in moving.items():
            schedule.dial = step, self._turn(name, schedule(step))  # type: ignore[assignment]
        rates = [group["lr"] for group in groups]
        dials = [rate if index in self._scheduled else self._turn(index, rate) for index, rate in enumerate(rates)]
        for group, dial in zip(groups, dials, strict=True):
            group["lr"] = dial
        try:
            yield
        finally:
            for schedule in moving.values():
                schedule.dial = None
            self._scheduled |= {index for index, group in enumerate(groups) if group["lr"] is not dials[index]}
            for index, group in enumerate(groups):
                scheduled = index in self._scheduled
                group["lr"] = self.model.lr(step) * group.get("lr_scale", 1) if scheduled else rates[index]

    def _turn(self, key: str | int, value: float) -> Tensor:
        dial, shown = self._dials.get(key) or (torch.empty((), dtype=torch.float32, device=self.model.device), None)
        if value != shown:
            self._dials[key] = dial.fill_(value), value
        return dial
