"""Disentanglement scores at every validation epoch."""

from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger

from disent.callbacks.base import EvaluationCallback, step_of
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pool import Pool
from disent.metrics import TRAINING_METRICS, Report


class Scores(EvaluationCallback):
    """Encodes a fixed pool of the dataset with the module's `encode`, and logs `metrics/<score key>`.

    `options` are those under `scoring` in a config: train_rows, test_rows, seed, distribution, exclude and batch_size.
    The latest result is `report`. A second one with any of the same metrics logs under `metrics_2/`, and so on.
    """

    prefix = "metrics"

    def __init__(self, dataset: Any, metrics: Sequence[Any] = TRAINING_METRICS, **options: Any) -> None:
        self.evaluator = Evaluator(dataset, metrics, **options)
        self.evaluator.images.keep = True
        self.report: Report | None = None
        self.pool: Pool | None = None  # on rank 0

    def clashes_with(self, other: Callback) -> bool:
        names = {metric.name for metric in self.evaluator.metrics}
        return isinstance(other, Scores) and any(metric.name in names for metric in other.evaluator.metrics)

    def evaluate(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.pool = self.evaluator.encode(module)
            self.report = self.evaluator.score(self.pool)
            log_scores(trainer.loggers, self.section, self.report, step_of(trainer, module))
        self.share(trainer, module)

    def share(self, trainer: Trainer, module: LightningModule) -> None:
        """With the other ranks, and with callbacks such as ModelCheckpoint and EarlyStopping."""
        self.report = trainer.strategy.broadcast(self.report)
        assert self.report is not None
        for key, value in self.report.scores.items():
            module.log(f"{self.section}/{key}", value, logger=False)


def log_scores(loggers: Sequence[Logger], section: str, report: Report, step: int) -> None:
    defined = {f"{section}/{key}": value for key, value in report.scores.items() if key not in report.reasons}
    for logger in loggers if defined else []:
        logger.log_metrics(defined, step)
