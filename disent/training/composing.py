"""From Hydra overrides to composed configs, with each mistake explained in one line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from disent.errors import DisentError, unknown
from disent.runs.config import COMPONENTS
from disent.runs.settings import flatten

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
GROUPS = ("experiment", "model", "network", "data", "optimizer", "logger", "callbacks")

_ALIASES = {"hydra.run.dir": "run_dir", "hydra.sweep.dir": "sweep_dir", "optimizer.lr": "lr"}
_LISTS = ("metrics", "scoring.exclude")
_FOLDERS = ("run_dir", "sweep_dir", "resume")


def quote(text: object) -> str:
    """In Hydra's grammar, only the backslashes that come before a quote, the closing one included, are doubled."""
    return "'" + re.sub(r"(\\+)(?='|\Z)", r"\1\1", str(text)).replace("'", r"\'") + "'"


def parse(arguments: Sequence[str]) -> list[Override]:
    """Paths may hold any character, though Hydra's grammar wants most of them quoted."""
    overrides = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = _ALIASES.get(key.lstrip("+"), key)
        if key.lstrip("+").startswith("trainer."):  # whether or not a preset has set it; the Trainer checks the name
            key = f"++{key.lstrip('+')}"
        if key in _LISTS and "," in value and "[" not in value and value[0] not in "'\"":
            raise DisentError(f"{key} takes a list: write '{key}=[{value}]'")
        is_path = key in _FOLDERS or (key.endswith(("path", "_dir")) and "," not in value)
        if is_path and value not in ("", "null") and value[0] not in "'\"":
            value = quote(value)
        try:
            overrides.append(OverridesParser.create().parse_override(f"{key}{equals}{value}"))
        except HydraException as error:
            raise DisentError(f"cannot read {argument!r}: write key=value, and quote odd characters") from error
    return overrides


def expand(overrides: Sequence[Override]) -> list[list[str]]:
    """Every combination of the swept values, each as plain overrides."""
    choices = []
    for override in overrides:
        key = override.get_key_element()
        if override.is_interval_sweep() or (override.is_sweep_override() and key.startswith("hydra")):
            raise DisentError(f"cannot sweep over {override.input_line}: list the values of a setting, as in seed=0,1")
        swept = override.is_sweep_override()
        choices.append(
            [f"{key}={v}" for v in override.sweep_string_iterator()] if swept else [str(override.input_line)]
        )
    if not all(choices):
        raise DisentError("a swept setting has no values")
    return [list(combination) for combination in product(*choices)]


@contextmanager
def session(config_dir: Path | None) -> Iterator[None]:
    """Make the built-in configs, and a user's, available to `compose_all`."""
    if config_dir is not None:
        if not config_dir.is_dir():
            raise DisentError(f"--config-dir {config_dir} is not a folder")
        for file in config_dir.rglob("*.yaml"):
            if (CONFIGS / file.relative_to(config_dir)).exists():  # Hydra would silently prefer the built-in one
                raise DisentError(f"{file} has the name of a built-in config and would be ignored: rename it")
    base = {"version_base": "1.3"} if hydra.__version__.startswith("1.3.") else {}  # 1.3 warns without it, 1.4 with it
    with initialize_config_dir(str(CONFIGS), job_name="train", **base):
        if config_dir is not None:
            search_path = loader().get_search_path()
            search_path.append("command-line", f"file://{config_dir.resolve()}", SearchPathQuery(provider="main"))
            loader().repository.initialize_sources(search_path)
        yield


def loader() -> Any:
    return GlobalHydra.instance().config_loader()


def compose_all(overrides: Sequence[Override]) -> list[DictConfig]:
    """A config for each combination, Hydra's part included. A preset's sweep yields to the command line's values."""
    given = {override.key_or_group for override in overrides}
    configs = []
    for combination in expand(overrides):
        config = compose_one(combination)
        params = config.hydra.sweeper.get("params") or {}
        preset = parse([f"{key}={values}" for key, values in params.items() if key.lstrip("+") not in given])
        configs += [compose_one([*more, *combination]) for more in expand(preset)] if preset else [config]
    return configs


def compose_one(overrides: list[str]) -> DictConfig:
    # Hydra would merge a schedule into a preset's, keeping its `after` and `until`. A number in between clears them.
    lines = []
    for override in overrides:
        found = re.match(r"(\+*)([\w.]+)(=\{.*\bschedule\b.*)", override)
        key = found and f"{'++' if found[1] else ''}{found[2]}"
        lines += [f"{key}=0", f"{key}{found[3]}"] if found else [override]
    try:
        return compose("config", lines, return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        raise _explain(error, overrides) from error


def _explain(error: Exception, overrides: list[str]) -> DisentError:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if name.startswith("submitit"):
            return DisentError("Hydra's submitit launcher is not installed: install disent-lab with its [slurm] extra")
        return unknown(group, name, error.options)
    if found := re.match(r"Could not override '([^']+)'", str(error)):
        key = found[1]
        rest = [override for override in overrides if override.partition("=")[0] != key]
        if len(rest) < len(overrides):
            config = OmegaConf.to_container(compose_one(rest))
            assert isinstance(config, dict)
            return _unknown_key(key, {str(name): value for name, value in config.items()})
    detail = str(error).strip() or str(error.__cause__)
    return DisentError(f"cannot compose the config: {' '.join(detail.split('Config search path')[0].split())}")


def _unknown_key(key: str, config: dict[str, Any]) -> DisentError:
    """Offer the keys that stand beside the nearest part of `key` that exists."""
    keys, parent = ["experiment", *flatten(config)], key
    while parent and not any(name.startswith(f"{parent}.") for name in keys):
        parent = parent.rpartition(".")[0]
    depth = len(parent.split(".")) + 1 if parent else 1
    near = [".".join(name.split(".")[:depth]) for name in keys if not parent or name.startswith(f"{parent}.")]
    near += [name for name in keys if name.endswith(f".{key}") and not name.startswith("hydra.")]
    what = f"setting of {parent}={config[parent].get('name')}:" if parent in COMPONENTS else "setting"
    return unknown(
        what, key, [n for n in dict.fromkeys(near) if not n.endswith(("_target_", ".name")) and n != "hydra"]
    )
