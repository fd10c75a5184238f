"""Interventional robustness: how little a code moves while its best factor stays fixed."""

import numpy as np

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import NO_CODE
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, equal_width_bins

QUANTILE = 0.99


# With fewer rows than two a bin, a row is often its own group, and noise scores near 1.
@metric(
    {"irs": About("IRS", "does each latent stay still while its factor does?", (-1.0, 1.0), chance=None)},
    source="Suter, Miladinović, Schölkopf and Bauer, 2019",
    min_rows=2 * BINS,
    quick=True,
    gaps=True,
)
def irs(sample: Sample) -> Result:
    if not (active := sample.spread > 0).any():
        raise Undefined(NO_CODE)
    matrix = sample.by_factor(_robustness)
    value = np.average(matrix[active].max(axis=1), weights=_deviations(sample.codes.T[active]).max(axis=1))
    matrix[~active] = np.nan
    result = Result({"irs": value}, {"irs": matrix}, settings={"bins": BINS, "quantile": QUANTILE})
    merged = (np.array(sample.kinds) == "categorical") & (sample.labels.max(axis=0) >= BINS)
    if merged.any():
        result.notes.append(f"irs merges the classes of {sample.names(merged)} into {BINS} bins in the labels' order.")
    return result


def _robustness(sample: Sample) -> np.ndarray:
    """(m, d), and 0 for a constant code."""
    active = np.flatnonzero(sample.spread)
    codes = np.ascontiguousarray(sample.codes.T[active])  # (codes, rows), so that quantiles run along memory
    largest = _deviations(codes).max(axis=1)
    matrix = np.zeros((len(sample.code_names), len(sample.factor_names)))
    for factor, values in enumerate(sample.factors.T):
        bins = equal_width_bins(values)
        groups = (codes.compress(bins == index, axis=1) for index in np.flatnonzero(np.bincount(bins)))
        deviations = [np.quantile(_deviations(group), QUANTILE, axis=1) for group in groups]
        matrix[active, factor] = 1 - np.mean(deviations, axis=0) / largest
    return matrix


def _deviations(codes: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(codes - codes.mean(axis=1, keepdims=True)))
