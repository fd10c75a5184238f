"""`disent.evaluate` and `disent.traverse`."""

from collections.abc import Sequence
from typing import Any

from disent.auditing import Audit
from disent.errors import DisentError
from disent.evaluation.pictures import Pictures, check_example, draw_pictures
from disent.evaluation.subject import prepare
from disent.models import Autoencoder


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


def traverse(model: Any, data: Any = None, image: int = 0, **scoring: Any) -> Pictures:
    """The pictures of a run, or of any model with `encode` and `decode`, starting from the data's example `image`."""
    check_example(image)
    model, evaluator = prepare(model, data, ["mig"], **scoring)
    if not callable(getattr(model, "decode", None)):
        raise DisentError(f"traversals need a model with encode and decode, and a {type(model).__name__} has no decode")
    step = model.step if isinstance(model, Autoencoder) else None
    return draw_pictures(model, evaluator, evaluator.encode(model), step, image)
