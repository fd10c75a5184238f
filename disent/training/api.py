"""`disent.train`: objects in place of a config, and then the same run as the command's."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from omegaconf import OmegaConf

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
from disent.training.composing import CONFIGS
from disent.training.describing import describe, require_same
from disent.training.launch.ranks import Ranks, rank
from disent.training.resuming import resumed_config, run_to_resume
from disent.training.run_parts import Objects
from disent.training.start_run import start_run
from disent.utils.components import UNSAVED, to_spec
from disent.utils.files import plain
from disent.utils.terminal import say

_SETTINGS = ("batch_size", "seed", "val_every", "slow_every", "checkpoint_every", "log_every", "scoring")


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

    `options` are batch_size, seed, val_every, slow_every, checkpoint_every, log_every, a dict `scoring`, and the
    Trainer's arguments with `threads` and `compile`. What is left out is as in the command's config, or with
    `resume=FOLDER` as in that run's. Ctrl-C saves a checkpoint and then raises KeyboardInterrupt.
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
        if run_dir is not None and Path(run_dir).resolve() != resumed.folder.resolve():
            raise DisentError("a resumed run stays in its folder: leave run_dir out")
        config = resumed_config(resumed, flatten(given))
        require_same(config, model, dataset)
        objects.callbacks = None if callbacks is None else objects.callbacks  # None: those that its config names
    else:
        values = OmegaConf.to_container(OmegaConf.load(CONFIGS / "config.yaml"))
        assert isinstance(values, dict)
        defaults = {str(key): value for key, value in values.items() if key not in ("defaults", "hydra")}
        for section in ("scoring", "trainer"):
            given[section] = defaults[section] | given.get(section, {})
        given["callbacks"] = {
            type(one).__name__: to_spec(type(one), {"arguments": one}) for one in objects.callbacks or []
        }
        if model.trained_with is not None or model.step:
            given["origin"] = origin_of(model.trained_with or {}, model.step, "trained further")
        config = Config.parse(defaults | given | describe(model, dataset) | {"run_dir": run_dir and os.fspath(run_dir)})

    started: list[Run] = []
    run = start_run(config, resumed, objects, on_start=started.append)
    if rank() == 0:
        # A signal in the last validation lets the run finish, but must still end the caller's loop.
        if (results := run.read_results()).status == "interrupted" or (started and results.signal):
            raise KeyboardInterrupt(f"stopped and saved; go on with resume={str(run.folder)!r}")
        if warning := reconstruction_warning(results.diagnostics, config.to_dict()):
            say(f"warning: {warning}")
        if Ranks.of(config.trainer).count > 1:  # other processes may have trained copies of it
            checkpoints.restore(checkpoints.read(run.folder), model)
    return TrainedRun(run.folder, model.eval(), dataset, config.metrics if chosen is None else chosen)


def _metric_name(metric: Metric) -> str:
    module = getattr(metric.function, "__module__", "")
    return metric.name if module.startswith("disent.metrics.") else f"{module}.{metric.name}"


def _several(name: str, given: Any, base: type) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    if wrong := [item for item in items if not isinstance(item, base)]:
        raise DisentError(f"{name} takes instances of Lightning's {base.__name__}, not {wrong[0]!r}")
    return items
