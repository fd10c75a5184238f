"""The config for one choice of data, model and so on, before the command's own settings.

Hydra merges the files, with the recipe of the model or the data unless the experiment has one. Then come the files'
exceptions, each under `when:` with its condition. Neither the recipe nor an exception undoes what a user's file sets.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from hydra import compose
from hydra.core.default_element import ConfigDefault
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from disent.errors import DisentError, unknown
from disent.runs.settings import COMPONENTS
from disent.training.overrides import class_settings
from disent.training.presets import presets
from disent.utils.components import resolve

Values = dict[str, Any]

_USUAL_RECIPE = "images"


@dataclass
class Base:
    recipe: str
    model: str | None  # as in model=NAME
    values: Values
    hydra: DictConfig
    offered: dict[str, Values]  # for each component, what a recipe that nobody named has added to it


def loader() -> Any:
    return GlobalHydra.instance().config_loader()


def compose_base(choices: Sequence[Override]) -> Base:
    """`choices` are of Hydra's groups, and its own settings."""
    lines = [str(choice.input_line) for choice in choices]
    named: Any = next((one.value() for one in reversed(choices) if one.key_or_group == "experiment"), [])
    experiments = [named] if isinstance(named, str) else named or []
    asked, hydra = _compose(lines)
    layers = [asked]
    if not (recipe := asked.get("recipe")):
        recipe = asked["model"].get("recipe") or asked["data"].get("recipe") or _USUAL_RECIPE
        values, hydra = _compose([*lines, f"experiment=[{','.join([recipe, *experiments])}]"])
        layers = [values]
        OmegaConf.update(hydra, "runtime.choices.experiment", named or recipe, force_add=True)
    chosen = {group: hydra.runtime.choices.get(group) for group in COMPONENTS}

    facts = {group: layers[0][group].get("name") for group in COMPONENTS} | {"recipe": recipe}
    layers += _exceptions(layers[0], facts)
    if "recipe" not in asked and _is_untuned(recipe, chosen):
        layers.append(layers[0].get("untuned", {}))
    values = _merged(*layers)
    for own in _own_files([*chosen.items(), *(("experiment", name) for name in experiments)]):
        _restore(values, asked, own)
        values = _merged(values, *_exceptions(own, facts))

    for section in (values, *(values[group] for group in COMPONENTS)):
        for key in ("recipe", "when", "untuned"):
            section.pop(key, None)
    offered = {
        group: {key: value for key, value in values[group].items() if asked[group].get(key) != value}
        for group in ("model", "optimizer")
    }
    return Base(recipe, chosen["model"], values, hydra, {} if "recipe" in asked else offered)


def withdraw_offers(values: Values, base: Base) -> None:
    """A user's class need not take all that the recipe adds, and only Gaussian latents can be aligned."""
    for group, offered in base.offered.items():
        spec = values[group]
        if all(preset["_target_"] != spec.get("_target_") for preset in presets(group).values()):
            from disent.models import VAE

            taken = set(class_settings(group, spec))
            taken -= set() if issubclass(resolve(group, spec, object), VAE) else {"align"}
            for key in offered.keys() - taken:
                if spec.get(key) == offered[key]:  # or else the command asked for it
                    del spec[key]


def _compose(lines: list[str]) -> tuple[Values, DictConfig]:
    try:
        config = compose("config", lines, return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
            group, _, name = error.missing_cfg_file.rpartition("/")
            if name.startswith("submitit"):
                message = "Hydra's submitit launcher is not installed: install disent-lab with its [slurm] extra"
                raise DisentError(message) from error
            raise unknown(group, name, error.options) from error
        detail = (str(error).strip() or str(error.__cause__)).split("Config search path")[0]
        raise DisentError(f"cannot compose the config: {' '.join(detail.split())}") from error
    values: Any = OmegaConf.to_container(config)
    del values["hydra"]
    return {group: {} for group in COMPONENTS} | values, config.hydra


def _exceptions(values: Values, facts: Mapping[str, Any]) -> Iterator[Values]:
    """Those whose condition holds, such as `network=gated,palette`. A model's come after its recipe's."""
    for section in (values, *(values.get(group, {}) for group in COMPONENTS)):
        when = section.get("when", {})
        if not isinstance(when, dict) or not all(isinstance(settings, dict) for settings in when.values()):
            raise DisentError("when: takes conditions, each with its settings, as in recipe=fast: {steps: 3200}")
        for condition, settings in when.items():
            key, _, names = str(condition).partition("=")
            if key not in facts:
                raise unknown("condition under when:", condition, [f"{fact}=NAME" for fact in facts])
            if facts[key] in names.split(","):
                yield settings


def _is_untuned(recipe: str, chosen: Mapping[str, Any]) -> bool:
    """Whether the network or the optimiser is another than the recipe's."""
    own = loader().repository.load_config(f"experiment/{recipe}").defaults_list
    return any(chosen.get(one.group.lstrip("/"), one.value) != one.value for one in own if one.is_override())


def _own_files(chosen: Sequence[tuple[str, Any]]) -> Iterator[Values]:
    """The content of those that are not built in, each after that of the files that it builds on."""
    for group, name in chosen:
        if name and name not in presets(group) and (file := loader().repository.load_config(f"{group}/{name}")):
            yield from _own_files([(group, one.path) for one in file.defaults_list if isinstance(one, ConfigDefault)])
            content: Any = OmegaConf.to_container(file.config)
            yield content if file.header["package"] == "_global_" else {group: content}


def _restore(values: Values, asked: Values, own: Values) -> None:
    """Each setting whole, so that a schedule keeps nothing of the recipe's."""
    for key in own.keys() & asked.keys():
        if isinstance(own[key], dict) and key != "lr":
            values[key] = values[key] | {name: asked[key][name] for name in own[key]}
        else:
            values[key] = asked[key]


def _merged(first: Values, *others: Values) -> Values:
    merged = dict(first)
    for key, value in (item for other in others for item in other.items()):
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else value
    return merged
