"""Scoring generalisation: the training rows were seen by the model, and the test rows were held out from it.

A score that predicts is fitted on the seen rows and tested on the others. Any other score describes the rows that it
is given, and gets the held-out ones alone, so that the seen rows flatter no score.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from disent.errors import DisentError
from disent.metrics.base import Metric, Result, Undefined
from disent.metrics.inputs.splitting import split
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import varies


def held_out_part(sample: Sample) -> Sample:
    """The held-out rows as an ordinary sample, with a split of its own and only the factors that vary in it."""
    rows, kept = sample.test, varies(sample.values[sample.test])
    if not kept.any():
        raise Undefined("no factor varies in the held-out rows")
    groups = None if sample.groups is None else np.unique(sample.groups[rows], return_inverse=True)[1]
    try:
        part = sample.with_rows(*(rows[side] for side in split(len(rows), sample.seed, None, groups)))
    except DisentError:
        raise Undefined("the held-out rows are too few to be scored alone") from None
    factors = part.factors.copy()
    for column in np.flatnonzero(part.discrete):
        known = part.known[:, column]
        factors[known, column] = np.unique(factors[known, column], return_inverse=True)[1]
    return replace(part, held_out=False, factors=factors).with_factors(kept)


def combine(metric: Metric, predicted: Result, described: Result, sample: Sample) -> Result:
    """The predictive keys of one result and the others of another, where a factor that was left out gets NaN."""
    kept, others = varies(sample.values[sample.test]), set(metric.keys) - set(metric.predictive)

    def widened(array: np.ndarray) -> np.ndarray:
        whole = np.full((*np.shape(array)[:-1], len(kept)), np.nan)
        whole[..., kept] = array
        return whole

    def merged(field: str, convert: bool = False) -> dict:
        first, second = getattr(predicted, field), getattr(described, field)
        return {key: value for key, value in first.items() if key not in others} | {
            key: widened(value) if convert else value for key, value in second.items() if key not in metric.predictive
        }

    return Result(
        scores=merged("scores"),
        matrices=merged("matrices", convert=True),
        per_factor=merged("per_factor", convert=True),
        settings=predicted.settings | described.settings,
        reasons=merged("reasons"),
        notes=predicted.notes + described.notes,
    )


def protocol_notes(sample: Sample, metrics: Sequence[Metric]) -> list[str]:
    """Which rows each score used."""
    tested = [key for metric in metrics for key in metric.predictive]
    alone = [key for metric in metrics for key in metric.keys if key not in metric.predictive]
    seen, held, constant = len(sample.train), len(sample.test), ~varies(sample.values[sample.test])
    notes = [f"Fitted on {seen:,} seen rows and tested on {held:,} held-out ones: {', '.join(tested)}."] * bool(tested)
    if alone:
        left = f" They leave out what does not vary there: {sample.names(constant)}." if constant.any() else ""
        notes.append(f"From the {held:,} held-out rows alone: {', '.join(alone)}.{left}")
    return notes
