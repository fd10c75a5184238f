"""What a model puts in any Lightning checkpoint: its arguments as plain values, its step and its schedules."""

import copy
import inspect
from abc import ABCMeta
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any, Self

from lightning.pytorch import LightningModule

from disent.errors import DisentError, check_format
from disent.models.networks import Network
from disent.models.schedules import Schedule, Weight
from disent.utils.components import UNSAVED, Component, arguments, build, keywords, savable, to_spec

CHECKPOINT_FORMAT = 3


class _Built(ABCMeta):
    """Tells a model when its constructor has ended: from then on, to set one of its keywords is to change it."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__call__(*args, **kwargs)
        model._keywords = keywords(cls)[0]
        return model

    @property
    def __signature__(cls) -> inspect.Signature:
        """The constructor's, which `__call__` would hide from `help` and from LightningCLI."""
        return inspect.signature(MethodType(cls.__init__, cls))  # type: ignore[misc]


class SavedModule(LightningModule, Component, metaclass=_Built):
    """A subclass need not call `save_hyperparameters`, and its checkpoints load with `weights_only=True`.

    An argument that is assigned later, as in `model.beta = 16`, is saved in place of the one that was given.
    """

    _keywords: Sequence[str] = ()

    def __init__(self, network: Network | Mapping[str, Any], optimizer_config: dict[str, Any]) -> None:
        super().__init__()
        if not isinstance(network, Network | Mapping):
            raise DisentError(f"network must be a Network, such as Small((1, 64, 64)), not a {type(network).__name__}")
        self.network = network if isinstance(network, Network) else build("network", network, Network)
        self.optimizer_config = optimizer_config
        self.step = 0  # updates so far: the axis of schedules, logs and checkpoints
        self.schedules: dict[str, Schedule] = {}
        self._reassigned: dict[str, Any] = {}
        self.trained_with: dict[str, Any] | None = None  # the config of its weights; {} if unknown, None if new
        self.save_hyperparameters(self._hyperparameters())

    def schedule(self, name: str, weight: Weight) -> Schedule:
        """Check a weight and have it logged. Call the result with `self.step`."""
        self.schedules[name] = Schedule.of(name, weight)
        return self.schedules[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._keywords and not (self._keywords and name in self.schedules):
            return super().__setattr__(name, value)
        plain = value.to_weight() if isinstance(value, Schedule) else value
        if UNSAVED in savable({name: plain}):  # an object, such as a network, is no setting
            return super().__setattr__(name, value)
        super().__setattr__(*self.attribute_for(name, plain))
        if name in self._keywords:
            self._reassigned[name] = plain
            self.save_hyperparameters(self._hyperparameters())

    def attribute_for(self, name: str, value: Any) -> tuple[str, Any]:
        """What the constructor would set for this argument."""
        if name in self.schedules:
            return name, self.schedule(name, value)
        if not hasattr(self, name):
            raise DisentError(f"{name} counts only when a model is built: write {type(self).__name__}({name}=...)")
        return name, value

    def pin_schedules(self, steps: float) -> None:
        """A schedule without a length of its own spans the first training that it meets, and keeps that length."""
        for name, schedule in self.schedules.items():
            if schedule.steps is None:
                if not 0 < steps < float("inf"):
                    raise DisentError(f"the schedule of {name} needs steps, since this Trainer has no known end")
                schedule.steps = int(steps)

    def stretch_schedules(self, old: int, new: int | None) -> None:
        """Those that spanned `old` steps now span `new`, or with None the next training."""
        for schedule in self.schedules.values():
            if schedule.steps == old:
                schedule.steps = new

    def on_fit_start(self) -> None:
        if any(schedule.steps is None for schedule in self.schedules.values()):
            self.pin_schedules(self.steps_of_fit())

    def steps_of_fit(self) -> float:
        trainer = self.trainer
        return trainer.max_steps if trainer.max_epochs in (None, -1) else trainer.estimated_stepping_batches

    def to_config(self) -> dict[str, Any]:
        """The parts of a run's config that build this model."""
        options = self._options()
        network, lr = self._network_spec(), options.get("lr", self.schedules["lr"].to_weight())
        options = {key: value for key, value in options.items() if key not in ("network", "lr", "optimizer")}
        return {
            "network": {key: value for key, value in network.items() if key != "shape"},
            "model": to_spec(type(self), options),
            "optimizer": self.optimizer_config,
            "lr": savable({"lr": lr})["lr"],
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.pop(self.CHECKPOINT_HYPER_PARAMS_NAME, None)
        checkpoint[self.CHECKPOINT_HYPER_PARAMS_KEY] = self._hyperparameters()
        self.trained_with = checkpoint.setdefault("config", self.to_config())  # a run has put its whole config there
        checkpoint |= {"format": CHECKPOINT_FORMAT, "shape": list(self.network.shape), "step": self.step}
        checkpoint["schedule_steps"] = {name: schedule.steps for name, schedule in self.schedules.items()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "format" in checkpoint:
            check_format("the checkpoint", checkpoint["format"], CHECKPOINT_FORMAT)
        unsaved = checkpoint.get("config", {}).get("model", {}).get(UNSAVED, [])
        if missing := [name for name in unsaved if name not in savable(arguments(self)).get(UNSAVED, [])]:
            raise DisentError(f"a checkpoint cannot hold the argument {missing[0]}: pass {missing[0]}= again")
        self.trained_with = checkpoint.get("config", {})
        self.step = checkpoint.get("step", checkpoint.get("global_step", 0))
        for name, steps in checkpoint.get("schedule_steps", {}).items():
            if name in self.schedules and self.schedules[name].steps is None:
                self.schedules[name].steps = steps

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self.trained_with = self.trained_with or {}
        return super().load_state_dict(*args, **kwargs)

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        kwargs.setdefault("weights_only", True)
        try:
            return super().load_from_checkpoint(*args, **kwargs)
        except KeyError as error:
            if error.args != ("pytorch-lightning_version",):
                raise
            raise DisentError("this is no Lightning checkpoint; if it has format 1, use disent.load") from error

    def _hyperparameters(self) -> dict[str, Any]:
        return {key: value for key, value in savable(self._options()).items() if key != UNSAVED}

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, with the network and the optimiser as configs."""
        options = arguments(self) | self._reassigned
        if "network" in options:
            options["network"] = self._network_spec()
        if options.get("optimizer") is not None:
            options["optimizer"] = copy.deepcopy(self.optimizer_config)
        for name, schedule in self.schedules.items():
            if isinstance(options.get(name), Mapping):
                shape = {key: value for key, value in options[name].items() if key != "steps"}
                options[name] = shape | ({"steps": schedule.steps} if schedule.steps else {})
        return options

    def _network_spec(self) -> dict[str, Any]:
        return to_spec(type(self.network), arguments(self.network))
