"""A validation's records in the run's folder."""

import math
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from disent.callbacks import Scores
from disent.runs.folder import Run

_KEPT_CODES = 2000  # enough for UDR's correlations


class Results(Callback):
    """Comes after `Scores` and `Traversals`, so that a validation which the history lists is whole."""

    def __init__(self, run: Run, scores: Scores, step: int) -> None:
        self.run, self.scores = run, scores
        done = step if run.results()["step"] == step else step - 1
        self.history = [entry for entry in run.history() if entry["step"] <= done]

    def validated(self, step: int) -> bool:
        return bool(self.history) and self.history[-1]["step"] == step

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._eager = torch.compiler.set_stance("force_eager")  # other batch sizes would each be compiled anew

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        self._eager.__exit__(None, None, None)

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        diagnostics = trainer.strategy.broadcast(self._record(trainer, module) if trainer.is_global_zero else None)
        assert diagnostics is not None
        kls = zip(module.latent_space, diagnostics["kl_per_latent"], strict=True)
        scalars = {f"validation/{key}": value for key, value in diagnostics.items() if key != "kl_per_latent"}
        scalars |= {"validation/step": module.step} | {f"validation_kl/{latent.name}": kl for latent, kl in kls}
        # These replace the validation loop's own reconstruction and KL, which come from fewer images.
        module.log_dict({name: float(value) for name, value in scalars.items() if not math.isnan(value)})

    def _record(self, trainer: Trainer, module: Any) -> dict[str, Any]:
        pool, report = self.scores.pool, self.scores.report
        assert pool is not None and report is not None
        diagnostics = self.scores.evaluator.diagnose(module, pool)
        entry = {"step": module.step, "scores": report.scores, "diagnostics": diagnostics}
        details = {key: getattr(report, key) for key in ("reasons", "notes", "per_factor", "settings", "about")}
        self.run.write_codes(pool.codes[:_KEPT_CODES], pool.kl)
        latents = [{"name": latent.name, "kind": latent.kind} for latent in pool.latents]
        self.run.update_results(**entry, **details, latents=latents, audit=None)
        if information := self.scores.evaluator.information(pool):
            entry["information"] = information | {"shares": information["shares"].round(4)}
        self.history.append(entry)
        self.run.write_history(self.history)
        return diagnostics
