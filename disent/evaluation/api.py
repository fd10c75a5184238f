"""`disent.evaluate` and `disent.traverse`."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disent.auditing import Audit
from disent.errors import DisentError
from disent.evaluation.pictures import Pictures, draw_pictures
from disent.evaluation.subject import prepare
from disent.evaluation.view import View
from disent.models import Autoencoder
from disent.runs import checkpoints
from disent.runs.folder import Run
from disent.runs.title import run_title


def evaluate(encoder: Any, data: Any = None, metrics: Sequence[Any] | None = None, **scoring: Any) -> Audit:
    """Score and audit a run, its folder or checkpoint, a model with `encode`, or any function of a batch of images.

    By default a run gets its own data and metrics, and anything else every metric. `scoring` takes train_rows,
    test_rows, seed, distribution, exclude and batch_size.
    """
    if metrics is not None and not metrics:
        raise DisentError("no metric was chosen: leave metrics out to get them all")
    model, evaluator = prepare(encoder, data, metrics, **scoring)
    if not evaluator.metrics:
        raise DisentError("this data has no factors to score against" if evaluator.skipped else "choose some metrics")
    pool = evaluator.encode(model)
    return evaluator.audit(pool, evaluator.score(pool))


def traverse(
    model: Any, data: Any = None, image: Any = 0, to: Any = None, latents: Any = None, **scoring: Any
) -> Pictures:
    """The pictures of a run, or of any model with `encode` and `decode`.

    They start from `image`: the number of one of the data's examples, a file, a Pillow image or an array. With a
    second, `to`, there are also an interpolation and swaps. `latents` is "active", "all", or their numbers or names.
    """
    view, subject = View(image, to, latents), model
    model, evaluator = prepare(subject, data, ["mig"], **scoring)
    if not callable(getattr(model, "decode", None)):
        raise DisentError(f"traversals need a model with encode and decode, and a {type(model).__name__} has no decode")
    step = model.step if isinstance(model, Autoencoder) else None
    title, scores = title_and_scores(subject, step)
    as_recorded = data is None and not scoring
    return draw_pictures(model, evaluator, evaluator.encode(model), step, view, title, scores if as_recorded else None)


def title_and_scores(subject: Any, step: int | None) -> tuple[str, dict[str, float] | None]:
    """For the caption of a run or a checkpoint. The scores are the run's own, if it recorded any at this step."""
    if not isinstance(subject, Run | str | os.PathLike):
        return "", None
    path = subject.folder if isinstance(subject, Run) else Path(subject)
    config, owner = checkpoints.read(path)["config"], Run.holding(path)
    title = run_title(config) if "data" in config else ""  # a plain Trainer's checkpoint has none
    with contextlib.suppress(DisentError):  # damaged results need not stop the pictures
        if owner and (results := owner.results()).get("step") == step:
            return title, results.get("scores") or None
    return title, None
