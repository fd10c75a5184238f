"""More scores for runs that have been trained: stored beside their own, and for a whole sweep at once."""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed

from disent.auditing import Audit
from disent.errors import DisentError
from disent.evaluation.opening import OpenRun, open_run
from disent.metrics import Report
from disent.runs.claiming import locked
from disent.runs.folder import Run
from disent.utils.files import plain
from disent.utils.hardware import torch_threads

_WORKER_BYTES = 1 << 30
_SAMPLE = ("rows", "train_rows", "seed", "distribution")  # the settings that say which images were scored


def check_savable(opened: OpenRun) -> Run:
    if opened.run is None:
        raise DisentError("scores can be saved only in a run's folder, for its last checkpoint")
    if (results := opened.run.read_results()).step != opened.step or results.status == "running":
        raise DisentError("the run is training or was killed, so its results are not final: let it finish first")
    return opened.run


def save_scores(opened: OpenRun, report: Report, audit: Audit | None) -> None:
    """Into results.json and the last validation. The run's other scores stay."""
    run = check_savable(opened)
    with locked(run.lock_file, run.folder):
        results, history, new = check_savable(opened).results(), run.history(), plain(report.to_dict())
        for key in _SAMPLE:
            if (then := results.get("settings", {}).get(key)) not in (None, now := new["settings"].get(key)):
                raise DisentError(f"the run was scored with {key} {then} and this with {now}, so nothing was saved")

        def merged(old: dict[str, Any], added: dict[str, Any], part: str) -> dict[str, Any]:
            kept = {
                key: value for key, value in old.get(part, {}).items() if key in added[part] or key not in report.scores
            }
            return kept | added[part]

        changes = {
            part: merged(results, new, part) for part in ("scores", "reasons", "per_factor", "settings", "about")
        }
        changes["notes"] = list(dict.fromkeys([*results.get("notes", []), *report.notes]))  # type: ignore[assignment]
        if audit is not None:
            old, added = results.get("audit") or {}, plain(audit.to_dict())
            changes["audit"] = old | {part: merged(old, added, part) for part in ("chance", "intervals", "perfect")}
        run.update_results(**changes)
        run.write_history(
            [one | {"scores": changes["scores"]} if one["step"] == opened.step else one for one in history]
        )


def score_runs(
    runs: Sequence[Run],
    metrics: Any,
    save: bool,
    audit: bool,
    jobs: int | None,
    scoring: dict[str, Any],
    **opening: Any,
) -> Iterator[dict[str, float] | str]:
    """Each run's scores in turn, or why it has none. `jobs` processes share the work: by default one for each core."""
    jobs = jobs or max(1, min(cpu_count(), psutil.virtual_memory().available // _WORKER_BYTES))
    workers = Parallel(min(jobs, len(runs)), return_as="generator")
    yield from workers(delayed(_score_run)(run, metrics, save, audit, scoring, opening) for run in runs)


def _score_run(
    run: Run, metrics: Any, save: bool, audit: bool, scoring: dict[str, Any], opening: dict[str, Any]
) -> dict[str, float] | str:
    try:
        opened = open_run(run, **opening)
        if save:
            check_savable(opened)
        with redirect_stderr(io.StringIO()):  # every run would say again how its data is read
            evaluator = opened.evaluator(opened.dataset(strict=True), metrics, **scoring)
        if not evaluator.metrics:
            raise DisentError("it has no factors to score against, or no metrics")
        with torch_threads(opened.threads):
            pool = evaluator.encode(opened.model, opened.latent_names())
            report = evaluator.score(pool)
            if save:
                audited = audit and opened.config["scoring"]["audit"]
                save_scores(opened, report, evaluator.audit(pool, report, quick=True) if audited else None)
        return report.scores
    except (DisentError, OSError) as error:  # one damaged run stops no other
        return str(error)
