"""A run's validation: the scores, and beside them the pictures and the records in its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer

from disent.callbacks.board import Board
from disent.callbacks.scores import Scores
from disent.data import Dataset
from disent.evaluation.evaluator import Pool, scoring_options
from disent.evaluation.pictures import draw_pictures
from disent.models import VAE
from disent.runs.folder import Run
from disent.utils.files import write_bytes

_KEPT_CODES = 2000  # enough for UDR's correlations


class Validation(Scores):
    def __init__(self, run: Run, config: Mapping[str, Any], dataset: Dataset) -> None:
        super().__init__(dataset, config["metrics"], **scoring_options(config))
        self.run, self.config = run, config
        self.pool: Pool | None = None
        self.history: list[dict[str, Any]] = []

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, VAE)
        if trainer.is_global_zero:
            done = module.step if self.run.results()["step"] == module.step else module.step - 1
            self.history = [entry for entry in self.run.history() if entry["step"] <= done]
            self._end_epoch(trainer, module)  # a run may have stopped between its checkpoint and its validation

    def _end_epoch(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, VAE) and isinstance(trainer.logger, Board)
        step = module.step
        due = step % self.config["val_every"] == 0 or step == self.config["steps"]
        if trainer.is_global_zero and due and step > (self.history[-1]["step"] if self.history else 0):
            with torch.compiler.set_stance("force_eager"):  # other batch sizes would each be compiled anew
                self._validate(trainer, module, trainer.logger)

    def _validate(self, trainer: Trainer, model: VAE, board: Board) -> None:
        pool, report = self._score(trainer, model)
        assert pool.kl is not None
        self.pool, diagnostics = pool, self.evaluator.diagnose(model, pool)
        scalars = {f"validation/{key}": value for key, value in diagnostics.items() if key != "kl_per_latent"}
        scalars["validation/step"] = model.step
        board.log_metrics(scalars | {f"validation_kl/z{i}": kl for i, kl in enumerate(pool.kl)}, model.step)

        self.run.pictures.mkdir(exist_ok=True)
        for name, content in draw_pictures(model, self.evaluator, pool).items():
            board.log_picture(f"traversals/{Path(name).stem}", content, model.step)
            write_bytes(self.run.pictures / name, content)
        board.flush()

        entry = {"step": model.step, "scores": report.scores, "diagnostics": diagnostics}
        details = {key: getattr(report, key) for key in ("reasons", "notes", "per_factor", "settings")}
        self.run.write_codes(pool.codes[:_KEPT_CODES], pool.kl)
        self.run.update_results(**entry, **details, audit=None)
        self.history.append(entry)
        self.run.write_history(self.history)  # last: a validation that is listed there is whole
