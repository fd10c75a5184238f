"""The runs below some folders, and the state that each is in. No model is loaded for that."""

import contextlib
import posixpath
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout

from disent.errors import DisentError, check_integer
from disent.reports.settings import Settings, read_settings
from disent.runs.folder import Run, find_runs
from disent.runs.title import brief, data_title
from disent.utils.terminal import pasteable
from disent.utils.text import printable

MOST_CHOSEN = 12
_DAMAGED_CHECKPOINT = "Its checkpoint is damaged, so it cannot be explored, scored again or resumed."


@dataclass(frozen=True)
class Entry:
    name: str  # its path from the folder
    problem: str = ""  # why it cannot be shown at all
    damage: tuple[str, ...] = ()  # what is wrong with one that can
    settings: Settings = field(default_factory=dict)
    data: tuple[str, ...] = ()  # the folders that its images lie in, and then their title
    seed: int = 0
    status: str = "damaged"
    summary: str = ""
    started: float = 0.0
    swept: bool = False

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

    def entries(self) -> list[Entry]:
        return [self._entry(name) for name in self._scan()]

    def inspected(self, entry: Entry) -> Entry:
        """With its checkpoint's checksums read as well, which would take too long for every run."""
        if entry.problem or _DAMAGED_CHECKPOINT in entry.damage:
            return entry
        checkpoint = self.run(entry.name).checkpoint
        if checkpoint.exists() and _fails_checksums(checkpoint, version(checkpoint)):
            return replace(entry, damage=(_DAMAGED_CHECKPOINT, *entry.damage))
        return entry

    def warnings(self, entry: Entry) -> Iterator[str]:
        yield from entry.damage
        run = self.run(entry.name)
        resumable = run.checkpoint.exists() and _DAMAGED_CHECKPOINT not in entry.damage
        if resumable and entry.status in ("killed", "interrupted"):
            yield f"Nothing is training it. To go on: disent train resume={pasteable(run.folder)}"
        try:
            run.latent_names()
        except DisentError as error:
            yield f"Your names for its latents are not shown: {_without_folder(error, run)}"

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
        files = run.config_file, run.results_file, run.history_file, run.checkpoint
        before = version(*files)
        entry = _read(run, name, before)
        if entry.status == "running" and _unlocked(run) and before == version(*files):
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
        return Entry(
            name,
            damage=tuple(_damage(run, finished=results.status == "finished")),
            settings=read_settings(config),
            data=(*PureWindowsPath(config["data"].get("path") or "").parent.parts, printable(data_title(config))),
            seed=check_integer("its seed", config["seed"], 0),
            status=results.status,
            summary=brief(results),
            started=run.config_file.stat().st_mtime,
            swept=bool(config.get("sweep_dir")),
        )
    except DisentError as error:
        return Entry(name, _without_folder(error, run))
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
        return Entry(name, f"config.yaml or results.json is damaged: {error!r}")


def _damage(run: Run, finished: bool) -> Iterator[str]:
    if run.checkpoint.exists():
        if not zipfile.is_zipfile(run.checkpoint):
            yield _DAMAGED_CHECKPOINT
    elif finished:
        yield "Its checkpoint is missing."
    try:
        if not run.read_history() and finished:
            yield "Only its last validation is shown: history.json is missing."
    except DisentError as error:
        yield f"Only its last validation is shown: {_without_folder(error, run)}"


@lru_cache(4 * MOST_CHOSEN)
def _fails_checksums(checkpoint: Path, version: str) -> bool:
    with contextlib.suppress(Exception), zipfile.ZipFile(checkpoint) as archive:  # damage shows as almost any type
        return archive.testzip() is not None
    return True


def _unlocked(run: Run) -> bool:
    """Training holds the lock, and the system frees it however that ends. In a read-only folder nobody can tell."""
    with contextlib.suppress(Timeout, OSError), FileLock(run.lock_file, timeout=0):
        return True
    return False


def _without_folder(error: DisentError, run: Run) -> str:
    return str(error).replace(f"{run.folder}/", "")
