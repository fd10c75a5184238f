"""What a comparison needs from each run's config and results. A run that cannot be used says why."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disent.comparison.settings import Settings, as_value, read_settings
from disent.comparison.text import shorten
from disent.errors import DisentError
from disent.runs.folder import Run, find_runs, flatten
from disent.utils.text import printable

DIAGNOSTICS = ("reconstruction", "reconstruction_seen", "kl", "total_correlation", "active")
UNFINISHED = {
    "pending": "not started",
    "running": "still running, or killed",
    "interrupted": "stopped early",
    "failed": "no error was recorded",
}
# Metrics record these among their settings, but they describe the codes and not the protocol.
OUTCOMES = ("active_codes", "pairs", "redundant_factors", "rows", "explained", "pure_coverage")


@dataclass(eq=False)
class Record:
    run: Run
    name: str
    status: str = "damaged"
    problem: str = ""  # why it is left out
    label: str = ""  # of its setting
    seed: int | None = None
    step: int | None = None
    seconds: float = math.nan
    settings: Settings = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)  # scores and diagnostics; NaN where undefined
    chance: dict[str, float] = field(default_factory=dict)
    about: dict[str, dict[str, Any]] = field(default_factory=dict)  # by score key, as in a report
    scored: Settings = field(default_factory=dict)  # the sample that was scored: rows, split, kinds
    methods: Settings = field(default_factory=dict)  # each metric's own settings, and disent's version
    audited: bool = False
    findings: list[tuple[str, list[str], str]] = field(default_factory=list)  # kind, score keys, message
    notes: list[str] = field(default_factory=list)

    def value(self, key: str) -> float:
        return self.values.get(key, math.nan)


def load_records(folders: Sequence[Path]) -> list[Record]:
    """One for each run at or below the folders, however many of them lead to it."""
    found: dict[str, Run] = {}
    for folder in folders:
        if not folder.is_dir():
            raise DisentError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}")
        runs = list(find_runs(folder))
        if not runs:
            raise DisentError(f"there is no run at or below {folder}: a run's folder has config.yaml")
        for run in runs:
            found.setdefault(os.path.realpath(run.folder), run)
    if not found:
        raise DisentError("name at least one folder of runs")
    paths = [Path(os.path.normpath(run.folder.absolute())) for run in found.values()]
    root = os.path.commonpath([path.parent for path in paths])
    return [_load(run, printable(path.relative_to(root))) for run, path in zip(found.values(), paths, strict=True)]


def read_values(entry: Mapping[str, Any]) -> dict[str, float]:
    """The scores and diagnostics of a run's results, or of one validation."""
    diagnostics = entry.get("diagnostics") or {}
    return _scores(entry.get("scores")) | {key: _number(diagnostics[key]) for key in DIAGNOSTICS if key in diagnostics}


def _load(run: Run, name: str) -> Record:
    record, reading = Record(run, name), run.config_file
    try:
        config = run.config()
        record.seed, record.settings = _whole(config.get("seed"), "seed"), read_settings(config)
        reading = run.results_file
        _add_results(record, run.results())
    except DisentError as error:
        # The page is sent to others, so it names the file and not where the folder is.
        record.status, record.problem = "damaged", str(error).replace(f"{run.folder}{os.sep}", "")
        record.problem = record.problem.replace(f"{run.folder} is not a run's folder: ", "")
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        record.status, record.problem = "damaged", f"{reading.name} is damaged: {detail}"
    record.problem = shorten(printable(" ".join(record.problem.split())), 400)
    return record


def _add_results(record: Record, results: Mapping[str, Any]) -> None:
    status = results["status"]
    record.step, record.seconds = _whole(results.get("step", 0), "step"), _number(results.get("seconds"))
    if status != "finished":
        if status not in UNFINISHED:
            raise ValueError(f"{status!r} is not a status")
        error = results.get("error") if status == "failed" else None
        record.status, record.problem = status, str(error or UNFINISHED[status])
        return
    steps = record.settings.get("steps")
    if results.get("scores") and isinstance(steps, float) and record.step < steps and not results.get("stopped_early"):
        record.status, record.problem = "interrupted", f"its scores are from step {record.step} of {steps:.0f}"
        return

    record.values = read_values(results)
    record.about = {_score_name(key): dict(facts) for key, facts in (results.get("about") or {}).items()}
    for key, value in (results.get("settings") or {}).items():
        if key == "kinds" or not isinstance(value, Mapping):
            record.scored[f"scored.{printable(key)}"] = as_value(value)
        else:
            fixed = flatten({name: item for name, item in value.items() if name not in OUTCOMES}, f"{key}.")
            record.methods |= {printable(name): as_value(item) for name, item in fixed.items()}
    if version := (results.get("versions") or {}).get("disent"):
        record.methods["disent's version"] = as_value(version)
    record.notes = [printable(note) for note in results.get("notes") or []]
    record.notes += [printable(f"{key} is undefined: {why}.") for key, why in (results.get("reasons") or {}).items()]
    if audit := results.get("audit"):
        record.audited, record.chance = True, _scores(audit.get("chance"))
        record.findings = [
            (printable(found["kind"]), list(map(printable, found["metrics"])), printable(found["message"]))
            for found in audit.get("findings") or []
        ]
    record.status = "finished"


def _scores(scores: Any) -> dict[str, float]:
    if not isinstance(scores, Mapping | None):
        raise ValueError(f"scores must be numbers by name, not {scores!r}")
    return {_score_name(key): _number(value) for key, value in (scores or {}).items()}


def _score_name(key: str) -> str:
    return f"score.{key}" if key in DIAGNOSTICS else printable(key)  # a user's metric may have a diagnostic's name


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | None):
        raise ValueError(f"{value!r} is not a number")
    return float(value) if value is not None and math.isfinite(value) else math.nan


def _whole(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return value
