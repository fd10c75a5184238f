"""A run trained in this process, to its end or to a signal. Rank 0 leaves the outcome in the run's results."""

import contextlib
import platform
import time
from importlib.metadata import version
from typing import Any

import torch
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException
from threadpoolctl import threadpool_limits

from disent import __version__
from disent.callbacks import SeedEachStep
from disent.errors import DisentError
from disent.replay.safety import notice
from disent.replay.steps import WrongReplay
from disent.runs.folder import Run
from disent.runs.logger import RunLogger
from disent.runs.settings import without_paths
from disent.training.build_trainer import has_progress_bar, make_trainer, quiet_lightning
from disent.training.launch.ranks import rank
from disent.training.plugins.checkpoint import LastCheckpoint
from disent.training.plugins.progress import Progress
from disent.training.plugins.stepping import Interrupted, RunData, StepPlan
from disent.training.plugins.validation import Validate
from disent.training.run_parts import RunParts
from disent.training.side_by_side import Follower
from disent.utils.files import plain
from disent.utils.hardware import keep_memory, torch_threads
from disent.utils.signals import StopSignal
from disent.utils.terminal import say

_LIBRARIES = ("torch", "lightning", "numpy", "scipy", "scikit-learn", "numba")


def fit(parts: RunParts, run: Run) -> None:
    keep_memory()
    run = Run(run.folder.absolute()) if parts.config.chdir else run
    if not parts.resuming:  # a model that was trained before begins a new run at 0
        parts.model.step = 0
    logger = RunLogger(run.folder, parts.model.step)
    with (
        contextlib.closing(logger),
        contextlib.chdir(run.folder) if parts.config.chdir else contextlib.nullcontext(),
        torch_threads(parts.ranks.threads),
        threadpool_limits(parts.ranks.threads, "blas"),  # aligning's solves round by NumPy's threads too
        torch.random.fork_rng(devices=[]),
        StopSignal() as stop,
    ):
        (_run_trainer if rank() else _run_and_record)(parts, run, logger, stop)


def versions() -> dict[str, str]:
    return {"disent": __version__, "python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def _run_and_record(parts: RunParts, run: Run, logger: RunLogger, stop: StopSignal) -> None:
    began, before, evaluator = time.monotonic(), run.read_results().seconds, parts.evaluator
    run.update_results(status="running", error=None, device=parts.ranks.accelerator, versions=versions())
    if evaluator.skipped:
        say(" ".join(evaluator.notes) or "These images have no known factors, so there are no disentanglement scores.")
    outcome: dict[str, Any] = {"status": "interrupted"}
    try:
        if caveat := parts.model.network.caveat(next(evaluator.images.batches(parts.model, 128))):
            say(caveat)
        logger.declare(parts.config, [key for metric in evaluator.metrics for key in metric.keys])
        if _run_trainer(parts, run, logger, stop):
            outcome = {"status": "finished", "stopped_early": parts.model.step < parts.config.steps}
    except Exception as error:
        message = str(error) if isinstance(error, DisentError) else f"{type(error).__name__}: {error}"
        outcome = {"status": "failed", "error": message}
        if isinstance(error, WrongReplay):  # so that no resume builds on those steps
            run.checkpoint.replace(run.checkpoint.with_suffix(".wrong"))
        raise
    finally:
        run.update_results(
            **outcome, signal=stop.number or None, seconds=(plain(before) or 0) + time.monotonic() - began
        )


def _run_trainer(parts: RunParts, run: Run, logger: RunLogger, stop: StopSignal) -> bool:
    """Whether training ended by itself, with its last step validated and audited."""
    config, model, options = parts.config, parts.model, parts.trainer_options(run.folder)
    if config.trainer.compile:  # the networks alone: a scheduled weight would recompile at every step
        model.network.encoder.compile()
        model.network.decoder.compile()
    if parts.ranks.count > 1 and parts.ranks.accelerator == "cuda" and config.trainer.replay and rank() == 0:
        say(notice("the run has several devices"))
    follower = Follower(parts.objects.card, config, stop) if parts.objects.card else None
    plan = StepPlan(config, stop, follower.has_state) if follower else StepPlan(config, stop)
    theirs = parts.callbacks(run.folder)
    validate = Validate(run, config, parts.evaluator, watched=bool(theirs))
    callbacks = [plan, SeedEachStep(config.seed), validate]
    if rank() == 0:
        callbacks += [
            Progress(plan, validate, options.get("enable_progress_bar", True) and not has_progress_bar(theirs))
        ]
    data = RunData(parts.dataset, model, config, validate.is_quick, elsewhere=follower is not None)
    with quiet_lightning():
        callbacks += [*theirs, LastCheckpoint(run, plan)]
        loggers = [logger, *parts.loggers(run.folder)]
        own = {"logger": loggers, "max_steps": config.steps, "default_root_dir": run.folder}
        trainer = make_trainer(parts.ranks, options, callbacks, config.trainer.replay, follower, **own)
        if isinstance(options.get("profiler"), str):  # its report would go to the logging that is switched off
            trainer.profiler.filename = "profile"  # type: ignore[attr-defined]
        for each in loggers if rank() == 0 else []:
            each.log_hyperparams(without_paths(config.to_dict()))
        try:
            due = model.step == config.steps or (model.step and model.step % config.val_every == 0)
            if due and not validate.has_done(model.step):  # it stopped between its checkpoint and its validation
                trainer.validate(model, datamodule=data, verbose=False)
            if model.step < config.steps:
                if not model.training:  # otherwise a part that its owner froze stays frozen
                    model.train()
                trainer.fit(model, datamodule=data, ckpt_path=run.checkpoint if parts.resuming else None)
        except (Interrupted, SIGTERMException):  # Lightning's own comes only before training has begun
            for each in loggers:
                each.finalize("KILLED")  # MLflow's word for a stop; Lightning has just said "failed"
            return False
        except (MisconfigurationException, RuntimeError) as error:  # a callback cannot find what it monitors
            if isinstance(error, RuntimeError) and "conditioned on metric" not in str(error):
                raise
            raise DisentError(" ".join(str(error).split())) from error
        finally:
            if follower:
                follower.close()
            if parts.ranks.count > 1 and torch.distributed.is_initialized():
                torch.distributed.destroy_process_group()
    if finished := rank() == 0 and validate.has_done(model.step):
        validate.audit(model, logger)
    return finished
