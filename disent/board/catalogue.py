"""The runs below a folder, labelled and ordered by what differs. Only their configs and results are read."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from disent.comparison.names import setting_title, split_labels
from disent.comparison.settings import Labeller, Settings, read_settings
from disent.errors import DisentError, check_integer
from disent.runs.folder import Run, find_runs
from disent.utils.terminal import brief
from disent.utils.text import printable

MOST_CHOSEN = 12
_FIRST_CHOSEN = 3


@dataclass(frozen=True)
class Entry:
    name: str  # its path from the folder
    problem: str = ""  # why it cannot be shown
    settings: Settings = field(default_factory=dict)
    seed: int = 0
    status: str = "damaged"
    summary: str = ""
    started: float = 0.0


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._runs: dict[str, Run] = {}

    def has_runs(self) -> bool:
        """Other tools write a config.yaml too, but theirs does not begin with a format."""
        for run in find_runs(self.folder):
            with contextlib.suppress(OSError), run.config_file.open("rb") as file:
                if file.read(7) == b"format:":
                    return True
        return False

    def run(self, name: str) -> Run:
        """A request's name is only ever looked up among the runs that were found, never joined to a path."""
        run = self._runs.get(name) or self._scan().get(name)
        if run is None:
            raise DisentError(f"there is no run {name!r} in this folder")
        if not run.folder.resolve().is_relative_to(self.folder):
            raise DisentError("it is a link to somewhere outside the folder that TensorBoard was given")
        return run

    def listing(self, chosen: Sequence[str] | None) -> dict[str, Any]:
        """All the runs, and the chosen ones again, labelled by what differs among them alone."""
        runs = self._scan()
        everything = _labelled([self._entry(name) for name in runs])
        if chosen is None:
            chosen = _first_choice([entry for entry, _ in everything])
        if len(chosen) > MOST_CHOSEN:
            raise DisentError(f"choose at most {MOST_CHOSEN} runs")

        def row(entry: Entry, label: str) -> dict[str, Any]:
            shown = {key: getattr(entry, key) for key in ("name", "problem", "seed", "status", "summary")}
            return shown | {"label": label}

        def card(entry: Entry, label: str) -> dict[str, Any]:
            run, (title, details) = runs[entry.name], headings[label]
            records = version(run.results_file, run.history_file)
            return row(entry, title if title == entry.name else setting_title(title)) | {
                "details": details,
                "records": records,
                "model": model_version(run),
            }

        picked = _labelled([entry for entry, _ in everything if entry.name in chosen])
        headings = split_labels([label for _, label in picked])
        return {
            "folder": printable(self.folder),
            "most": MOST_CHOSEN,
            "runs": [row(*pair) for pair in everything],
            "chosen": [card(*pair) for pair in picked],
        }

    def _scan(self) -> dict[str, Run]:
        names = {run: run.folder.relative_to(self.folder).as_posix() for run in find_runs(self.folder)}
        self._runs = {printable(self.folder.name if name == "." else name): run for run, name in names.items()}
        return self._runs

    def _entry(self, name: str) -> Entry:
        try:
            run = self.run(name)
            return _read(run, name, version(run.config_file, run.results_file))
        except DisentError as error:
            return Entry(name, str(error))


def version(*files: Path) -> str:
    """Changes whenever one of the files does."""
    stamps = []
    for file in files:
        with contextlib.suppress(OSError):
            stat = file.stat()
            stamps.append(f"{stat.st_mtime_ns}-{stat.st_size}")
    return " ".join(stamps)


def model_version(run: Run) -> str:
    """A validation follows its checkpoint, and brings the KL and the factors that the sliders are labelled with."""
    return version(run.checkpoint, run.history_file)


@lru_cache(4096)
def _read(run: Run, name: str, version: str) -> Entry:
    try:
        config, results = run.config(), run.results()
        seed, summary = check_integer("its seed", config["seed"], 0), brief(results)
        started = run.config_file.stat().st_mtime
        return Entry(name, "", read_settings(config), seed, str(results["status"]), summary, started)
    except DisentError as error:
        return Entry(name, str(error).replace(f"{run.folder}/", ""))
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
        return Entry(name, f"config.yaml or results.json is damaged: {error!r}")


def _labelled(entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    """By setting and then by seed, with the damaged last."""
    whole = [entry for entry in entries if not entry.problem]
    labeller = Labeller(list({frozenset(entry.settings.items()): entry.settings for entry in whole}.values()))
    whole.sort(key=lambda entry: (labeller.order(entry.settings), entry.seed, entry.name))
    damaged = [(entry, entry.name) for entry in entries if entry.problem]
    return [(entry, labeller.label(entry.settings) or entry.name) for entry in whole] + damaged


def _first_choice(entries: Sequence[Entry]) -> list[str]:
    """The latest runs in the folder of the very latest, with other settings before other seeds."""
    latest = sorted(entries, key=lambda entry: -entry.started)
    near = [entry for entry in latest if Path(entry.name).parent == Path(latest[0].name).parent]
    of_setting = {frozenset(entry.settings.items()): entry for entry in reversed(near) if not entry.problem}
    firsts = {entry.name for entry in of_setting.values()}
    return sorted((entry.name for entry in near), key=lambda name: name not in firsts)[:_FIRST_CHOSEN]
