"""When a callback that looks at the whole model runs, and under which step it logs."""

from abc import ABC, abstractmethod
from itertools import takewhile
from typing import ClassVar

from lightning.pytorch import Callback, LightningModule, Trainer

from disent.errors import DisentError
from disent.models import Autoencoder


class EvaluationCallback(Callback, ABC):
    """Runs after each validation epoch, or after each training epoch if there is no validation loop."""

    needs: ClassVar[tuple[str, ...]] = ("encode",)
    prefix: ClassVar[str]  # of what it logs
    draws: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, trainer: Trainer, module: LightningModule) -> None:
        """Called on every rank."""

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        for method in self.needs:
            if not callable(getattr(module, method, None)):
                raise DisentError(f"{type(self).__name__} needs {type(module).__name__} to have a method {method}")
        earlier = takewhile(lambda other: other is not self, trainer.callbacks)  # type: ignore[attr-defined]
        rivals = sum(map(self.clashes_with, earlier))
        self.section = f"{self.prefix}_{rivals + 1}" if rivals else self.prefix  # Lightning would average the two

    def clashes_with(self, other: Callback) -> bool:
        return self.draws and getattr(other, "draws", False)

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self.evaluate(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.enable_validation:
            self.evaluate(trainer, module)


def step_of(trainer: Trainer, module: LightningModule) -> int:
    """Batches, not trainer.global_step, which counts twice with two optimisers."""
    own = isinstance(module, Autoencoder) and module.automatic_optimization
    return module.step if own else trainer.fit_loop.total_batch_idx + 1  # type: ignore[return-value]
