"""One run: its parts built and checked, then trained to the end or to a signal."""

import logging
import math
import platform
import time
import warnings
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from disent import __version__
from disent.callbacks.board import Board
from disent.callbacks.progress import Progress
from disent.callbacks.steps import BATCHES, Steps, stream
from disent.callbacks.validation import Validation
from disent.data import Dataset
from disent.errors import DisentError
from disent.evaluation.evaluator import Evaluator, scoring_options
from disent.models import VAE
from disent.runs import checkpoints
from disent.runs.folder import Run, settings
from disent.training.launch.ranks import Ranks
from disent.utils.components import build
from disent.utils.hardware import keep_memory
from disent.utils.signals import StopSignal
from disent.utils.terminal import make_console, say

_PIXELS_AHEAD = 2**21
_LIBRARIES = ("torch", "lightning", "numpy", "scipy", "scikit-learn", "numba")


class Batches:
    """The batches from the model's step to the next validation, which is what an epoch means here."""

    def __init__(self, dataset: Dataset, model: VAE, config: Mapping[str, Any], rank: int) -> None:
        self.dataset, self.model, self.config, self.rank = dataset, model, config, rank

    def __iter__(self) -> Iterator[torch.Tensor]:
        first, every = self.model.step, self.config["val_every"]
        steps = range(first, min(first - first % every + every, self.config["steps"]))
        # A step empties the processor's caches, so a few batches in a row cost less than one between steps.
        ahead = max(1, _PIXELS_AHEAD // (self.config["batch_size"] * math.prod(self.dataset.shape)))
        for start in range(0, len(steps), ahead):
            yield from [self._batch(step) for step in steps[start : start + ahead]]

    def _batch(self, step: int) -> torch.Tensor:
        rng = np.random.default_rng(stream(BATCHES, self.config["seed"], step, self.rank))
        return self.dataset.images(self.dataset.sample(self.config["batch_size"], rng), rng, self.model.device)


class Job:
    """Building one finds every mistake in a config, and writes nothing."""

    def __init__(self, config: dict[str, Any], resumed: Run | None = None) -> None:
        self.config, self.ranks = config, Ranks.of(config["trainer"])
        config["trainer"]["threads"] = self.ranks.threads  # sums round by the thread count, so a resume must keep it
        self.saved = _saved(resumed, config) if resumed else None
        self.dataset = build("data", config["data"], Dataset)
        fingerprint = self.dataset.fingerprint()
        if fingerprint and config["data"].setdefault("fingerprint", fingerprint) != fingerprint:
            raise DisentError(
                "the data's images or factors have changed since the run began: restore them, or start anew"
            )
        self.model = (
            checkpoints.restore(self.saved) if self.saved else checkpoints.build_model(config, self.dataset.shape)
        )
        if config["batch_size"] < self.model.least_batch:
            raise DisentError(f"{config['model']['name']} needs a batch_size of at least {self.model.least_batch}")
        Evaluator(self.dataset, config["metrics"], **scoring_options(config))

    def train(self, run: Run, *callbacks: Callback) -> None:
        """Run this rank's part. Rank 0 leaves the outcome in the run's results."""
        self.run, self.validation = run, Validation(run, self.config, self.dataset)
        torch.set_num_threads(self.ranks.threads)
        keep_memory()
        board = Board(self.run.folder, self.model.step)
        try:
            with StopSignal() as stop:
                if self.ranks.rank > 0:
                    self._fit(board, stop, *callbacks)
                else:
                    self._lead(board, stop, *callbacks)
        finally:
            board.close()

    def _lead(self, board: Board, stop: StopSignal, *callbacks: Callback) -> None:
        began, before, evaluator = time.monotonic(), self.run.results().get("seconds", 0), self.validation.evaluator
        versions = {"disent": __version__, "python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
        self.run.update_results(status="running", error=None, device=self.ranks.accelerator, versions=versions)
        if evaluator.skipped:
            names = ", ".join(metric.name for metric in evaluator.skipped)
            say(f"Skipping {names}: they compare codes with factors, and this data has none.")
        outcome: dict[str, Any] = {"status": "interrupted"}
        try:
            board.declare(self.config, [key for metric in evaluator.metrics for key in metric.keys])
            self._fit(board, stop, Progress(self.config, self.validation), *callbacks)
            if self.model.step == self.config["steps"]:
                outcome = {"audit": self._audit(board), "status": "finished"}
        except Exception as error:
            message = str(error) if isinstance(error, DisentError) else f"{type(error).__name__}: {error}"
            outcome = {"status": "failed", "error": message}
            raise
        finally:
            self.run.update_results(**outcome, signal=stop.number or None, seconds=before + time.monotonic() - began)

    def _fit(self, board: Board, stop: StopSignal, *callbacks: Callback) -> None:
        ranks = self.ranks
        if self.config["trainer"]["compile"]:  # the networks alone: a scheduled weight would recompile at every step
            self.model.network.encoder.compile()
            self.model.network.decoder.compile()
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"lightning\.|torch\.(autograd|distributed)")
            trainer = Trainer(
                accelerator=ranks.accelerator,
                devices=ranks.devices,
                num_nodes=ranks.num_nodes,
                strategy=DDPStrategy() if ranks.count > 1 else "auto",
                plugins=[ranks.environment()],
                precision=ranks.precision,  # type: ignore[arg-type]
                benchmark=True,
                max_epochs=-1,  # Steps stops it
                callbacks=[Steps(self.run, self.config, stop, self.saved), self.validation, *callbacks],
                logger=board,
                default_root_dir=self.run.folder,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
            try:
                trainer.fit(self.model, Batches(self.dataset, self.model, self.config, ranks.rank))
            except SIGTERMException:  # it came before Steps took the signal over
                pass
            finally:
                if torch.distributed.is_available() and torch.distributed.is_initialized():
                    torch.distributed.destroy_process_group()

    def _audit(self, board: Board) -> dict[str, Any] | None:
        evaluator, pool, report = self.validation.evaluator, self.validation.pool, self.validation.report
        if not (self.config["scoring"]["audit"] and evaluator.metrics):
            return None
        pool = pool or evaluator.encode(self.model)  # a resumed run may have been validated already
        with make_console(stderr=True).status("Checking how far the scores can be trusted"):
            checked = evaluator.audit(pool, report or evaluator.score(pool))
        board.writer.add_text("audit", checked.to_markdown(), self.model.step)
        written = checked.to_dict()
        return {key: written[key] for key in ("chance", "intervals", "perfect", "findings")}


def _saved(run: Run, config: Mapping[str, Any]) -> dict[str, Any] | None:
    if not run.checkpoint.exists() and not run.history() and not run.progress_file.exists():
        return None  # it never took a step
    saved = checkpoints.read(run.checkpoint)
    if saved["global_step"] > config["steps"]:
        raise DisentError(f"steps={config['steps']} is less than the {saved['global_step']} that the run has taken")
    then, now = settings(saved["config"]), settings(config)
    for key in then | now:
        if key.startswith(("model.", "network.", "seed", "lr", "batch_size")) and then.get(key) != now.get(key):
            raise DisentError(f"{key} is {now.get(key)} in {run.config_file}, but {then.get(key)} in the checkpoint")
    return saved
