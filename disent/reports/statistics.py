"""Means over seeds, their intervals, and which differences and trends exceed the spread between seeds.

The tests take `values` of shape (..., settings, seeds), with NaN where a setting lacks a seed. Paired runs share a
column. docs/comparing.md explains the method, and scripts/benchmarks/compare.py measures its false alarms and power.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import nctdtr, stdtr, stdtrit, xlogy

ALPHA, CLEAR_ALPHA = 0.05, 0.01  # the false alarms allowed: likely on one score, and clear on any
# A t-test's p is only approximate for seeds in clumps, and most so far out in the tail. These leave room for that.
LIKELY_P, CLEAR_P = 0.04, 0.0025
MIN_SEEDS = 3  # for any test
CLEAR_SEEDS = 5
POWER = 0.8  # with which `seeds_needed` would show a gap
MOST_NEEDED = 100  # further seeds


@dataclass(frozen=True)
class Estimate:
    seeds: int
    mean: float = math.nan
    std: float = math.nan
    margin: float = math.nan  # half the width of the mean's 95% interval
    values: Mapping[Hashable, float] = field(default_factory=dict)  # by seed


def estimate(values: Iterable[float], seeds: Iterable[Hashable] | None = None) -> Estimate:
    """Student's interval over the values that are defined. Tests pair the values that have equal `seeds`.

    >>> found = estimate([0.21, 0.03, 0.03, math.nan])
    >>> found.seeds, round(found.mean, 3), round(found.margin, 3)
    (3, 0.09, 0.258)
    """
    unpaired = iter(object, None)
    by_seed = {seed: value for seed, value in zip(seeds or unpaired, values, strict=False) if not math.isnan(value)}
    defined, n = list(by_seed.values()), len(by_seed)
    if n < 2:
        return Estimate(n, defined[0] if n else math.nan, values=by_seed)
    if min(defined) == max(defined):  # exactly, where a sum would leave a rounding error
        return Estimate(n, defined[0], 0.0, 0.0, by_seed)
    std = float(np.std(defined, ddof=1))
    return Estimate(n, float(np.mean(defined)), std, float(stdtrit(n - 1, 1 - ALPHA / 2)) * std / math.sqrt(n), by_seed)


def as_array(estimates: Sequence[Estimate]) -> np.ndarray:
    """(settings, seeds)"""
    return pd.DataFrame([dict(found.values) for found in estimates], dtype=float).to_numpy()


class Contrast(NamedTuple):
    """Weighted sums of settings' means, each with its t-test. Every field is (..., sums)."""

    size: np.ndarray
    error: np.ndarray
    degrees: np.ndarray
    paired: np.ndarray
    p: np.ndarray

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the 95% interval, for that sum alone."""
        return np.asarray(stdtrit(self.degrees, 1 - ALPHA / 2) * self.error)

    @property
    def p_strict(self) -> np.ndarray:
        """With no help from other settings' seeds, which may vary far less. That matters far out in the tail."""
        return np.asarray(np.maximum(self.p, _two_sided(self.size, self.error, self.degrees)))


@np.errstate(divide="ignore", invalid="ignore")
def contrast(values: np.ndarray, members: np.ndarray, weights: np.ndarray) -> Contrast:
    """`members` (sums, m) are positions of settings, and `weights` (m,) add up to zero.

    For two settings that share all their seeds, this is the paired t-test. With none shared, it has Welch's statistic.
    """
    present = ~np.isnan(values)
    counts = present.sum(-1)
    # Counting from the least value keeps a score that is constant exactly so.
    means = np.nansum(values - (least := np.nanmin(values, -1, keepdims=True)), -1) / counts + least[..., 0]
    residuals = np.where(present, values - means[..., None], 0)
    lengths = np.linalg.norm(residuals, axis=-1)
    directions = np.nan_to_num(residuals / lengths[..., None])
    block = ..., members[:, :, None], members[:, None, :]
    correlation = (directions @ directions.swapaxes(-1, -2))[block]  # of the means: 0 with no seed in common
    correlation[..., np.eye(len(weights), dtype=bool)] = 1
    shared = (present @ present.swapaxes(-1, -2))[block]
    paired = shared[..., ~np.eye(len(weights), dtype=bool)].any(-1)

    n, std = counts[..., members], (lengths / np.sqrt(counts - 1))[..., members]
    # The side with fewer seeds may have missed an outcome that the other met, so it gets at least the other's spread.
    std = np.maximum(std, np.where(n[..., None, :] > n[..., :, None], std[..., None, :], 0).max(-1))
    terms = weights * std / np.sqrt(n)
    error = np.sqrt(np.einsum("...i,...ij,...j", terms, correlation, terms).clip(0))
    welch = _welch(terms**2, n)
    # Welch's degrees of freedom are too many for seeds in clumps, so go only halfway to them from the safe number.
    safe = n.min(-1) - 1
    degrees = np.where(paired | np.isnan(welch), safe, (safe + welch) / 2)
    size = (means[..., members] - means[..., members[:, :1]]) @ weights
    return Contrast(size, error, degrees, paired, _two_sided(size, error, degrees))


def _welch(variances: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The degrees of freedom of a sum of variances."""
    return np.asarray(variances.sum(-1) ** 2 / (variances**2 / (seeds - 1)).sum(-1))


@np.errstate(divide="ignore", invalid="ignore")
def _two_sided(size: np.ndarray, error: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.where(size == 0, 1.0, 2 * stdtr(degrees, -np.abs(size) / error))


def luck(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The greatest chance that `some` seeds all fall in one of two clumps, and the `others` all in the other.

    >>> round(1 / float(luck(np.array(3), np.array(3)))), round(1 / float(luck(np.array(5), np.array(5))))
    (32, 512)
    """
    total = some + others
    return np.asarray(2 * np.exp(xlogy(some, some / total) + xlogy(others, others / total)))


@np.errstate(divide="ignore", invalid="ignore")
def pair_tests(values: np.ndarray) -> tuple[np.ndarray, Contrast]:
    """The (pairs, 2) positions of every two settings, and the test of the first's mean minus the second's.

    A seed often either finds a factor or misses it. A few seeds can then agree by luck, and a t-test trusts their
    small spread. So a pair's own p is never less than `luck`. To go lower, the gap must also exceed the typical
    spread of all the pairs, which would be wide if there were such clumps.
    """
    members = np.column_stack(np.triu_indices(values.shape[-2], 1))
    test = contrast(values, members, np.array([1.0, -1.0]))
    counts = (~np.isnan(values)).sum(-1)
    n = counts[..., members]
    fewer, scale = n.min(-1), np.sqrt((1 / n).sum(-1))
    alone = np.maximum(test.p, luck(fewer, n.max(-1)))

    typical = scale * np.sqrt(np.mean((test.error / scale) ** 2, axis=-1, keepdims=True))
    degrees = np.fmax(test.degrees, _welch(np.nanvar(values, -1, ddof=1), counts)[..., None] / 2)
    pooled = _two_sided(test.size, np.maximum(test.error, typical), degrees)
    together = np.maximum(pooled, luck(fewer, counts.sum(-1, keepdims=True) - fewer))
    return members, test._replace(p=np.minimum(alone, together))


def trend_test(values: np.ndarray, x: np.ndarray) -> Contrast:
    """The slope of the settings' means against their rising `x`, by least squares."""
    centred = x - x.mean()
    test = contrast(values, np.arange(len(x))[None], centred / (centred @ centred))
    counts = (~np.isnan(values)).sum(-1)
    return test._replace(p=np.maximum(test.p, luck(counts[..., :1], counts[..., -1:])))


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted along the last axis: rejecting those below α makes any false rejection at most α likely.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p, axis=-1)
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * np.arange(p.shape[-1], 0, -1), axis=-1)
    return np.minimum(np.take_along_axis(adjusted, np.argsort(order, axis=-1), -1), 1.0)


def evidence(p_score: np.ndarray, p_all: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The word for p-values that are corrected within their score and over all scores."""
    return np.select([(p_all < CLEAR_P) & (seeds >= CLEAR_SEEDS), p_score < LIKELY_P], ["clear", "likely"], "")


def differences(estimates: Mapping[str, Sequence[Estimate]]) -> pd.DataFrame:
    """A row for each score and each two settings with enough seeds.

    `high` and `low` are the settings' positions, by mean, and `seeds` is the lesser of their counts.
    """
    tables = []
    for key, each in estimates.items():
        testable = sorted((i for i, found in enumerate(each) if found.seeds >= MIN_SEEDS), key=lambda i: -each[i].mean)
        if len(testable) > 1:
            members, test = pair_tests(as_array([each[i] for i in testable]))
            high, low = np.array(testable)[members].T
            seeds = np.array([each[i].seeds for i in testable])[members].min(-1)
            found = {"high": high, "low": low, "seeds": seeds, "margin": test.margin, "p_score": holm(test.p)}
            tables.append(pd.DataFrame({"score": key, **found, **test._asdict(), "p_all": test.p_strict}))
    columns = ["score", "high", "low", "seeds", "margin", "p_score", "p_all", *Contrast._fields]
    pairs = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns, dtype=float)
    p_all = holm(pairs["p_all"].to_numpy())
    words = evidence(pairs["p_score"].to_numpy(), p_all, pairs["seeds"].to_numpy())
    return pairs.rename(columns={"size": "gap"}).assign(p_all=p_all, evidence=words)


def seeds_needed(gap: float, error: float, seeds: int, paired: bool, pairs: int) -> int | None:
    """How many seeds a side would make a gap likely 4 times in 5, among so many `pairs`, if it and its spread are real.

    None if MOST_NEEDED further seeds would not.
    """
    n, level = seeds + np.arange(1, MOST_NEEDED + 1), LIKELY_P / pairs
    degrees = (n - 1) * (1 if paired else 1.5)
    shift = gap / max(error, 1e-12) * np.sqrt(n / seeds)
    missed = nctdtr(degrees, shift.clip(0, 100), stdtrit(degrees, 1 - level / 2))  # NaN where it is all but 0
    enough = (np.nan_to_num(missed) < 1 - POWER) & (luck(n, n) < level)
    return int(n[enough][0]) if enough.any() else None
