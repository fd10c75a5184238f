"""`score`, and its second step: running metrics on a validated sample."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.base import Metric, Progress, Result, Undefined
from disent.metrics.held_out import combine, held_out_part, protocol_notes
from disent.metrics.inputs.encoder import Encode
from disent.metrics.inputs.factors import Kinds
from disent.metrics.inputs.limits import MIN_ROWS
from disent.metrics.inputs.validation import make_sample
from disent.metrics.registry import Choices, resolve_metrics
from disent.metrics.report import Report
from disent.metrics.sample import Sample


def score(
    *,
    codes: Any,
    factors: Any,
    metrics: Choices = None,
    kinds: Kinds = None,
    seed: int = 0,
    train_rows: int | None = None,
    groups: Any = None,
    factor_names: Sequence[str] | None = None,
    code_names: Sequence[str] | None = None,
    exclude: Iterable[str | int] = (),
    kl: Any = None,
    encode: Encode | None = None,
    held_out: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Score (rows, codes) against (rows, factors), given as arrays, tensors, frames or lists.

    `metrics` holds names, dotted paths or functions; the default is all of `METRICS`. `kinds` declares factors
    as categorical, ordered, continuous or periodic, and `exclude` leaves some out, by name or column. Held-out rows
    are a seeded third, or those after the first `train_rows`. `groups` labels each row's subject, scene or the like,
    and no group is on both sides of the split. `kl` is each code's posterior KL, if it has one. `held_out` says
    that the model never saw the like of the rows after `train_rows`, and scores how it generalises to them.
    A factor that is NaN, None or blank in some rows is scored on the others.
    `encode` maps rows of factors to their codes, for the interventions that `unfairness` needs.

    >>> grid = [[x, y] for x in range(5) for y in range(5)]
    >>> report = score(codes=[[-y, 2 * x] for x, y in grid], factors=grid, metrics=["mig", "r2"])
    >>> {key: round(value, 6) for key, value in report.scores.items()}
    {'mig': 1.0, 'r2': 1.0}
    """
    chosen = resolve_metrics(metrics)
    sample = make_sample(
        codes=codes,
        factors=factors,
        kinds=kinds,
        seed=seed,
        train_rows=train_rows,
        groups=groups,
        factor_names=factor_names,
        code_names=code_names,
        exclude=exclude,
        kl=kl,
        encode=encode,
        held_out=held_out,
    )
    return run_metrics(sample, chosen, progress=progress, strict=metrics is not None)


def run_metrics(
    sample: Sample, metrics: Choices = None, *, progress: Progress | None = None, strict: bool = False
) -> Report:
    """A metric that cannot apply gives NaN and a reason. So does one with too few rows, unless `strict` raises."""
    chosen = resolve_metrics(metrics)
    for metric in chosen:
        if strict and (reason := _too_few_rows(metric, sample)):
            raise DisentError(reason)
    settings = {
        "seed": sample.seed,
        "rows": len(sample),
        "train_rows": len(sample.train),
        "test_rows": len(sample.test),
        "split": "first rows" if sample.train.max() < sample.test.min() else "shuffled",
        "kinds": dict(zip(sample.factor_names, sample.kinds, strict=True)),
    }
    if sample.has_gaps or sample.unlabelled:
        settings["labelled_rows"] = dict(zip(sample.factor_names, sample.labelled.tolist(), strict=True))
    if sample.groups is not None:
        settings["groups"] = len(np.unique(sample.groups))
    report = Report(list(sample.code_names), list(sample.factor_names), notes=list(sample.notes), settings=settings)
    if sample.held_out:
        report.settings["split"] = "held out"
        report.notes[:0] = protocol_notes(sample, chosen)
    warnings = list(sample.warnings)
    if len(sample.code_names) >= len(sample.train):
        warnings.append(
            f"There are {len(sample.code_names)} codes and only {len(sample.train)} training rows: fits are not "
            "determined, and scores that pick the best code are high by chance."
        )
    if not sample.spread.any():
        warnings.append("Every code is constant.")
    report.notes += [warning for warning in warnings if warning not in report.notes]
    for done, metric in enumerate(chosen):
        if progress:
            progress(metric.name, done / len(chosen))
        report._add(metric, (_run_held_out if sample.held_out else _run)(metric, sample), warnings)
    if progress:
        progress(chosen[-1].name, 1.0)
    return report


def _run(metric: Metric, sample: Sample) -> Result:
    try:
        if reason := _too_few_rows(metric, sample):
            raise Undefined(reason)
        if metric.gaps or not sample.has_gaps:
            return metric(sample)
        result = metric(whole := sample.cached(Sample.without_gaps))
        result.notes.append(f"{metric.name} uses only the {len(whole):,} rows that have every label.")
        return result
    except Undefined as reason:
        return Result({}, reasons=dict.fromkeys(metric.keys, str(reason)))


def _run_held_out(metric: Metric, sample: Sample) -> Result:
    predicted = _run(metric, sample) if metric.predictive else Result({})
    if metric.predictive == metric.keys:
        return predicted
    try:
        described = _run(metric, sample.cached(held_out_part))
    except Undefined as reason:
        described = Result({}, reasons=dict.fromkeys(metric.keys, str(reason)))
    return combine(metric, predicted, described, sample)


def _too_few_rows(metric: Metric, sample: Sample) -> str | None:
    rows, least, which = len(sample), metric.min_rows, ""
    if sample.has_gaps and metric.gaps:
        name = sample.factor_names[sample.labelled.argmin()]
        rows, least, which = sample.labelled.min(), max(least, 2), f" with a label for {name}, which can be excluded"
    elif sample.has_gaps:
        rows, least, which = sample.known.all(axis=1).sum(), max(least, MIN_ROWS), " with every label"
    return f"too few rows: {metric.name} needs at least {least}, and there are {rows}{which}" if rows < least else None
