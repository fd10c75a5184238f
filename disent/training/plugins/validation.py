"""A run's validations: recorded in its folder, and sent to its loggers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger

from disent.callbacks import Scores
from disent.callbacks.scores import log_scores
from disent.callbacks.traversals import log_pictures
from disent.evaluation import Evaluator
from disent.evaluation.pictures import draw_data
from disent.evaluation.recording import Recorded, record_audit, record_validation
from disent.models import Autoencoder
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.logger import RunLogger
from disent.runs.title import run_title


class Validate(Scores):
    """A `Scores`, so that a user's own logs under other names. With `watched`, no validation leaves out a score."""

    draws = True

    def __init__(self, run: Run, config: Config, evaluator: Evaluator, watched: bool = False) -> None:
        self.run, self.config, self.evaluator, self.watched = run, config, evaluator, watched
        self.pool, self.report = None, None
        history = run.read_history()
        self.latest = history[-1] if history and history[-1].step == run.read_results().step else None

    def has_done(self, step: int) -> bool:
        """Whether this step has been validated; the last one, with every score."""
        keys = {key for metric in self.evaluator.metrics for key in metric.keys} if step == self.config.steps else set()
        return self.latest is not None and self.latest.step == step and keys <= set(self.latest.scores)

    def record(self, model: Autoencoder, loggers: Sequence[Logger], quick: bool = False, last: bool = True) -> Recorded:
        recorded = record_validation(self.run, model, self.evaluator, run_title(self.config.to_dict()), quick, last)
        self.latest, self.pool, self.report = recorded.validation, recorded.pool, recorded.report
        log_scores(loggers, self.prefix, recorded.report, model.step)
        if last or self.config.keep == "all":
            log_pictures(loggers, "traversals", recorded.pictures.files, model.step)
        return recorded

    def audit(self, model: Autoencoder, logger: RunLogger) -> None:
        if self.config.scoring.audit and self.evaluator.metrics:
            pool = self.pool or self.evaluator.encode(model)  # a resumed run may have been validated already
            checked = record_audit(self.run, self.evaluator, pool, self.report or self.evaluator.score(pool))
            logger.experiment.add_text("audit", checked.to_markdown(), model.step)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and module.step == 0:
            with suppress(Exception):  # the first validation says why pictures cannot be drawn
                log_pictures(trainer.loggers, "data", {"images.png": draw_data(self.evaluator.dataset)}, 0)

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._eager = torch.compiler.set_stance("force_eager")  # other batch sizes would each be compiled anew

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        self._eager.__exit__(None, None, None)

    def evaluate(self, trainer: Trainer, module: Any) -> None:
        diagnostics = {}
        if trainer.is_global_zero:
            quick, last = self.is_quick(trainer, module.step), module.step == self.config.steps or trainer.should_stop
            diagnostics = self.record(module, trainer.loggers, quick, last).diagnostics()
        # These replace the validation loop's own reconstruction and KL, which come from fewer images.
        module.log_dict(trainer.strategy.broadcast(diagnostics))
        self.share(trainer, module)

    def is_quick(self, trainer: Trainer, step: int) -> bool:
        config = self.config
        watched = self.watched or any(scheduler.reduce_on_plateau for scheduler in trainer.lr_scheduler_configs)
        if watched or config.slow_every is None or step == config.steps or trainer.should_stop:
            return False
        return step % config.slow_every >= config.val_every
