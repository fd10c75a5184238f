"""From a command's overrides to its jobs. Hydra is slow, so jobs that differ only in settings share one composition."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from disent.errors import DisentError
from disent.training.overrides import apply, assign, expand, parse, parse_one, takes
from disent.training.presets import CONFIGS
from disent.training.recipes import Base, compose_base, loader, withdraw_offers
from disent.utils.components import find_own_modules


@dataclass
class Job:
    """One run's config, with its interpolations still to be filled in."""

    overrides: list[str]
    values: dict[str, Any]
    hydra: DictConfig  # shared with other jobs, and so not to be changed

    @cached_property
    def composed(self) -> DictConfig:
        """As Hydra itself would have it. It is slow to make."""
        config = OmegaConf.create(self.values | {"hydra": self.hydra})
        task = [line for line in self.overrides if not parse_one(line).is_hydra_override()]
        config.hydra.overrides.task = task
        if naming := OmegaConf.select(config, "hydra.job.config.override_dirname"):
            lines = sorted(line for line in task if parse_one(line).key_or_group not in naming.exclude_keys)
            config.hydra.job.override_dirname = naming.item_sep.join(lines).replace("=", naming.kv_sep)
        OmegaConf.set_struct(config, True)
        return config


@contextmanager
def session(config_dir: Path | None) -> Iterator[None]:
    """Make the built-in configs, and a user's configs and modules, available to `compose_all`."""
    if config_dir is not None:
        if not config_dir.is_dir():
            raise DisentError(f"--config-dir {config_dir} is not a folder")
        for file in config_dir.rglob("*.yaml"):
            if (CONFIGS / file.relative_to(config_dir)).exists():  # Hydra would silently prefer the built-in one
                raise DisentError(f"{file} has the name of a built-in config and would be ignored: rename it")
    find_own_modules(config_dir)
    base = {"version_base": "1.3"} if hydra.__version__.startswith("1.3.") else {}  # 1.3 warns without it, 1.4 with it
    outer = GlobalHydra.instance().hydra  # of a script that uses Hydra itself
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIGS), job_name="train", **base):
            if config_dir is not None:
                search_path = loader().get_search_path()
                search_path.append("command-line", f"file://{config_dir.resolve()}", SearchPathQuery(provider="main"))
                loader().repository.initialize_sources(search_path)
            yield
    finally:
        GlobalHydra.instance().hydra = outer


def compose_all(overrides: Sequence[Override]) -> list[Job]:
    """A job for each combination.

    In a sweep of models, `model.KEY` goes to each that has the setting, and `NAME.KEY` to `model=NAME` alone.
    """
    families = list(_families(overrides))
    models = [base.values["model"] for base, _ in families]
    names = set(loader().get_group_options("model"))
    for override in overrides:
        if (name := override.key_or_group.partition(".")[0]) in names - {base.model for base, _ in families}:
            raise DisentError(f"{override.key_or_group} is a setting of {name}, which is not among the runs' models")

    jobs = []
    for base, asked in families:
        own = {}
        for override in asked:
            model, (group, _, key) = base.values["model"], override.key_or_group.partition(".")
            if group == base.model:
                override = parse_one(str(override.input_line).replace(group, "model", 1))
            elif group in names or (group == "model" and key and _is_for_others(key, model, models)):
                continue
            own[override.key_or_group, override.is_delete()] = override
        jobs += [_job(base, combination) for combination in expand(list(own.values()))]
    return jobs


def compose_job(choices: Sequence[str], settings: Mapping[str, Any] | None = None) -> Job:
    """`choices` are of groups, such as `data=scenes`, and `settings` are Python values by dotted key."""
    return _job(compose_base(parse(choices)), [], settings)


def _families(overrides: Sequence[Override]) -> Iterator[tuple[Base, list[Override]]]:
    """Each choice of groups, with all its overrides. An experiment's sweep yields to the command line's values."""
    given = {override.key_or_group for override in overrides}
    for asked in _each_choice(overrides):
        base = compose_base(list(filter(_is_choice, asked)))
        params = base.hydra.sweeper.get("params") or {}
        preset = parse([f"{key}={values}" for key, values in params.items() if key.lstrip("+") not in given])
        for more in _each_choice(preset):
            whole = [*more, *asked]
            yield compose_base(list(filter(_is_choice, whole))) if any(map(_is_choice, more)) else base, whole


def _each_choice(overrides: Sequence[Override]) -> Iterator[list[Override]]:
    for choices in map(iter, expand(list(filter(_is_choice, overrides)))):
        yield [next(choices) if _is_choice(override) else override for override in overrides]


def _is_choice(override: Override) -> bool:
    """Of a file, or of anything else that is Hydra's own business."""
    if override.is_hydra_override():
        return True
    is_group = "." not in override.key_or_group and loader().repository.group_exists(override.key_or_group)
    return is_group and not isinstance(override.value(), dict)


def _is_for_others(key: str, model: Mapping[str, Any], models: Sequence[Mapping[str, Any]]) -> bool:
    return not takes("model", model, key) and any(takes("model", other, key) for other in models)


def _job(base: Base, overrides: Sequence[Override], settings: Mapping[str, Any] | None = None) -> Job:
    config = OmegaConf.create(base.values)
    OmegaConf.set_struct(config, True)
    for override in overrides:
        if not _is_choice(override):
            apply(config, override)
    for key, value in (settings or {}).items():
        assign(config, key, value)
    values: Any = OmegaConf.to_container(config)
    withdraw_offers(values, base)
    return Job([str(override.input_line) for override in overrides], values | {"recipe": base.recipe}, base.hydra)
