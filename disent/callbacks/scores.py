"""Disentanglement scores at every validation epoch."""

from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from disent.data import Dataset
from disent.errors import DisentError
from disent.evaluation.evaluator import TRAINING_METRICS, Evaluator, Pool
from disent.metrics import Report
from disent.models import VAE


class Scores(Callback):
    """Encodes a fixed pool of the dataset with the module's `encode`, and logs `metrics/<score key>`.

    A module without a validation loop is scored after each training epoch. `options` are those under `scoring` in a
    config: train_rows, test_rows, seed, distribution and exclude. The latest result is `report`.
    """

    def __init__(self, dataset: Dataset, metrics: Sequence[Any] = TRAINING_METRICS, **options: Any) -> None:
        self.evaluator = Evaluator(dataset, metrics, **options)
        self.report: Report | None = None

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if not callable(getattr(module, "encode", None)):
            raise DisentError(f"Scores needs {type(module).__name__} to have an encode(images) method")

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._end_epoch(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.enable_validation:
            self._end_epoch(trainer, module)

    def _end_epoch(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._score(trainer, module)
        self.report = trainer.strategy.broadcast(self.report)
        assert self.report is not None
        for key, value in self.report.scores.items():
            module.log(f"metrics/{key}", value, logger=False)  # for ModelCheckpoint and EarlyStopping to monitor

    def _score(self, trainer: Trainer, module: LightningModule) -> tuple[Pool, Report]:
        pool = self.evaluator.encode(module)
        self.report = report = self.evaluator.score(pool)
        # Batches, not trainer.global_step, which counts twice with two optimisers.
        step = module.step if isinstance(module, VAE) else trainer.fit_loop.total_batch_idx + 1
        defined = {f"metrics/{key}": value for key, value in report.scores.items() if key not in report.reasons}
        for logger in trainer.loggers:
            logger.log_metrics(defined, step)
        return pool, report
