"""`disent.train`: objects or a name in place of a config, and then the same run as the command's."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger

from disent.data import Dataset, TorchDataset
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError
from disent.metrics import Metric, resolve_metrics
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.config import Config, origin_of
from disent.runs.folder import Run
from disent.runs.settings import flatten
from disent.runs.trained import TrainedRun
from disent.runs.verdict import reconstruction_warning
from disent.training.composing import compose_job, session
from disent.training.describing import describe, describe_data, require_same
from disent.training.launch.ranks import Ranks, rank
from disent.training.presets import CONFIGS, presets
from disent.training.resuming import resumed_config, run_to_resume
from disent.training.run_parts import Objects
from disent.training.start_run import start_run
from disent.utils.components import UNSAVED, arguments, defaults_of, find_own_modules, keywords, savable, to_spec
from disent.utils.files import plain
from disent.utils.terminal import say

_SETTINGS = ("batch_size", "seed", "val_every", "slow_every", "checkpoint_every", "log_every", "keep", "scoring")
_GROUPS = ("experiment", "network", "optimizer")


def train(
    model: Autoencoder | str,
    data: Any,
    steps: int | None = None,
    metrics: Sequence[Any] | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    callbacks: Callback | Sequence[Callback] | None = None,
    logger: Logger | Sequence[Logger] | bool | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    config_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> TrainedRun:
    """Train a model on a disent or torch dataset.

    A name, such as "factor_vae", takes the recipe that the command would. `options` may then hold the model's
    arguments, as in `gamma=20`, and `lr`, `experiment`, `network` and `optimizer`. The last two are each a name, or a
    dict of settings. `config_dir` holds your own configs and modules, as with the command's --config-dir.
    A module is trained in place, from the weights that it has, with its own optimiser and rate.

    `options` are also batch_size, seed, val_every, slow_every, checkpoint_every, log_every, keep, a dict `scoring`,
    and the Trainer's arguments with `threads`, `compile` and `replay`. What is left out is as in the command's config,
    or with `resume=FOLDER` as in that run's. Ctrl-C saves a checkpoint and then raises KeyboardInterrupt.
    """
    given = plain({key: options.pop(key) for key in _SETTINGS if key in options})  # NumPy's numbers too
    given |= {} if config_dir is None else {"config_dir": os.fspath(config_dir)}
    given |= {} if steps is None else {"steps": plain(steps)}
    chosen = None if metrics is None else resolve_metrics(metrics) if metrics else []
    given |= {} if chosen is None else {"metrics": [_metric_name(metric) for metric in chosen]}
    if isinstance(model, str):
        given |= _take_model_settings(model, options)
    elif not isinstance(model, Autoencoder):
        raise DisentError(
            f"disent.train needs a model's name or a disent.models.Autoencoder, not a {type(model).__name__}; train "
            "any other LightningModule in your own Trainer, with disent.callbacks.Scores and Traversals"
        )
    elif inside := {"lr", "optimizer"} & set(options):
        raise DisentError(f"{min(inside)} belongs to the model, as in BetaVAE(network=..., {min(inside)}=...)")
    given["trainer"] = savable(options)
    module, dataset = None if isinstance(model, str) else model, as_dataset(data)
    theirs = _several("callbacks", callbacks, Callback)

    resumed = None if resume is None else run_to_resume(resume)
    if resumed and run_dir is not None and Path(run_dir).resolve() != resumed.folder.resolve():
        raise DisentError("a resumed run stays in its folder: leave run_dir out")
    if resumed:
        spec = describe_data(dataset)
        places = {f"data.{key}": spec[key] for key in ("path", "factors_path") if spec.get(key)}  # they may have moved
        config = resumed_config(resumed, flatten(given) | places)
    else:
        values = _by_name(given, dataset) if module is None else _for_module(module, given, dataset)
        values["callbacks"] = {type(one).__name__: to_spec(type(one), {"arguments": one}) for one in theirs}
        config = Config.parse(values | {"run_dir": run_dir and os.fspath(run_dir)})
    find_own_modules(config.config_dir)
    if module is None or resumed:
        dataset = _as_configured(dataset, config.data)
    if resumed:
        require_same(config, module, dataset)

    loggers = [] if isinstance(logger, bool) else _several("logger", logger, Logger)
    unsaved = {key: options[key] for key in given["trainer"].get(UNSAVED, [])}
    # A resume that is given no callbacks builds those that its config names.
    objects = Objects(module, dataset, chosen, None if resumed and callbacks is None else theirs, loggers, unsaved)
    started: list[Run] = []
    run = start_run(config, resumed, objects, on_start=started.append)
    if rank() == 0:
        # A signal in the last validation lets the run finish, but must still end the caller's loop.
        if (results := run.read_results()).status == "interrupted" or (started and results.signal):
            raise KeyboardInterrupt(f"stopped and saved; go on with resume={str(run.folder)!r}")
        if warning := reconstruction_warning(results.diagnostics, config.to_dict()):
            say(f"warning: {warning}")
    if module is None or (rank() == 0 and Ranks.of(config.trainer).count > 1):  # other processes trained copies of it
        module = checkpoints.restore(checkpoints.read(run.folder), module)
    return TrainedRun(run.folder, module.eval(), dataset, config.metrics if chosen is None else chosen)


def _take_model_settings(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Whatever is not the Trainer's, by the command's keys."""
    trainers = {*keywords(Trainer)[0], "threads", "compile", "replay"}
    taken = savable({key: options.pop(key) for key in list(options) if key not in trainers})
    if UNSAVED in taken:
        raise DisentError(f"{taken[UNSAVED][0]} is a Python object: build the model with it, in place of a name")
    return {"model": name} | {key if key in (*_GROUPS, "lr") else f"model.{key}": value for key, value in taken.items()}


def _by_name(given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """The command's config. The dataset takes from it only what it was not given."""
    spec = describe_data(dataset)
    choices = {key: given[key] for key in ("model", *_GROUPS) if isinstance(given.get(key), str)}
    settings: dict[str, Any] = {}
    for key, value in given.items():
        if key in (*_GROUPS, "scoring", "trainer") and isinstance(value, Mapping):
            settings |= {f"{key}.{name}": item for name, item in value.items()}
        elif key not in choices:
            settings[key] = value
    data = f"data={spec['name']}" if spec.get("name") in presets("data") else "~data"
    config_dir = settings.pop("config_dir", None)
    with session(config_dir and Path(config_dir)):
        values = compose_job([data, *(f"{key}={name}" for key, name in choices.items())], settings).values
    own = {} if isinstance(dataset, TorchDataset) else arguments(dataset, defaults=False)
    spec |= {key: value for key, value in values["data"].items() if key not in own}
    return values | {"data": spec, "config_dir": config_dir}


def _as_configured(dataset: Dataset, spec: Mapping[str, Any]) -> Dataset:
    """Built again if the config sets what was left at its default, as a recipe or a resumed run may."""
    if isinstance(dataset, TorchDataset):
        return dataset
    own, usual = arguments(dataset, defaults=False), savable(defaults_of(type(dataset)))
    added = {key: spec[key] for key in usual.keys() & spec.keys() - own.keys() if spec[key] != usual[key]}
    return type(dataset)(**own, **added) if added else dataset


def _for_module(model: Autoencoder, given: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """A model that a run has trained keeps that run's batch size and clipping, since its rate was chosen for those."""
    defaults, earlier = yaml.safe_load((CONFIGS / "config.yaml").read_bytes()), model.trained_with or {}
    defaults["batch_size"] = earlier.get("batch_size", defaults["batch_size"])
    defaults["trainer"] |= {key: value for key, value in earlier.get("trainer", {}).items() if "gradient_clip" in key}
    values = {key: value for key, value in defaults.items() if key not in ("defaults", "hydra")} | dict(given)
    values |= {section: defaults[section] | given.get(section, {}) for section in ("scoring", "trainer")}
    if model.trained_with is not None or model.step:
        how = "aligned and trained further" if getattr(model, "alignment", None) else "trained further"
        values["origin"] = origin_of(earlier, model.step, how)
        model.stretch_schedules(earlier.get("steps", model.step), None)
    return values | describe(model, dataset)


def _metric_name(metric: Metric) -> str:
    module = getattr(metric.function, "__module__", "")
    return metric.name if module.startswith("disent.metrics.") else f"{module}.{metric.name}"


def _several(name: str, given: Any, base: type) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    if wrong := [item for item in items if not isinstance(item, base)]:
        raise DisentError(f"{name} takes instances of Lightning's {base.__name__}, not {wrong[0]!r}")
    return items
