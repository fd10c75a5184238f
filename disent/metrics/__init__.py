"""Scores of codes against factors, as plain functions of arrays. The names below are public."""

from disent.metrics.base import Metric, Result, Undefined, metric
from disent.metrics.inputs.validation import make_sample
from disent.metrics.registry import METRICS, resolve_metrics, score_keys
from disent.metrics.report import Report
from disent.metrics.sample import Sample
from disent.metrics.scoring import run_metrics, score

__all__ = [
    "METRICS",
    "Metric",
    "Report",
    "Result",
    "Sample",
    "Undefined",
    "make_sample",
    "metric",
    "resolve_metrics",
    "run_metrics",
    "score",
    "score_keys",
]
