"""Which run `resume` means, and which of its settings may change."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from disent.errors import DisentError, unknown
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.settings import COMPONENTS, flatten
from disent.training.presets import GROUPS

_CHANGEABLE = (
    "steps",
    "val_every",
    "slow_every",
    "checkpoint_every",
    "log_every",
    "scoring.audit",
    "scoring.batch_size",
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
    """The run's own config, with changes by dotted key. Others than the changeable may repeat its settings."""
    values = Config.parse(run.config()).to_dict()
    current = flatten(values) | {group: values[group]["name"] for group in COMPONENTS}
    current |= {group: ",".join(values[group]) for group in ("logger", "callbacks")}
    for key, value in changes.items():
        if key in current and current[key] == value:
            continue
        if key not in (*_CHANGEABLE, "config_dir") and not key.startswith(_CHANGEABLE_GROUPS):
            if key not in current and key.partition(".")[0] not in (*GROUPS, "lr"):
                raise unknown("setting", key, [name for name in current if name.startswith((*_CHANGEABLE, "trainer"))])
            raise DisentError(
                f"{key} cannot change on resume=, where the run's own config applies; "
                f"these can: {', '.join([*_CHANGEABLE, *(f'{group}*' for group in _CHANGEABLE_GROUPS)])}"
            )
        *parents, name = key.split(".")
        section = values
        for parent in parents:
            if not isinstance(section := section.setdefault(parent, {}), dict):
                raise DisentError(f"{key} cannot be set, since {parent} is not a group of settings")
        section[name] = value
    return Config.parse(values)
