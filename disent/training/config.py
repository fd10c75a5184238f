"""Checking a resolved config, and pinning what would otherwise change when its run is resumed."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import Override

from disent.errors import DisentError, check_integer, unknown
from disent.runs.folder import flatten
from disent.training.composing import CONFIGS

_COMPONENTS = ("model", "network", "data")
_CHANGEABLE = ("steps", "val_every", "checkpoint_every", "log_every", "trainer", "scoring.audit")


def settle(config: Mapping[str, Any], config_dir: Path | None = None) -> dict[str, Any]:
    """Components check their own settings when they are built; this checks the rest."""
    config = copy.deepcopy(dict(config))
    recorded = config.pop("config_dir", None)
    defaults = yaml.safe_load((CONFIGS / "config.yaml").read_text(encoding="utf-8"))
    _same_keys("", config, [*_COMPONENTS, *(key for key in defaults if key not in ("defaults", "hydra"))])
    for section in ("scoring", "trainer"):
        _same_keys(f"{section}.", config[section], list(defaults[section]))

    for key in ("steps", "batch_size", "val_every", "checkpoint_every", "log_every"):
        check_integer(key, config[key])
    if check_integer("seed", config["seed"], 0) >= 2**32:  # torch's CPU generator drops higher bits
        raise DisentError(f"seed must be below 2³², not {config['seed']}")
    for section, key in (("scoring", "audit"), ("trainer", "compile")):
        if not isinstance(config[section][key], bool):
            raise DisentError(f"{section}.{key} must be true or false, not {config[section][key]!r}")
    for holder, key in ((config, "metrics"), (config["scoring"], "exclude")):
        value = holder[key]
        holder[key] = value if isinstance(value, list) else [] if value is None else [value]

    for group in _COMPONENTS:
        if not isinstance(config[group], dict) or "_target_" not in config[group]:
            raise DisentError(f"the {group} config needs a _target_ that names a class")
        config[group].setdefault("name", str(config[group]["_target_"]).rpartition(".")[2])
    for weight in (config["lr"], *config["model"].values()):
        if isinstance(weight, dict) and "schedule" in weight:
            weight.setdefault("steps", config["steps"])  # extending the run must not stretch its past
    for key, value in config["data"].items():
        if key.endswith(("path", "_dir")) and value is not None:
            config["data"][key] = str(Path(str(value)).expanduser().absolute())
    if config_dir or recorded:  # so that later commands find the user's modules unaided
        config["config_dir"] = str(Path(config_dir or recorded).absolute())
    return config


def amend(saved: Mapping[str, Any], overrides: Sequence[Override]) -> dict[str, Any]:
    """A run's own config with the overrides given beside `resume=`. Others may repeat its settings, not change them."""
    config = copy.deepcopy(dict(saved))
    current = flatten(config) | {group: config[group].get("name") for group in _COMPONENTS}
    for override in overrides:
        key, value = override.key_or_group, override.value()
        if override.is_sweep_override():
            raise DisentError("resume= continues one run; to continue a sweep, repeat its command and its sweep_dir=")
        value = getattr(value, "text", value)  # a quoted string
        if key == "resume" or (key in current and current[key] == value):
            continue
        if key not in current and key not in ("experiment", "lr") and not key.startswith(("model.", "data.")):
            raise unknown("setting", key, [name for name in current if name.startswith(_CHANGEABLE)])
        if not key.startswith(_CHANGEABLE):
            raise DisentError(
                f"{key} cannot change on resume=, where the run's own config applies; "
                f"these can: {', '.join(_CHANGEABLE)}"
            )
        section, _, name = key.rpartition(".")
        (config[section] if section else config)[name] = value
    return settle(config)


def _same_keys(prefix: str, section: Any, valid: list[str]) -> None:
    if not isinstance(section, dict):
        raise DisentError(f"{prefix[:-1]} is a group of settings: set {prefix}{valid[0]} and the like")
    for key in section:
        if key not in valid:
            raise unknown("setting", f"{prefix}{key}", [prefix + name for name in valid])
    if missing := [prefix + key for key in valid if key not in section]:
        raise DisentError(f"the config lacks {', '.join(missing)}")
