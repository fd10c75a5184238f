"""The config that stands for a model and a dataset which were built in Python."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor

from disent.data import DataModule, Dataset, TorchDataset
from disent.errors import DisentError
from disent.models import Autoencoder
from disent.models.autoencoder import unpack
from disent.runs.config import Config
from disent.runs.settings import differences, flatten
from disent.training.composing import CONFIGS
from disent.utils.components import arguments, to_spec


def describe(model: Autoencoder, dataset: Dataset) -> dict[str, Any]:
    given, whole = model.to_config(defaults=False), model.to_config()
    parts = {group: _as_preset(group, given[group], whole[group]) for group in ("model", "network", "optimizer")}
    if isinstance(dataset, TorchDataset):
        data = to_spec(type(dataset.dataset), {"dataset": dataset})
    else:
        data = _as_preset("data", *(to_spec(type(dataset), arguments(dataset, usual)) for usual in (False, True)))
    return parts | {"lr": whole["lr"], "data": data}


def _as_preset(group: str, given: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
    """A built-in class takes its nearest config file's name and keys, so that `compare` pools it with the command's."""

    def distance(preset: dict[str, Any]) -> int:
        return sum(preset.get(key, None if key in given else value) != value for key, value in whole.items())

    presets = [preset for preset in _presets(group) if preset.get("_target_") == given["_target_"]]
    nearest = min(presets, key=distance, default={})
    return nearest | given if nearest else whole


def _presets(group: str) -> Iterator[dict[str, Any]]:
    """Those that stand alone, and then those that build on one of them."""
    files = {file.stem: yaml.safe_load(file.read_bytes()) for file in sorted((CONFIGS / group).glob("*.yaml"))}
    for preset in sorted(files.values(), key=lambda preset: "defaults" in preset):
        parents = [name for name in preset.pop("defaults", []) if name != "_self_"]
        if all(isinstance(name, str) and name in files for name in parents):
            yield {key: value for part in [*map(files.__getitem__, parents), preset] for key, value in part.items()}


def require_same(config: Config, model: Autoencoder, dataset: Dataset) -> None:
    """Of a run that is resumed. A key that only one side has counts too: a schedule has other keys than a number."""
    described, given = describe(model, dataset), flatten(model.to_config(defaults=False))
    then = {group: getattr(config, group) for group in described}
    for key, (theirs, ours) in differences(then, flatten(model.to_config()) | flatten(described)).items():
        usual = key not in flatten(then) and key not in given
        pinned = ours is None and (key.endswith(".steps") or key.startswith("data."))
        if not (usual or pinned or key.endswith((".name", "path", "_dir"))):
            ours, theirs = "not set" if ours is None else ours, "no such setting" if theirs is None else theirs
            raise DisentError(f"{key} is {ours}, but the run that is resumed has {theirs}")


def require_rebuildable(model: Autoencoder, dataset: Dataset) -> None:
    """A run stores the constructor's arguments and the weights, so those must give the same model again."""
    data = DataModule(dataset, 2 * max(model.least_batch, 2), labels=model.uses_labels, pairs=model.uses_pairs)
    with torch.random.fork_rng(devices=[]):
        batch, edited = unpack(next(data.batches(range(1)))), copy.deepcopy(model).cpu().float()
        options = arguments(edited) | edited._reassigned
        if "network" in options:
            options["network"] = type(edited.network)(**arguments(edited.network))
        rebuilt = type(model)(**options)
        try:
            rebuilt.load_state_dict(edited.state_dict())
        except RuntimeError:
            difference = "its weights have other names or shapes"
        else:
            same = np.allclose(_behaviour(edited, batch), _behaviour(rebuilt, batch), 1e-4, 1e-6, equal_nan=True)
            difference = "" if same else "it gives other codes or another loss"
    if difference:
        raise DisentError(
            f"this {type(model).__name__} was changed after it was built, so a checkpoint could not rebuild it: "
            f"{difference}. Make the change in a subclass of the model or its network, or by its arguments"
        )


@torch.no_grad()
def _behaviour(model: Autoencoder, batch: tuple[Tensor, ...]) -> Tensor:
    model.step = 0
    model.pin_schedules(1)
    torch.manual_seed(0)
    codes = model.eval().infer(batch[0]).codes
    return torch.cat([codes.flatten(), model(*batch)[None], model.train()(*batch)[None]])
