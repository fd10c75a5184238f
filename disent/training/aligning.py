"""`disent.align`. The command of that name only passes its flags on."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from disent.data import Dataset
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError
from disent.evaluation import Evaluator
from disent.evaluation.aligning import align_model
from disent.evaluation.opening import OpenRun, open_run
from disent.models import VAE
from disent.models.aligning import Aligned
from disent.runs import checkpoints
from disent.runs.claiming import whole_run
from disent.runs.config import Config, origin_of
from disent.runs.folder import Run
from disent.runs.logger import RunLogger
from disent.training.describing import describe
from disent.training.fit_loop import versions
from disent.training.plugins.validation import Validate
from disent.utils.hardware import torch_threads


def align(
    model: Any,
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    independence: bool = True,
    kinds: bool = False,
    likelihood: str | None = None,
    data_path: str | os.PathLike[str] | None = None,
    device: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
) -> VAE | Aligned:
    """Solve for the latent axes of a run, its folder or checkpoint, or any model with `encode` and `decode`.

    It returns a model on the new axes, which decodes the same images, and leaves the original as it was. Print its
    `alignment` to see how much the criterion fell, and which pairs of latents were merged. No labels are used.

    A run brings its own `data`, and with `out` is also written there as a new run. `independence=False` leaves out the
    term that assumes independent factors. `kinds=True` also turns latents that lie on several rings into a kind and an
    angle, which changes the images a little. `likelihood` is that of your own model's loss: gaussian (the default), or
    bernoulli if `decode` returns probabilities. `data_path` is where a run's images are now, if they have moved.
    """
    opened = open_run(model, config_dir, device, data_path=data_path)
    dataset = opened.dataset() if data is None else as_dataset(data)
    if out is not None:
        _check_derivable(opened, None if data is None else dataset, Path(out))
    with torch_threads(opened.threads):
        aligned = align_model(opened.model, dataset, independence, kinds, likelihood)
        if out is not None:
            assert isinstance(aligned, VAE)
            how = "aligned" + " with kinds" * kinds + " without independence" * (not independence)
            _derive_run(opened, aligned, opened.evaluator(dataset), Path(out), how)
    return aligned


def _check_derivable(opened: OpenRun, given: Dataset | None, out: Path) -> None:
    if opened.run is None:
        raise DisentError("a new run can be made from a run's folder, but not from a model or a checkpoint alone")
    if not isinstance(opened.model, VAE):
        opened.model.make_alignable()  # says why it cannot be
    if out.resolve().is_relative_to(opened.run.folder.resolve()):
        raise DisentError(f"{out} is in the run's own folder, which aligning leaves untouched: choose one beside it")
    if Run(out).exists():
        raise DisentError(f"{out} already holds a run: choose a new folder")
    if given is not None:
        own, other = ((describe(opened.model, one), one.fingerprint()) for one in (opened.dataset(), given))
        if own != other:
            raise DisentError("a new run keeps its parent's data, and the data given is not that: leave out data=")


def _derive_run(parent: OpenRun, model: VAE, evaluator: Evaluator, folder: Path, how: str) -> None:
    """A new, finished run with `model` in place of the parent's. `how` says what was done to it."""
    assert parent.run is not None
    began, before = time.monotonic(), parent.run.read_results()
    origin = origin_of(parent.config, model.step, how) | {"run": str(parent.run.folder)}
    own = {"data": parent.data_config(), "origin": origin, "run_dir": str(folder), "sweep_dir": None}
    config = Config.parse(parent.config | own)
    checkpoint = checkpoints.read(parent.run.folder) | {"config": config.to_dict(), "state_dict": model.state_dict()}
    model.on_save_checkpoint(checkpoint)
    with whole_run(folder) as run, contextlib.closing(RunLogger(run.folder, model.step)) as logger:
        run.write_config(config.to_dict())
        evaluator.dataset.save_split(run.folder)
        checkpoints.AtomicCheckpointIO().save_checkpoint(checkpoint, run.checkpoint)
        logger.declare(config, [key for metric in evaluator.metrics for key in metric.keys])
        validate = Validate(run, config, evaluator)
        logger.log_metrics(validate.record(model, [logger]).diagnostics(), model.step)
        validate.audit(model, logger)
        ending = {"stopped_early": model.step < config.steps, "seconds": before.seconds + time.monotonic() - began}
        run.update_results(status="finished", error=None, device=model.device.type, versions=versions(), **ending)
