"""What `evaluate` and `traverse` are given, a run or a model, as a model and the evaluator that suits it."""

import copy
import os
from collections.abc import Sequence
from typing import Any

from disent.data.torch_dataset import build_dataset
from disent.errors import DisentError, unknown
from disent.evaluation.evaluator import Evaluator
from disent.metrics import METRICS
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.config import Config
from disent.runs.folder import Run
from disent.runs.settings import same_data
from disent.runs.trained import TrainedRun
from disent.utils.components import arguments, keywords, to_spec
from disent.utils.terminal import say


def prepare(subject: Any, data: Any, metrics: Sequence[Any] | None, **scoring: Any) -> tuple[Any, Evaluator]:
    """A run brings its own data, metrics and scoring settings, and what is given replaces them."""
    valid = [name for name in keywords(Evaluator)[0] if name not in ("dataset", "metrics")]
    if wrong := [key for key in scoring if key not in valid]:
        raise unknown("scoring option", wrong[0], valid)
    if isinstance(subject, TrainedRun):
        config, dataset = Config.parse(subject.config()), subject.dataset if data is None else data
        # Its model may have been trained further since, in another run.
        model = checkpoints.restore(checkpoints.read(subject.folder), copy.deepcopy(subject.model))
        return model, _of_a_run(config, dataset, metrics or subject.metrics, scoring)
    if isinstance(subject, Run | str | os.PathLike):
        checkpoint = checkpoints.read(subject.folder if isinstance(subject, Run) else subject)
        return from_checkpoint(checkpoint, data, metrics, **scoring)
    return subject, _without_a_run(data, metrics, scoring)


def from_checkpoint(
    checkpoint: dict[str, Any], data: Any, metrics: Sequence[Any] | None, **scoring: Any
) -> tuple[Autoencoder, Evaluator]:
    model = checkpoints.restore(checkpoint).eval()
    if "data" not in checkpoint["config"]:  # from a plain Trainer
        return model, _without_a_run(data, metrics, scoring)
    config = Config.parse(checkpoint["config"])
    if data is None:
        data = build_dataset(config.data)
        if not same_data(config.data.get("fingerprint"), data.fingerprint()):
            say("warning: the data's images or factors have changed since the run, so its scores will not repeat")
    return model, _of_a_run(config, data, metrics or config.metrics, scoring)


def _of_a_run(config: Config, data: Any, metrics: Sequence[Any], scoring: dict[str, Any]) -> Evaluator:
    evaluator = Evaluator(data, metrics, **(config.scoring.options() | scoring))
    if evaluator.held_out:
        given = to_spec(dict, arguments(evaluator.dataset))
        for key in ("hold_out", "test_share"):
            if given.get(key) and given[key] != config.data.get(key):
                evaluator.notes.append(f"The run had another data.{key}, so it may have seen the held-out rows.")
        fingerprint = config.data.get("fingerprint")
        if given.get("test_share") and fingerprint and not same_data(fingerprint, evaluator.dataset.fingerprint()):
            evaluator.notes.append(
                "The images or groups differ from the run's, so the test share was drawn anew: the run may have "
                "seen any of its own among them."
            )
    return evaluator


def _without_a_run(data: Any, metrics: Sequence[Any] | None, scoring: dict[str, Any]) -> Evaluator:
    if data is None:
        raise DisentError(
            "only a run knows its data: give some, as in disent.evaluate(model, disent.data.DSprites()) "
            "or disent evaluate CHECKPOINT data=dsprites"
        )
    return Evaluator(data, metrics or list(METRICS), **scoring)
