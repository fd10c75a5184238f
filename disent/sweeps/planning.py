"""A sweep's runs: their names, and which of them its folder already holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from disent.errors import DisentError
from disent.runs.claiming import safe_name
from disent.runs.config import Config
from disent.runs.folder import Run, find_runs
from disent.runs.moving import locate_data
from disent.runs.settings import differences, settings

_LONGEST_NAME = 120


def name_runs(overrides: Sequence[Sequence[str]], seeds: Sequence[int]) -> list[str]:
    """Names from what differs, and always the seed.

    >>> name_runs([["steps=9", "model.beta=1"], ["steps=9", "model.beta=4"]], [0, 0])
    ['beta-1_seed-0', 'beta-4_seed-0']
    """
    runs = [{key.lstrip("+"): value for key, _, value in (o.partition("=") for o in run)} for run in overrides]
    keys = [key for key in dict.fromkeys(key for run in runs for key in run) if key != "seed"]
    differing = [key for key in keys if len({run.get(key) for run in runs}) > 1]
    ends = Counter(key.rpartition(".")[2] for key in differing)
    labels = {key: end if ends[end := key.rpartition(".")[2]] == 1 else key for key in differing}

    names, used = [], Counter[str]()
    for run, seed in zip(runs, seeds, strict=True):
        parts = [f"{safe_name(labels[key])}-{safe_name(run[key])}" for key in differing if key in run]
        name = f"{'_'.join(parts)[:_LONGEST_NAME]}_seed-{seed}".lstrip("_")
        used[name] += 1  # values can differ in nothing but characters that a name drops
        names.append(name if used[name] == 1 else f"{name}_{used[name]}")
    return names


def refuse_repeats(names: Sequence[str], configs: Sequence[Config]) -> None:
    folders = Counter(map(Path, names))
    for folder, times in folders.items():
        if times > 1 or folder.is_absolute() or ".." in folder.parts or any(up in folders for up in folder.parents):
            raise DisentError(f"hydra.sweep.subdir must give each run its own folder inside the sweep's, not {folder}")
    first: dict[Any, str] = {}
    for name, config in zip(names, configs, strict=True):
        if (other := first.setdefault(_identity(config.to_dict()), name)) != name:
            raise DisentError(f"{other} and {name} would be the same run; sweep values that change the result")


def place_runs(folder: Path, names: Sequence[str], configs: Sequence[Config]) -> list[Run]:
    """A run that is already there is known by its settings, not by its name, so a sweep can grow."""
    present = {}
    for run in find_runs(folder):
        if run.folder == folder:
            raise DisentError(f"{folder} is a run's folder; choose another sweep_dir")
        with suppress(DisentError):  # the comparison lists it, and below it is refused if its name is needed
            stored = run.config()
            present[_identity(stored | {"data": locate_data(stored, run.folder)})] = run

    runs: list[Run] = []
    for name, config in zip(names, configs, strict=True):
        identity = _identity(config.to_dict())
        runs.append(present.get(identity, Run(folder / name)))
        if identity not in present and runs[-1].exists():
            key, (then, now) = next(iter(differences(runs[-1].config(), config.to_dict()).items()))
            raise DisentError(f"{runs[-1].folder} was run with {key}={then}, not {now}; choose another sweep_dir")
    return runs


def _identity(config: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Hashable, with 4 and 4.0 equal."""
    flat = settings(config)
    return tuple((key, repr(flat[key]) if isinstance(flat[key], list) else flat[key]) for key in sorted(flat))
