"""A sweep's runs: their names, and which of them its folder already holds."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from disent.errors import DisentError
from disent.runs.claiming import safe_name
from disent.runs.config import Config, path_keys
from disent.runs.folder import Run, find_runs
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
        if (other := first.setdefault(frozenset(_identity(config.to_dict()).items()), name)) != name:
            raise DisentError(f"{other} and {name} would be the same run; sweep values that change the result")


def place_runs(folder: Path, names: Sequence[str], configs: Sequence[Config]) -> list[Run]:
    """A run that is already there is known by its settings, not by its name, so a sweep can grow."""
    present = defaultdict(list)
    for run in find_runs(folder):
        if run.folder == folder:
            raise DisentError(f"{folder} is a run's folder; choose another sweep_dir")
        with suppress(DisentError):  # the comparison lists it, and below it is refused if its name is needed
            present[frozenset(_identity(run.config()).items())].append(run)

    runs: list[Run] = []
    for name, config in zip(names, configs, strict=True):
        named, now = Run(folder / name), _identity(config.to_dict())
        same = present[frozenset(now.items())]
        if not same and named.exists():
            then = _identity(named.config())
            other = [f"{key}={old}, not {new}" for key, (old, new) in differences(then, now).items()]
            raise DisentError(f"{named.folder} was run with {'; '.join(other[:6])}: choose another sweep_dir")
        runs.append(same[0] if same and named not in same else named)
    return runs


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings, as hashable values. Data with a fingerprint is the same wherever it now lies."""
    data = config["data"]
    places = [f"data.{key}" for key in path_keys(data)] if data.get("fingerprint") else []
    flat = {key: value for key, value in settings(config).items() if value is not None and key not in places}
    return {key: repr(value) if isinstance(value, list) else value for key, value in flat.items()}
