"""`disent.train`: objects in place of a config, and then the same run as the command's."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from omegaconf import OmegaConf

from disent.data import Dataset, TorchDataset
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError
from disent.metrics import Metric, resolve_metrics
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.config import Config
from disent.runs.folder import Run, flatten
from disent.runs.trained import TrainedRun
from disent.training import single
from disent.training.composing import CONFIGS
from disent.training.job import Objects
from disent.training.launch.ranks import Ranks, rank
from disent.training.resuming import resumed_config, run_to_resume
from disent.utils.components import UNSAVED, arguments, to_spec
from disent.utils.files import plain

_SETTINGS = ("batch_size", "seed", "val_every", "checkpoint_every", "log_every", "scoring")


def train(
    model: Autoencoder,
    data: Any,
    steps: int | None = None,
    metrics: Sequence[Any] | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    callbacks: Callback | Sequence[Callback] | None = None,
    logger: Logger | Sequence[Logger] | bool | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    **options: Any,
) -> TrainedRun:
    """Train `model` in place, from the weights that it has, on a disent or torch dataset.

    `options` are batch_size, seed, val_every, checkpoint_every, log_every, a dict `scoring`, and the Trainer's
    arguments with `threads` and `compile`. What is left out is as in the command's config, or with `resume=FOLDER`
    as in that run's. Ctrl-C saves a checkpoint and then raises KeyboardInterrupt.
    """
    if not isinstance(model, Autoencoder):
        raise DisentError(
            f"disent.train needs a disent.models.Autoencoder, not a {type(model).__name__}; train any other "
            "LightningModule in your own Trainer, with disent.callbacks.Scores and Traversals"
        )
    if inside := {"lr", "optimizer"} & set(options):
        raise DisentError(f"{min(inside)} belongs to the model, as in BetaVAE(network=..., {min(inside)}=...)")
    given = plain({key: options.pop(key) for key in _SETTINGS if key in options})  # NumPy's numbers too
    given |= {} if steps is None else {"steps": plain(steps)}
    chosen = None if metrics is None else resolve_metrics(metrics) if metrics else []
    given |= {} if chosen is None else {"metrics": [_metric_name(metric) for metric in chosen]}
    given["trainer"] = {key: value for key, value in to_spec(dict, options).items() if key != "_target_"}
    dataset, unsaved = as_dataset(data), {key: options[key] for key in given["trainer"].get(UNSAVED, [])}
    loggers = [] if isinstance(logger, bool) else _several("logger", logger, Logger)
    objects = Objects(model, dataset, chosen, _several("callbacks", callbacks, Callback), loggers, unsaved)

    resumed = None if resume is None else run_to_resume(resume)
    if resumed:
        if run_dir is not None and not os.path.samefile(resumed.folder, run_dir):  # noqa: PTH121
            raise DisentError("a resumed run stays in its folder: leave run_dir out")
        config = resumed_config(resumed, flatten(given))
        _check_same(config, model, _describe(objects))
        objects.callbacks = None if callbacks is None else objects.callbacks  # None: those that its config names
    else:
        values = OmegaConf.to_container(OmegaConf.load(CONFIGS / "config.yaml"))
        assert isinstance(values, dict)
        defaults = {str(key): value for key, value in values.items() if key not in ("defaults", "hydra")}
        for section in ("scoring", "trainer"):
            given[section] = defaults[section] | given.get(section, {})
        config = Config.parse(defaults | given | _describe(objects) | {"run_dir": run_dir and os.fspath(run_dir)})

    started: list[Run] = []
    run = single.train(config, resumed, objects, on_start=started.append)
    if rank() == 0:
        # A signal in the last validation lets the run finish, but must still end the caller's loop.
        if run.results()["status"] == "interrupted" or (started and run.results().get("signal")):
            raise KeyboardInterrupt(f"stopped and saved; go on with resume={str(run.folder)!r}")
        if Ranks.of(config.trainer).count > 1:  # other processes may have trained copies of it
            checkpoints.restore(checkpoints.read(run.folder), model)
    return TrainedRun(run.folder, model.eval(), dataset, config.metrics if chosen is None else chosen)


def _describe(objects: Objects) -> dict[str, Any]:
    """The parts of a config that stand for the objects."""
    model, dataset = objects.model, objects.dataset
    assert model is not None and dataset is not None
    given, whole = model.to_config(defaults=False), model.to_config()
    parts = {group: _as_preset(group, given[group], whole[group]) for group in ("model", "network", "optimizer")}
    named = {type(one).__name__: to_spec(type(one), {"arguments": one}) for one in objects.callbacks or []}
    return parts | {"lr": whole["lr"], "data": _describe_data(dataset), "callbacks": named}


def _describe_data(dataset: Dataset) -> dict[str, Any]:
    if isinstance(dataset, TorchDataset):
        return to_spec(type(dataset.dataset), {"dataset": dataset})
    specs = (to_spec(type(dataset), arguments(dataset, defaults)) for defaults in (False, True))
    return _as_preset("data", *specs)


def _as_preset(group: str, given: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
    """A built-in class takes its config file's name and keys, so that `compare` pools such runs with the command's."""
    for file in sorted((CONFIGS / group).glob("*.yaml")):
        preset = yaml.safe_load(file.read_text(encoding="utf-8"))
        if preset.get("_target_") == given["_target_"] and "defaults" not in preset:
            return preset | given
    return whole


def _check_same(config: Config, model: Autoencoder, described: Mapping[str, Any]) -> None:
    """A key that only one side has counts too: a schedule in place of a number has other keys."""
    groups = ("model", "network", "optimizer", "lr", "data")
    then, now = (flatten({group: values[group] for group in groups}) for values in (config.to_dict(), described))
    now = flatten(model.to_config()) | now
    for key in flatten(model.to_config(defaults=False)) | then:
        one_sided = key not in then or key not in now
        incidental = key.endswith((".name", "path", "_dir")) or (one_sided and key.startswith("data."))
        pinned = key not in now and key.endswith(".steps")
        if then.get(key) != now.get(key) and not incidental and not pinned:
            ours, theirs = now.get(key, "not set"), then.get(key, "no such setting")
            raise DisentError(f"{key} is {ours}, but the run that is resumed has {theirs}")


def _metric_name(metric: Metric) -> str:
    module = getattr(metric.function, "__module__", "")
    return metric.name if module.startswith("disent.metrics.") else f"{module}.{metric.name}"


def _several(name: str, given: Any, base: type) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    if wrong := [item for item in items if not isinstance(item, base)]:
        raise DisentError(f"{name} takes instances of Lightning's {base.__name__}, not {wrong[0]!r}")
    return items
