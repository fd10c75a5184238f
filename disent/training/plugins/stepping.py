"""A run counts steps, not epochs: an epoch here is the stretch between two validations."""

from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import Any

import lightning
from lightning.pytorch import Callback, Trainer

from disent.data.datamodule import DataModule, Loader
from disent.errors import DisentError
from disent.models import Autoencoder
from disent.runs.config import Config
from disent.utils.signals import StopSignal

_QUICK_BATCHES = 8  # for validation/loss, where no callback watches it
_STEPS_BETWEEN_VOTES = 20  # on whether to stop: ranks on GPUs must wait for their queues to learn the result


class Interrupted(Exception):
    """Leaves the Trainer after a signal's checkpoint. `should_stop` would spend time on a validation first."""


def is_due(step: int, config: Config) -> bool:
    """Whether the checkpoint of this step is saved."""
    return step == config.steps or step % config.checkpoint_every == 0 or step % config.val_every == 0


class RunData(DataModule):
    """Where the steps are taken `elsewhere`, one batch stands for a whole epoch's."""

    def __init__(
        self, dataset: Any, model: Autoencoder, config: Config, quick: Callable[[Any, int], bool], elsewhere: bool
    ) -> None:
        super().__init__(dataset, config.batch_size, config.seed, labels=model.uses_labels)
        self.model, self.config, self.quick, self.elsewhere = model, config, quick, elsewhere

    def _validation(self) -> Iterator[Any]:
        return islice(super()._validation(), _QUICK_BATCHES if self.quick(self.trainer, self.model.step) else None)

    def train_dataloader(self) -> Any:
        return Loader(self._until_validation)  # it has no length, so Lightning validates when it runs out

    def _until_validation(self) -> Iterator[Any]:
        assert self.trainer is not None
        first, every, each = self.model.step, self.config.val_every, self.trainer.accumulate_grad_batches
        numbers = range(first * each, min(first - first % every + every, self.config.steps) * each)
        return repeat(next(self.batches(numbers[:1])), len(numbers)) if self.elsewhere else self.batches(numbers)


class StepPlan(Callback):
    """Decides before each batch whether its step is logged and saved, and whether it is the last before a stop.

    Lightning's `log` costs a few per cent of a small step, so it is switched on for the steps that are recorded.
    """

    def __init__(self, config: Config, stop: StopSignal, has_state: Callable[[int], bool] = lambda step: True) -> None:
        self.config, self.stop, self.has_state = config, stop, has_state
        self.logging = self.saving = self.stopping = False

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        try:
            _set_counters(trainer, module.step, module.step // self.config.val_every, stage == "fit")
        except (AttributeError, AssertionError) as error:
            raise DisentError(
                f"Lightning {lightning.__version__} keeps its step counters in another way than this disent knows "
                f"({error}): upgrade disent, or install lightning 2.6"
            ) from error

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.stop.listen()  # in place of Lightning's handler, which exits without saving

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self.stop.listen()

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, batch_idx: int) -> None:
        if self.stopping:
            raise Interrupted
        step, config = module.step + 1, self.config
        updating = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        due = is_due(step, config)
        voting = self.has_state(step) and (trainer.world_size == 1 or due or step % _STEPS_BETWEEN_VOTES == 0)
        self.stopping = updating and voting and on_any_rank(trainer, self.stop.number != 0)
        self.saving = self.stopping or (updating and due)
        self.logging = self.saving or (updating and step % config.log_every == 0)
        trainer.log_every_n_steps = int(self.logging)  # type: ignore[attr-defined]


def _set_counters(trainer: Trainer, step: int, epoch: int, fitting: bool) -> None:
    """The one place that touches Lightning's private state. No public hook starts a fit from a step alone."""
    loop, epochs = trainer.fit_loop.epoch_loop, trainer.fit_loop.epoch_progress
    batches = step * trainer.accumulate_grad_batches
    steps = loop.automatic_optimization.optim_progress.optimizer.step.total
    for counter, done in [
        (steps, step),
        (loop.batch_progress.total, batches),
        (epochs.total, epoch),
        (epochs.current, epoch),
    ]:
        vars(counter).update(dict.fromkeys(vars(counter), done))
    found = trainer.global_step, trainer.fit_loop.total_batch_idx + 1, trainer.current_epoch
    assert found == (step, batches, epoch), f"it counts {found} steps, batches and epochs"
    assert hasattr(loop, "_batches_that_stepped"), "it has no _batches_that_stepped"
    # Loggers then file everything under the number of steps done, where Lightning would count from 0.
    loop._batches_that_stepped = step + fitting
    # Under DDP, Lightning would wait for the GPU at every step to share a SIGTERM that its handler never gets.
    loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]


def on_any_rank(trainer: Trainer, condition: bool) -> bool:
    return trainer.strategy.reduce_boolean_decision(condition, all=False)
