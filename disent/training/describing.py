"""The config that stands for a model and a dataset which were built in Python."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data import DataModule, Dataset, TorchDataset
from disent.errors import DisentError
from disent.models import Autoencoder
from disent.models.autoencoder import unpack
from disent.runs.config import Config
from disent.runs.settings import COMPONENTS, as_built, differences
from disent.training.presets import preset_name
from disent.utils.components import UNSAVED, arguments, defaults_of, resolve, savable, to_spec


def describe(model: Autoencoder, dataset: Dataset) -> dict[str, Any]:
    parts = model.to_config()
    named = {group: _named(group, parts[group]) for group in ("model", "network", "optimizer")}
    return named | {"lr": parts["lr"], "data": describe_data(dataset)}


def describe_data(dataset: Dataset) -> dict[str, Any]:
    if isinstance(dataset, TorchDataset):
        return to_spec(type(dataset.dataset), {"dataset": dataset})
    return _named("data", to_spec(type(dataset), arguments(dataset)))


def _named(group: str, spec: dict[str, Any]) -> dict[str, Any]:
    """A built-in class takes its preset's name, so that `compare` pools its runs with the command's."""
    return {"name": name, **spec} if (name := preset_name(group, spec)) else spec


def class_defaults(config: Mapping[str, Any], model: Autoencoder | None = None) -> dict[str, Any]:
    """For each component whose class can be imported, the values that its arguments have when they are left out."""
    found = {}
    for group in COMPONENTS:
        try:
            usual = savable(defaults_of(resolve(group, {"_target_": config[group]["_target_"]}, object)))
        except DisentError:  # as for a class that was defined inside a function
            continue
        found[group] = {key: usual[key] for key in usual if key not in (UNSAVED, "lr", "optimizer")}
    for name, schedule in model.schedules.items() if model else []:
        if name in found.get("model", {}) and name not in config["model"]:  # a subclass may pass its parent another
            found["model"][name] = schedule.to_weight()
    return found


def require_same(config: Config, model: Autoencoder | None, dataset: Dataset) -> None:
    """Of a run that is resumed. A key that only one side has counts too: a schedule has other keys than a number."""
    stored = config.to_dict()
    ours = stored | (describe(model, dataset) if model else {"data": describe_data(dataset)})
    then, now = as_built([stored, ours | {"class_defaults": class_defaults(ours, model)}])
    for key, (theirs, value) in differences(then, now).items():
        if not key.endswith((".name", ".steps", ".fingerprint", "path", "_dir")):
            value, theirs = "not set" if value is None else value, "no such setting" if theirs is None else theirs
            raise DisentError(f"{key} is {value}, but the run that is resumed has {theirs}")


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
    with model.given(None):
        return torch.cat([codes.flatten(), model(*batch)[None], model.train()(*batch)[None]])
