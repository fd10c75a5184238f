"""A new, finished run made from another's model, with no training."""

import contextlib
import time
from pathlib import Path
from typing import Any

from disent.errors import DisentError
from disent.evaluation import Evaluator
from disent.evaluation.opening import OpenRun
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.claiming import whole_run
from disent.runs.config import Config, origin_of
from disent.runs.folder import Run
from disent.runs.logger import RunLogger
from disent.training.fit_loop import versions
from disent.training.plugins.validation import Validate


def derive_run(
    parent: OpenRun, model: Autoencoder, evaluator: Evaluator, folder: Path, how: str, changes: dict[str, Any]
) -> Run:
    """`model` replaces the parent's. `how` says what was done to it, and `changes` replace sections of the config."""
    if parent.run is None:
        raise DisentError("a new run can be made from a run's folder, but not from a checkpoint alone")
    began, before = time.monotonic(), parent.run.read_results()
    origin = origin_of(parent.config, model.step, how) | {"run": str(parent.run.folder)}
    own = {"data": parent.data_config(), "origin": origin, "run_dir": str(folder), "sweep_dir": None}
    config = Config.parse(parent.config | changes | own)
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
    return Run(folder)
