"""A validation and an audit, written into a run's folder. No Trainer is needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from disent.auditing import Audit
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pictures import Pictures, draw_pictures
from disent.evaluation.pool import Pool
from disent.metrics import Report
from disent.models import Autoencoder, Latent, Periodic
from disent.runs.folder import Run
from disent.runs.results import Validation
from disent.runs.traversals import write_traversals
from disent.utils.files import plain
from disent.utils.terminal import make_console, say

_KEPT_CODES = 2000  # enough for UDR's correlations
_DETAILS = ("reasons", "notes", "per_factor", "settings", "about")


@dataclass
class Recorded:
    validation: Validation
    pool: Pool
    report: Report
    pictures: Pictures

    def diagnostics(self) -> dict[str, float]:
        """By the names that they are logged under."""
        found = self.validation.diagnostics
        scalars = {f"validation/{key}": value for key, value in found.scalars().items()}
        scalars |= {f"validation_condition/{name}": one.predicted for name, one in found.conditions.items()}
        scalars |= {f"validation_pin/{name}": one.holds for name, one in found.pins.items()}
        kls = zip(self.pool.latents, found.kl_per_latent, strict=True)
        scalars |= {"validation/step": self.validation.step} | {f"validation_kl/{one.name}": kl for one, kl in kls}
        return {name: float(value) for name, value in scalars.items() if plain(value) is not None}


def record_validation(
    run: Run, model: Autoencoder, evaluator: Evaluator, title: str, quick: bool = False, last: bool = False
) -> Recorded:
    """A `quick` one leaves out the slow scores and pictures, and the `last` one adds `mig_aligned`.

    The history is written last, so what it lists is whole.
    """
    pool = evaluator.encode(model)
    report = evaluator.score(pool, quick=quick)
    if last:
        evaluator.add_aligned_mig(model, pool, report)
    try:
        pictures = draw_pictures(model, evaluator, pool, model.step, title, report.scores, quick=quick)
    except Exception as error:  # the training is worth more than its pictures
        say(f"warning: the pictures of step {model.step:,} could not be drawn: {type(error).__name__}: {error}")
        pictures = Pictures({})
    else:
        pictures.save(run.pictures)
        write_traversals(run, pictures.traversals)
    entry = {"step": model.step, "scores": report.scores, "diagnostics": evaluator.diagnose(model, pool)}
    latents = [{"name": one.name, "kind": one.kind} | _period(one) for one in pool.latents]
    run.write_codes(pool.codes[:_KEPT_CODES], pool.kl)
    run.update_results(**entry, **{key: getattr(report, key) for key in _DETAILS}, latents=latents, audit=None)
    if attribution := evaluator.attribution(pool):
        entry["attribution"] = attribution | {"shares": np.round(np.array(attribution["shares"], float), 4)}
    validation = Validation.model_validate(plain(entry))
    run.write_history([*(earlier for earlier in run.read_history() if earlier.step < model.step), validation])
    return Recorded(validation, pool, report, pictures)


def record_audit(run: Run, evaluator: Evaluator, pool: Pool, report: Report) -> Audit:
    with make_console(stderr=True).status("Checking how far the scores can be trusted"):
        checked = evaluator.audit(pool, report, quick=True)
    written: dict[str, Any] = checked.to_dict()
    run.update_results(audit={key: written[key] for key in ("chance", "intervals", "perfect", "findings")})
    return checked


def _period(latent: Latent) -> dict[str, float]:
    return {"period": latent.period} if isinstance(latent, Periodic) else {}
