"""Scores of codes against factors, as plain functions of arrays. The names below are public."""

from disent.metrics.attribution import Attribution, attribute
from disent.metrics.base import About, Metric, Result, Undefined, metric
from disent.metrics.inputs.validation import make_sample
from disent.metrics.registry import METRICS, resolve_metrics, score_keys, split_names
from disent.metrics.report import Report
from disent.metrics.sample import Sample
from disent.metrics.scoring import run_metrics, score
from disent.metrics.titles import HEADLINES, TRAINING_METRICS, about, in_order

__all__ = [
    "HEADLINES",
    "METRICS",
    "TRAINING_METRICS",
    "About",
    "Attribution",
    "Metric",
    "Report",
    "Result",
    "Sample",
    "Undefined",
    "about",
    "attribute",
    "in_order",
    "make_sample",
    "metric",
    "resolve_metrics",
    "run_metrics",
    "score",
    "score_keys",
    "split_names",
]
