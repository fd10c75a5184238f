"""Hydra's overrides: reading them, listing a sweep's combinations, and applying them with each mistake in one line."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import ConfigAttributeError, ConfigKeyError

from disent.errors import DisentError, unknown
from disent.runs.settings import COMPONENTS, flatten
from disent.training.presets import presets
from disent.utils.components import keywords, resolve

_ALIASES = {"hydra.run.dir": "run_dir", "hydra.sweep.dir": "sweep_dir", "optimizer.lr": "lr"}
_LISTS = ("metrics", "scoring.exclude", "data.pin", "data.condition")
_FOLDERS = ("run_dir", "sweep_dir", "resume")
_SUPPLIED = ("network", "optimizer", "lr", "shape", "params")  # arguments that a run fills in itself


def quote(text: object) -> str:
    """In Hydra's grammar, only the backslashes that come before a quote, the closing one included, are doubled."""
    return "'" + re.sub(r"(\\+)(?='|\Z)", r"\1\1", str(text)).replace("'", r"\'") + "'"


def parse(arguments: Sequence[str]) -> list[Override]:
    return [parse_one(argument) for argument in arguments]


@cache
def parse_one(argument: str) -> Override:
    """Paths may hold any character, though Hydra's grammar wants most of them quoted."""
    key, equals, value = argument.partition("=")
    key = _ALIASES.get(key.lstrip("+"), key)
    if key in _LISTS and "," in value and "[" not in value and value[0] not in "'\"":
        raise DisentError(f"{key} takes a list: write '{key}=[{value}]'")
    is_path = key in _FOLDERS or (key.endswith(("path", "_dir")) and "," not in value)
    if is_path and value not in ("", "null") and value[0] not in "'\"":
        value = quote(value)
    try:
        return OverridesParser.create().parse_override(f"{key}{equals}{value}")
    except HydraException as error:
        raise DisentError(f"cannot read {argument!r}: write key=value, and quote odd characters") from error


def expand(overrides: Sequence[Override]) -> list[list[Override]]:
    """Every combination of the swept values."""
    choices = []
    for override in overrides:
        key = override.get_key_element()
        if override.is_interval_sweep() or (override.is_sweep_override() and key.startswith("hydra")):
            raise DisentError(f"cannot sweep over {override.input_line}: list the values of a setting, as in seed=0,1")
        swept = override.is_sweep_override()
        choices.append(parse([f"{key}={value}" for value in override.sweep_string_iterator()]) if swept else [override])
    if not all(choices):
        raise DisentError("a swept setting has no values")
    return [list(combination) for combination in product(*choices)]


def apply(config: DictConfig, override: Override) -> None:
    key = override.key_or_group
    if not override.is_delete():
        return assign(config, key, override.value(), new=override.is_add() or override.is_force_add())
    parent, _, name = key.rpartition(".")
    if name not in (section := OmegaConf.select(config, parent, default={})):
        raise _unknown_key(config, key)
    with open_dict(config):
        del section[name]


def assign(config: DictConfig, key: str, value: Any, new: bool = False) -> None:
    """A key must be in the config, be `new`, or be one that its class takes.

    The Trainer, a schedule, a logger and a callback check theirs when they are built.
    """
    merge = not (isinstance(value, Mapping) and "schedule" in value)  # or it would keep a preset's `after` and `until`
    group, _, name = key.partition(".")
    chosen = group in ("logger", "callbacks") and name.partition(".")[0] in (config.get(group) or ())
    try:
        OmegaConf.update(config, key, value, merge=merge, force_add=new or chosen or group in ("trainer", "lr"))
    except (ConfigAttributeError, ConfigKeyError) as error:
        if group not in COMPONENTS or not name or not takes(group, config[group], name):
            raise _unknown_key(config, error.full_key or key) from error
        OmegaConf.update(config, key, value, merge=merge, force_add=True)
    except (ValueError, TypeError, IndexError) as error:
        raise DisentError(f"cannot set {key}: {str(error).splitlines()[0]}") from error


def takes(group: str, spec: Mapping[str, Any], key: str) -> bool:
    """Whether a model, network, dataset or optimiser has this setting. Its class is imported only if need be."""
    name = key.partition(".")[0]
    return name in spec or name in class_settings(group, spec)


def class_settings(group: str, spec: Mapping[str, Any]) -> list[str]:
    return [name for name in keywords(resolve(group, spec, object))[0] if name not in _SUPPLIED]


def _unknown_key(config: DictConfig, key: str) -> DisentError:
    """Name the presets that have it, or else the keys that stand beside the nearest part of it that exists."""
    values: Any = OmegaConf.to_container(config)
    group, _, name = key.partition(".")
    if group in COMPONENTS and name:
        spec = values[group]
        if others := [other for other, preset in presets(group).items() if name in preset]:
            others.sort(key=lambda other: (name not in other, len(other)))  # for beta, beta_vae first
            choices = ", ".join(f"{group}={other}" for other in others)
            return DisentError(f"{group}={spec.get('name')} has no {key}; it is a setting of {choices}")
        names = [f"{group}.{one}" for one in [*spec, *class_settings(group, spec)] if one not in ("name", "_target_")]
        return unknown(f"setting of {group}={spec.get('name')}:", key, dict.fromkeys(names))
    keys, parent = ["experiment", *flatten(values)], key
    while parent and not any(one.startswith(f"{parent}.") for one in keys):
        parent = parent.rpartition(".")[0]
    depth = len(parent.split(".")) + 1 if parent else 1
    near = [".".join(one.split(".")[:depth]) for one in keys if not parent or one.startswith(f"{parent}.")]
    near += [one for one in keys if one.endswith(f".{key}")]
    return unknown("setting", key, [one for one in dict.fromkeys(near) if not one.endswith(("_target_", ".name"))])
