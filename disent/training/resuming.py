"""Which run `resume` means, and which of its settings may change."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from disent.errors import DisentError, unknown
from disent.runs.config import Config, origin_of
from disent.runs.folder import Run
from disent.runs.moving import locate_config_dir, locate_data
from disent.runs.settings import COMPONENTS, flatten
from disent.training.presets import GROUPS

_CHANGEABLE = (
    *("steps", "val_every", "slow_every", "checkpoint_every", "log_every", "keep"),
    *("scoring.audit", "scoring.batch_size", "data.path", "data.factors_path", "data.cache_dir"),
)
_CHANGEABLE_GROUPS = ("trainer.", "logger.", "callbacks.")


def run_to_resume(given: str | os.PathLike[str]) -> Run:
    path = Path(given).expanduser()
    if not given or not path.exists():
        raise DisentError(f"there is no run to resume at {str(path) if given else 'an empty path'}")
    run = Run.holding(path)
    if run is None:
        raise DisentError(f"resume= takes a run's folder and goes on from its last checkpoint, but {path} is a file")
    return run


def resumed_config(run: Run, changes: Mapping[str, Any]) -> Config:
    """The run's own config, with changes by dotted key. Others than the changeable may repeat its settings.

    With other `steps`, the schedules that spanned the run span the new length, unless their own `steps` are given.
    """
    before = Config.parse(run.config())
    values, moved_to = before.to_dict(), changes.get("data.path")
    values["data"] = locate_data(values, run.folder, Path(str(moved_to)) if moved_to else None)
    if (gone := values["data"].get("path")) and not Path(gone).exists():
        raise DisentError(f"the run's images are not at {gone}: say where they are now with data.path=")
    values["config_dir"] = locate_config_dir(values, run.folder)
    keys = ["lr.steps" if name == "lr" else f"model.{name}.steps" for name in before.schedules()]
    lengths = {key: flatten(values)[key] for key in keys}
    spanning = {key: changes.get("steps", steps) for key, steps in lengths.items() if steps == before.steps}

    current = flatten(values) | {group: values[group]["name"] for group in COMPONENTS} | {"experiment": before.recipe}
    current |= {group: ",".join(values[group]) for group in ("logger", "callbacks")}
    for key, value in {**spanning, **changes}.items():
        if key == "data.path" or (key in current and current[key] == value):
            continue
        if key not in (*_CHANGEABLE, *lengths, "config_dir") and not key.startswith(_CHANGEABLE_GROUPS):
            if key not in current and key.partition(".")[0] not in (*GROUPS, "lr"):
                raise unknown("setting", key, [name for name in current if name.startswith((*_CHANGEABLE, "trainer"))])
            raise DisentError(
                f"{key} cannot change on resume=, where the run's own config applies; "
                f"these can: {', '.join([*_CHANGEABLE, *(f'{group}*' for group in _CHANGEABLE_GROUPS)])}"
            )
        _set(values, key, value)

    config = Config.parse(values)
    if config.schedules() != before.schedules() and run.checkpoint.exists():
        # It is no seed of the runs that had this length from the start.
        config.origin = origin_of(before.to_dict(), before.steps, "extended")
    return config


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        if not isinstance(values := values.setdefault(parent, {}), dict):
            raise DisentError(f"{key} cannot be set, since {parent} is not a group of settings")
    values[name] = value
