"""What a comparison needs from each run's config and results. A run that cannot be used says why."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from disent.errors import DisentError, check_integer
from disent.metrics import WITHDRAWN, about
from disent.reports.settings import (
    STOPPED,
    Settings,
    all_keys,
    as_value,
    conflicting,
    read_settings,
)
from disent.reports.text import shorten, without_folders
from disent.runs.folder import Run, find_runs
from disent.runs.results import Results, Validation
from disent.runs.settings import as_built, flatten
from disent.utils.text import printable

T = TypeVar("T")

DIAGNOSTICS: tuple[str, ...] = ("reconstruction", "reconstruction_seen", "udr", "explained", "explained_pca")
DIAGNOSTICS += ("kl", "total_correlation", "active")
UNFINISHED = {
    "pending": "not started",
    "running": "still running, or killed",
    "interrupted": "it can be resumed",
    "failed": "no error was recorded",
}
# Metrics record these among their settings, but they describe the codes and not the protocol.
OUTCOMES = ("active_codes", "pairs", "penalties", "redundant_factors")
SELECTION = "selection"  # the status of a run that served to choose a setting, or whose setting was not chosen


class Recurrence(NamedTuple):
    """An active latent is found in so many `seeds`, its own included, `among` those of its setting."""

    latent: str
    seeds: int
    among: int


@dataclass(eq=False)
class Record:
    run: Run
    name: str  # its path below the folder that was named
    path: str  # as it was reached, if that was by a path inside the project; or else its name
    status: str = "damaged"
    problem: str = ""  # why it is left out
    label: str = ""  # of its setting
    dataset: str = ""  # where several are compared
    seed: int | None = None  # of a run that began from another's weights, that run's
    results: Results | None = None
    settings: Settings = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)  # scores and diagnostics; NaN where undefined
    chance: dict[str, float] = field(default_factory=dict)
    about: dict[str, dict[str, Any]] = field(default_factory=dict)  # by score key, as in a report
    scored: Settings = field(default_factory=dict)  # the sample that was scored: rows, split, kinds
    methods: Settings = field(default_factory=dict)  # each metric's own settings, and disent's version
    names: dict[str, str] = field(default_factory=dict)  # what the user calls the latents
    recurrence: list[Recurrence] = field(default_factory=list)
    warning: str = ""

    @property
    def setting(self) -> str:
        """Its label among the settings of every dataset."""
        return f"{self.label} on {self.dataset}" if self.dataset else self.label

    def value(self, key: str) -> float:
        return self.values.get(key, math.nan)

    def recurring(self) -> list[str]:
        """Such as "smile 4/5", the most widespread first."""
        ordered = sorted(self.recurrence, key=lambda one: -one.seeds)
        return [f"{self.names.get(one.latent, printable(one.latent))} {one.seeds}/{one.among}" for one in ordered]


def load_records(folders: Sequence[Path]) -> list[Record]:
    """One for each run at or below the folders, however many of them lead to it."""
    records, configs = _find(folders), {}
    for record in records:
        with _noting_damage(record):
            configs[record] = record.run.config()
    for record, config in zip(configs, as_built(list(configs.values())), strict=True):
        with _noting_damage(record):
            inherited = (config.get("origin") or {}).get("seed")
            record.seed = check_integer("seed", config.get("seed") if inherited is None else inherited, 0)
            record.settings = read_settings(config)
            _add_results(record, record.run.read_results())
        try:
            record.names = {latent: printable(given) for latent, given in record.run.latent_names().items()}
        except DisentError:
            record.warning = f"The names.yaml of {record.name} cannot be read. It takes lines such as z0: smile."
    return records


def left_out(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.problem and record.status != SELECTION]


def read_values(validation: Validation) -> dict[str, float]:
    """Its scores and diagnostics."""
    return _by_key(validation.scores) | validation.diagnostics.scalars()


def _find(folders: Sequence[Path]) -> list[Record]:
    if not folders:
        raise DisentError("name at least one folder of runs")
    found: dict[str, Record] = {}
    for folder, tail in zip(folders, _tails(folders), strict=True):
        if not folder.is_dir():
            raise DisentError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}")
        if not (runs := list(find_runs(folder))):
            raise DisentError(f"there is no run at or below {folder}: a run's folder has config.yaml")
        for run in runs:
            name = printable(Path(tail, run.folder.relative_to(folder)).as_posix())
            name = printable(folder.resolve().name) if name == "." else name
            inside = not folder.is_absolute() and ".." not in folder.parts
            found.setdefault(os.path.realpath(run.folder), Record(run, name, printable(run.folder) if inside else name))
    return list(found.values())


def _tails(folders: Sequence[Path]) -> list[Path]:
    """The fewest last parts of their paths that tell the folders apart."""
    paths, depth = [folder.resolve().parts for folder in folders], 0
    while len({path[::-1][:depth] for path in paths}) < len(set(paths)):
        depth += 1
    return [Path(*path[1:][::-1][:depth][::-1]) for path in paths]


@contextmanager
def _noting_damage(record: Record) -> Iterator[None]:
    """The page is sent to others, so a problem names the file and not where the folder is."""
    folder = record.run.folder
    try:
        yield
    except DisentError as error:
        record.problem = str(error).replace(f"{folder}{os.sep}", "").replace(f"{folder} is not a run's folder: ", "")
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        record.problem = f"{record.run.config_file.name} is damaged: {error}"
    record.problem = shorten(printable(without_folders(" ".join(record.problem.split()))), 400)


def _add_results(record: Record, results: Results) -> None:
    record.results, record.status, steps = results, results.status, record.settings.get("steps")
    if results.status != "finished":
        record.problem = (results.status == "failed" and results.error) or UNFINISHED[results.status]
    elif results.scores and isinstance(steps, float) and results.step < steps and not results.stopped_early:
        record.status, record.problem = "interrupted", f"its scores are from step {results.step} of {steps:.0f}"
    if record.problem:
        return
    if results.stopped_early:  # by a time limit or a callback, so it is no seed of the setting at its full length
        record.settings[STOPPED] = as_value(True)
    record.values, record.chance = read_values(results), _by_key(results.audit.chance if results.audit else {})
    record.about = _by_key({key: facts.to_dict() for key, facts in results.about.items()})
    for key in WITHDRAWN:  # unless it is a user's own score of that name
        if record.about.get(key, {}).get("metric", "purity_coverage") == "purity_coverage":
            record.values.pop(key, None)
    for key, value in results.settings.items():
        if key == "kinds" or not isinstance(value, Mapping):
            record.scored[f"scored.{printable(key)}"] = as_value(value)
        elif key not in WITHDRAWN:
            fixed = flatten({name: item for name, item in value.items() if name not in OUTCOMES}, f"{key}.")
            record.methods |= {printable(name): as_value(item) for name, item in fixed.items()}
    if version := results.versions.get("disent"):
        record.methods["disent's version"] = as_value(version)


def _by_key(by_score: Mapping[str, T]) -> dict[str, T]:
    """A user's metric may have a diagnostic's name."""
    return {f"score.{key}" if key in DIAGNOSTICS else printable(key): value for key, value in by_score.items()}


def separate_samples(records: Sequence[Record]) -> None:
    """Make a setting of whatever differs between the samples that were scored, so that those are never pooled."""
    samples = [record.scored for record in records]
    keys = [key for key in all_keys(samples) if conflicting(samples, key)]
    configs = [frozenset(record.settings.items()) for record in records]
    first = {config: sample for config, sample in zip(configs[::-1], samples[::-1], strict=True) if sample}
    for record, config in zip(records, configs, strict=True):
        sample = record.scored or first.get(config, {})  # a run without scores stays with its fellows
        record.settings |= {key: sample[key] for key in keys if key in sample}


def separate_versions(records: Sequence[Record]) -> dict[str, str]:
    """Where a score's definition changed between runs, give the older values a key of their own. Returns those keys."""
    versions = [
        (record, key, record.about.get(key, {}).get("version", 1)) for record in records for key in record.values
    ]
    newest = {key: version for _, key, version in sorted(versions, key=lambda found: found[2])}
    renamed = {}
    for record, key, version in versions:
        if version < newest[key]:
            renamed[key] = old = f"{key}_v{version}"
            title = f"{about(key, record.about).title}, version {version}"
            record.about[old] = record.about.pop(key, {}) | {"title": title}
            record.values[old], record.chance[old] = record.values.pop(key), record.chance.pop(key, math.nan)
    return renamed
