"""The runs below some folders, labelled and ordered by what differs. No model is loaded for that."""

import contextlib
import posixpath
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from disent.errors import DisentError, check_integer
from disent.reports.settings import Labeller, Settings, read_settings, setting_title, short_name, show, split_labels
from disent.runs.folder import Run, find_runs
from disent.runs.title import brief
from disent.utils.terminal import pasteable
from disent.utils.text import printable

MOST_CHOSEN = 12
_FIRST_CHOSEN, _FIRST_SETTINGS = 3, 4  # runs that it opens with; and the most, if that many settings differ
_STARTED = time.time()  # part of a model's version, since a new server may be allowed to load more


@dataclass(frozen=True)
class Entry:
    name: str  # its path from the folder
    problem: str = ""  # why it cannot be shown
    settings: Settings = field(default_factory=dict)
    seed: int = 0
    status: str = "damaged"
    summary: str = ""
    started: float = 0.0

    @property
    def parent(self) -> str:
        return posixpath.dirname(self.name)


class Catalogue:
    def __init__(self, folders: Mapping[str, str | Path]) -> None:
        self.folders = {name: Path(folder).expanduser().resolve() for name, folder in folders.items()}
        self._runs: dict[str, Run] | None = None

    def has_runs(self, logged: Sequence[str]) -> bool:
        """TensorBoard keeps asking, so only the first answer walks the folders. Later runs are among those `logged`."""
        later = (
            Run(folder / name.removeprefix(f"{root}/")) for root, folder in self.folders.items() for name in logged
        )
        return bool(self._scan() if self._runs is None else self._runs) or any(run.is_signed() for run in later)

    def run(self, name: str) -> Run:
        """A request's name is only ever looked up among the runs that were found, never joined to a path."""
        run = (self._runs or {}).get(name) or self._scan().get(name)
        if run is None:
            raise DisentError(f"there is no run {name!r} in this folder")
        if not any(map(run.folder.resolve().is_relative_to, self.folders.values())):
            raise DisentError("it is a link to somewhere outside the folder that TensorBoard was given")
        return run

    def listing(self, chosen: Sequence[str] | None) -> dict[str, Any]:
        """All the runs, and the chosen ones again, labelled by what differs among them alone."""
        runs = self._scan()
        everything = _labelled([self._entry(name) for name in runs])
        if chosen is None:
            chosen = _first_choice([entry for entry, _ in everything])
        picked = _labelled([entry for entry, _ in everything if entry.name in chosen][:MOST_CHOSEN])
        headings = split_labels([label for _, label in picked])

        def row(entry: Entry, label: str) -> dict[str, Any]:
            shown = {key: getattr(entry, key) for key in ("name", "problem", "seed", "status", "summary")}
            names = {name: key for key in entry.settings for name in (key, short_name(key), key.removeprefix("model."))}
            return shown | {  # the last two are for the filter
                "label": label if label == entry.name else setting_title(label),
                "title": setting_title(str(entry.settings.get("model.name", ""))),
                "settings": [f"seed={entry.seed}", *(f"{n}={show(entry.settings[key])}" for n, key in names.items())],
            }

        def card(entry: Entry, label: str) -> dict[str, Any]:
            run, (title, details) = runs[entry.name], headings[label]
            return row(entry, title) | {
                "details": " ".join([details, *_scoring(entry, [other for other, _ in picked])]).strip(),
                "warnings": [] if entry.problem else list(_warnings(run, entry)),
                "records": f"{entry.status} {version(run.results_file, run.history_file, run.names_file)}",
                "model": f"{_STARTED} {model_version(run)}",
            }

        return {
            "folder": ", ".join(map(printable, self.folders.values())),
            "most": MOST_CHOSEN,
            "runs": [row(*pair) for pair in everything],
            "chosen": [card(*pair) for pair in picked],
        }

    def _scan(self) -> dict[str, Run]:
        found = {}
        for root, folder in self.folders.items():
            for run in find_runs(folder):
                name = Path(root, run.folder.relative_to(folder)).as_posix()
                found[printable(folder.name if name == "." else name)] = run
        self._runs = found
        return self._runs

    def _entry(self, name: str) -> Entry:
        try:
            run = self.run(name)
        except DisentError as error:
            return Entry(name, str(error))
        before = version(run.config_file, run.results_file)
        entry = _read(run, name, before)
        if entry.status == "running" and _unlocked(run) and before == version(run.config_file, run.results_file):
            return replace(entry, status="killed")
        return entry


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
    return version(run.checkpoint, run.history_file, run.names_file)


@lru_cache(4096)
def _read(run: Run, name: str, version: str) -> Entry:
    try:
        config, results = run.config(), run.read_results()
        seed, summary = check_integer("its seed", config["seed"], 0), brief(results)
        started = run.config_file.stat().st_mtime
        return Entry(name, "", read_settings(config), seed, results.status, summary, started)
    except DisentError as error:
        return Entry(name, str(error).replace(f"{run.folder}/", ""))
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
        return Entry(name, f"config.yaml or results.json is damaged: {error!r}")


def _unlocked(run: Run) -> bool:
    """Training holds the lock, and the system frees it however that ends. In a read-only folder nobody can tell."""
    with contextlib.suppress(Timeout, OSError), FileLock(run.lock_file, timeout=0):
        return True
    return False


def _warnings(run: Run, entry: Entry) -> Iterator[str]:
    """What is wrong with a run that can still be shown."""
    if not run.checkpoint.exists():
        yield from ["Its checkpoint is missing."] if entry.status == "finished" else []
    elif _is_damaged(run.checkpoint, version(run.checkpoint)):
        yield "Its checkpoint is damaged, so it cannot be explored, scored again or resumed."
    elif entry.status in ("killed", "interrupted"):
        yield f"Nothing is training it. To go on: disent train resume={pasteable(run.folder)}"
    try:
        run.latent_names()
    except DisentError as error:
        yield f"Your names for its latents are not shown: {str(error).replace(f'{run.folder}/', '')}"


@lru_cache(4 * MOST_CHOSEN)
def _is_damaged(checkpoint: Path, version: str) -> bool:
    """By the checksums of its archive, which needs no torch."""
    with contextlib.suppress(Exception), zipfile.ZipFile(checkpoint) as archive:  # damage shows as almost any type
        return archive.testzip() is not None
    return True


def _labelled(entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    """Sweeps before single runs, by setting and then by seed, with the damaged last. Labels say what was trained."""
    trained = {
        entry.name: {key: value for key, value in entry.settings.items() if not key.startswith("scoring.")}
        for entry in entries
        if not entry.problem
    }
    labeller = Labeller(list({frozenset(settings.items()): settings for settings in trained.values()}.values()))
    whole = [entry for entry in entries if not entry.problem]
    whole.sort(key=lambda one: (not one.parent, labeller.order(trained[one.name]), one.seed, one.name))
    damaged = [(entry, entry.name) for entry in entries if entry.problem]
    return [(entry, labeller.label(trained[entry.name]) or entry.name) for entry in whole] + damaged


def _scoring(entry: Entry, others: Sequence[Entry]) -> list[str]:
    """The scoring options in which it differs from any of the others."""
    own = {key: value for key, value in entry.settings.items() if key.startswith("scoring.")}
    return [
        f"{key}={show(own[key])}" for key in own if any(one.settings.get(key, own[key]) != own[key] for one in others)
    ]


def _first_choice(entries: Sequence[Entry]) -> list[str]:
    """The latest sweep, with other settings before other seeds, and the very latest run. A sweep is a subfolder."""
    latest = sorted(entries, key=lambda entry: -entry.started)
    folders = [
        [entry for entry in latest if entry.parent == parent] for parent in dict.fromkeys(e.parent for e in latest)
    ]
    near = next((runs for runs in folders if runs[0].parent and len(runs) > 1), folders[0] if folders else [])
    firsts = {frozenset(entry.settings.items()): entry.name for entry in reversed(near) if not entry.problem}.values()
    names = sorted((entry.name for entry in near), key=lambda name: name not in firsts)
    return names[: max(_FIRST_CHOSEN, min(len(firsts), _FIRST_SETTINGS))] + [entry.name for entry in latest[:1]]
