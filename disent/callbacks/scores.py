"""Disentanglement scores at every validation epoch."""

from collections.abc import Sequence
from typing import Any

from lightning.pytorch import LightningModule, Trainer

from disent.callbacks.base import EvaluationCallback, step_of
from disent.evaluation.evaluator import TRAINING_METRICS, Evaluator
from disent.evaluation.pool import Pool
from disent.metrics import Report


class Scores(EvaluationCallback):
    """Encodes a fixed pool of the dataset with the module's `encode`, and logs `metrics/<score key>`.

    `options` are those under `scoring` in a config: train_rows, test_rows, seed, distribution, exclude and batch_size.
    The latest result is `report`.
    """

    def __init__(self, dataset: Any, metrics: Sequence[Any] = TRAINING_METRICS, **options: Any) -> None:
        self.evaluator = Evaluator(dataset, metrics, **options)
        self.report: Report | None = None
        self.pool: Pool | None = None  # on rank 0

    def evaluate(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.pool = self.evaluator.encode(module)
            self.report = report = self.evaluator.score(self.pool)
            defined = {f"metrics/{key}": value for key, value in report.scores.items() if key not in report.reasons}
            for logger in trainer.loggers if defined else []:
                logger.log_metrics(defined, step_of(trainer, module))
        self.report = trainer.strategy.broadcast(self.report)
        assert self.report is not None
        for key, value in self.report.scores.items():
            module.log(f"metrics/{key}", value, logger=False)  # for ModelCheckpoint and EarlyStopping to monitor
