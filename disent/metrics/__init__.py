"""Scores of codes against factors, as plain functions of arrays. The names in `__all__` are public."""

from disent.metrics.attribution import Attribution, attribute
from disent.metrics.base import About, Metric, Result, Undefined, metric
from disent.metrics.inputs.validation import make_sample
from disent.metrics.registry import METRICS, resolve_metrics, score_keys
from disent.metrics.registry import split_names as split_names
from disent.metrics.report import Report
from disent.metrics.sample import Sample
from disent.metrics.scoring import run_metrics, score
from disent.metrics.titles import HEADLINES as HEADLINES
from disent.metrics.titles import TRAINING_METRICS as TRAINING_METRICS
from disent.metrics.titles import WITHDRAWN as WITHDRAWN
from disent.metrics.titles import about as about
from disent.metrics.titles import in_order as in_order

__all__ = [
    "METRICS",
    "About",
    "Attribution",
    "Metric",
    "Report",
    "Result",
    "Sample",
    "Undefined",
    "attribute",
    "make_sample",
    "metric",
    "resolve_metrics",
    "run_metrics",
    "score",
    "score_keys",
]
