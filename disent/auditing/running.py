"""`audit`: score, resample, and check the metrics' assumptions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from disent.auditing.checks import diagnose
from disent.auditing.resampling import Estimate, estimate, glance, rough, rough_estimate
from disent.auditing.result import Audit
from disent.errors import DisentError
from disent.metrics import Metric, Report, Sample, make_sample, resolve_metrics, run_metrics
from disent.metrics.base import Progress
from disent.metrics.inputs.encoder import Encode
from disent.metrics.inputs.factors import Kinds
from disent.metrics.registry import Choices
from disent.metrics.solvers.columns import standardize


def audit(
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
    report: Report | None = None,
    perfect: bool = False,
) -> Audit:
    """Score as `disent.score` does, and give each score a chance level, a 95% interval and any reason to doubt it.

    `report` is the result of `score` for the same arguments, if that is at hand. With `perfect`, the standardised
    factors are scored too, as the best that any code could be.

    >>> import numpy as np
    >>> factors = np.random.default_rng(0).normal(size=(1000, 4))
    >>> checked = audit(codes=factors[:, :2], factors=factors, metrics=["mcc"])
    >>> round(checked.scores["mcc_pearson"], 3), [finding.kind for finding in checked.findings]
    (1.0, ['missing_factors'])
    """
    if report is not None and not isinstance(report, Report):
        raise DisentError(f"report must be what disent.score returned, not a {type(report).__name__}")
    if report is not None and metrics is None:
        metrics = _metrics_of(report)
    chosen = resolve_metrics(metrics)
    columns: dict[str, Any] = {"factor_names": factor_names, "code_names": code_names, "exclude": exclude, "kl": kl}
    rows: dict[str, Any] = {"seed": seed, "train_rows": train_rows, "groups": groups, "held_out": held_out}
    sample = make_sample(codes=codes, factors=factors, kinds=kinds, encode=encode, **rows, **columns)
    return audit_sample(sample, chosen, report=report, perfect=perfect, progress=progress, strict=metrics is not None)


def audit_sample(
    sample: Sample,
    metrics: Choices = None,
    *,
    report: Report | None = None,
    perfect: bool = False,
    progress: Progress | None = None,
    strict: bool = False,
    quick: bool = False,
) -> Audit:
    """The second step of `audit`, for a caller that has a sample from `make_sample`, and perhaps its `report`.

    With `quick`, a slow metric gets no interval, and its chance and perfect levels come from 1,500 of the rows.
    """
    chosen = resolve_metrics(metrics)
    few = glance(sample) if quick else sample

    def stage(label: str, start: float, end: float) -> Progress:
        return lambda name, done: progress(f"{label}{name}", start + done * (end - start)) if progress else None

    if report is None:
        report = run_metrics(sample, chosen, progress=stage("", 0, 0.3), strict=strict)
    _check_report(report, sample, chosen)
    estimates: dict[str, Estimate] = {}
    best: dict[str, float] = {}
    for done, metric in enumerate(chosen):
        stage("resampling ", 0.3, 0.95)(metric.name, done / len(chosen))
        if metric.quick or few is sample:
            rows, estimates = sample, estimates | estimate(sample, metric, report.scores)
        else:
            rows, metric = few, rough(metric)
            estimates |= rough_estimate(rows, metric)
        if perfect:
            best |= run_metrics(rows.cached(_ideal), [metric]).scores

    stage("", 0.95, 1)("assumptions", 0)
    findings, notes = diagnose(sample, report, estimates)
    stage("", 0.95, 1)("assumptions", 1)
    said = tuple(finding.message.partition(". ")[0] for finding in findings)  # a note need not say it again
    notes = [note for note in report.notes + notes if not note.startswith(said)]
    return Audit(
        report=report if notes == report.notes else replace(report, notes=notes),
        scores=report.scores,
        chance={key: each.chance for key, each in estimates.items()},
        intervals={key: each.interval for key, each in estimates.items()},
        perfect=best,
        findings=findings,
    )


def _ideal(sample: Sample) -> Sample:
    """The factors as their own codes. A gap takes the value of a random row that has one."""
    values, rng = sample.values.copy(), np.random.default_rng(sample.seed)
    for column, known in zip(values.T, sample.known.T, strict=True):
        column[~known] = rng.choice(column[known], np.count_nonzero(~known)) if known.any() else 0
    ideal = replace(sample.with_codes(standardize(values)), kl=None)
    ideal.share_factor_work(sample)
    return ideal


def _metrics_of(report: Report) -> list[str]:
    return list(dict.fromkeys(about["metric"] for about in report.about.values()))


def _check_report(report: Report, sample: Sample, chosen: list[Metric]) -> None:
    settings = report.settings
    for what, theirs, ours in [
        ("scores of the metrics", sorted(_metrics_of(report)), sorted(metric.name for metric in chosen)),
        ("codes", len(report.code_names), len(sample.code_names)),
        ("kinds", list(settings["kinds"].values()), list(sample.kinds)),
        ("rows", settings["rows"], len(sample)),
        ("training rows", settings["train_rows"], len(sample.train)),
        ("groups", settings.get("groups"), None if sample.groups is None else int(sample.groups.max()) + 1),
        ("held_out", settings["split"] == "held out", sample.held_out),
        ("seed", settings["seed"], sample.seed),
    ]:
        if theirs != ours:
            raise DisentError(f"the report was made from other arguments: it has {what} {theirs}, not {ours}")
