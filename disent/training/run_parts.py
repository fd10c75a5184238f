"""One run's parts, built and checked before anything is written."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger

from disent.data import DataModule, Dataset, TorchDataset
from disent.data.conditions import give_conditions
from disent.data.pins import give_pins
from disent.data.torch_dataset import build_dataset, require_unit_range
from disent.errors import DisentError
from disent.evaluation import Evaluator
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.config import Config, in_folder
from disent.runs.folder import Run
from disent.runs.migrations import same_data
from disent.runs.settings import differences
from disent.training.build_trainer import build_each, make_trainer, quiet_lightning
from disent.training.describing import class_defaults, require_rebuildable
from disent.training.launch.ranks import Ranks
from disent.utils.components import UNSAVED

_FIXED = ("model.", "network.", "optimizer.", "seed", "lr", "batch_size")


@dataclass
class Objects:
    """What `disent.train` was handed ready-made. Anything else is built from the config."""

    model: Autoencoder | None = None
    dataset: Dataset | None = None
    metrics: Sequence[Any] | None = None
    callbacks: Sequence[Callback] | None = None
    loggers: Sequence[Logger] = ()
    trainer_options: dict[str, Any] = field(default_factory=dict)
    card: Any = None  # where a sweep takes the steps: see training/side_by_side.py


class RunParts:
    """Building one finds every mistake in a config. It adds what it learns there: threads, defaults and fingerprint."""

    def __init__(self, config: Config, resumed: Run | None = None, objects: Objects | None = None) -> None:
        self.config, self.objects = config, objects or Objects()
        self.ranks = Ranks.of(config.trainer)
        config.trainer.threads = self.ranks.threads
        saved = _last_checkpoint(resumed, config) if resumed else None
        self.resuming = saved is not None

        self.dataset = build_dataset(config.data) if self.objects.dataset is None else self.objects.dataset
        fingerprint = self.dataset.fingerprint()
        if fingerprint and not same_data(config.data.setdefault("fingerprint", fingerprint), fingerprint):
            raise DisentError(
                "the data's images or factors have changed since the run began: restore them, or start anew"
            )
        config.data |= self.dataset.findings()
        if resumed:
            self.dataset.keep_split(resumed.folder)
        if saved:
            self.model = checkpoints.restore(saved, self.objects.model)
            self.model.stretch_schedules(saved["config"]["steps"], config.steps)
            for name in config.schedules().keys() & self.model.schedules.keys():
                self.model.schedules[name].steps = config.schedules()[name]["steps"]
        else:
            self.model = self.objects.model or checkpoints.build_model(config.to_dict(), self.dataset.shape)
        self.model.pin_schedules(config.steps)
        give_conditions(self.model, self.dataset)
        self._check_model()
        give_pins(self.model, self.dataset)
        config.class_defaults = config.class_defaults or class_defaults(config.to_dict(), self.model)
        metrics = config.metrics if self.objects.metrics is None else self.objects.metrics
        self.evaluator = Evaluator(self.dataset, metrics, **config.scoring.options())
        self.evaluator.images.keep = True
        with tempfile.TemporaryDirectory() as scratch, quiet_lightning():
            folder, alone = Path(scratch), replace(self.ranks, devices=1, num_nodes=1, indexes=None)
            make_trainer(alone, self.trainer_options(folder), self.callbacks(folder), logger=False)
            self.loggers(folder)

    def callbacks(self, folder: Path) -> list[Callback]:
        if self.objects.callbacks is not None:
            return list(self.objects.callbacks)
        return build_each("callback", in_folder(self.config.callbacks, folder), Callback)

    def loggers(self, folder: Path) -> list[Logger]:
        return [*build_each("logger", in_folder(self.config.logger, folder), Logger), *self.objects.loggers]

    def trainer_options(self, folder: Path) -> dict[str, Any]:
        options = in_folder(self.config.trainer.others, folder) | self.objects.trainer_options
        if missing := [name for name in options.pop(UNSAVED, []) if name not in options]:
            raise DisentError(f"trainer.{missing[0]} was a Python object: pass it to disent.train again")
        return options

    def _check_model(self) -> None:
        model, dataset, name = self.model, self.dataset, self.config.model["name"]
        if self.config.batch_size < model.least_batch:
            raise DisentError(f"{name} needs a batch_size of at least {model.least_batch}")
        if model.network.shape != tuple(dataset.shape):
            raise DisentError(
                f"the model takes images of shape {model.network.shape}, but the data has {dataset.shape}"
            )
        if model.uses_labels and not dataset.factor_names:
            raise DisentError(f"{name} trains with labels, and this data has no factors")
        if model.uses_pairs:
            DataModule(dataset, self.config.batch_size, pairs=True, changed=model.changed)
        if not model.automatic_optimization:
            raise DisentError(f"a run needs one optimiser that Lightning steps: give {name} a side_loss instead")
        if type(model).configure_optimizers is Autoencoder.configure_optimizers:
            model.configure_optimizers()
        if isinstance(dataset, TorchDataset):
            rng = np.random.default_rng(0)
            require_unit_range(dataset.images(dataset.sample(32, rng), rng, torch.device("cpu")))
        if self.objects.model is not None:
            require_rebuildable(model, dataset)


def _last_checkpoint(run: Run, config: Config) -> dict[str, Any] | None:
    if not any(file.exists() for file in (run.checkpoint, run.history_file, run.progress_file)):
        return None  # it never took a step
    saved = checkpoints.read(run.checkpoint)
    if saved["global_step"] > config.steps:
        raise DisentError(f"steps={config.steps} is less than the {saved['global_step']} that the run has taken")
    if saved["global_step"] < config.steps and "optimizer_states" not in saved:
        raise DisentError(f"{run.folder} has kept only its model (keep=model), so it cannot be extended: start anew")
    for key, (then, now) in differences(saved["config"], config.to_dict()).items():
        if key.startswith(_FIXED) and not key.endswith(".steps"):  # a schedule may be stretched
            raise DisentError(f"{key} is {now} in {run.config_file}, but {then} in the checkpoint")
    return saved
