"""A score's chance level and sampling error, from as few further scorings as will do.

Sampling error comes from disjoint blocks of rows. A bootstrap would repeat rows, which inflates every mutual
information, lets neighbours find themselves, and costs a whole scoring for each degree of freedom.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from disent.metrics import Metric, Sample, run_metrics
from disent.metrics.downstream import EFFICIENCY, downstream
from disent.metrics.unfairness import unfairness

CHEAP = ("mig", "mcc", "r2", "modularity", "irs")  # they fit no model, so they can be repeated more
CHEAP_VALUES = 500_000  # rows × codes past which nothing is cheap
SHUFFLES, PARTITIONS = 8, 3  # for a cheap metric; any other gets one of each
# These go on changing with the rows by more than blocks reveal; docs/audit.md has the measurement.
DRIFTING = ("dci_disentanglement", "dci_completeness", "sap", "irs", "info_m", "info_c", "info_e")


@dataclass(frozen=True)
class Estimate:
    chance: float
    interval: tuple[float, float]
    at_chance: bool


def estimate(sample: Sample, metric: Metric, scores: dict[str, float]) -> dict[str, Estimate]:
    """The chance level and 95% interval of each of one metric's scores."""
    values = np.array([scores[key] for key in metric.keys])
    # Shuffled codes have no encoder to intervene through, and useless codes can be perfectly fair.
    if np.isnan(values).all() or metric is unfairness:
        return dict.fromkeys(metric.keys, Estimate(math.nan, (math.nan, math.nan), False))
    # The streams restart for each metric, so that a result does not depend on which others were chosen.
    shuffler, cutter = np.random.default_rng([sample.seed, 1]), np.random.default_rng([sample.seed, 2])
    cheap = metric.name in CHEAP and sample.codes.size <= CHEAP_VALUES
    parts = 4 if len(sample) >= 4 * metric.min_rows and _fewest(sample) >= 40 else 2
    partitions = (PARTITIONS if cheap else 1) * (1 if parts == 4 else 3)
    blocks = np.array([_block_scores(sample, metric, parts, cutter) for _ in range(partitions)])
    error, freedom, bias = _sampling_error(values, blocks)
    if metric is downstream:  # a block fits as many rows as the whole does, and so has the same error and no bias
        chance = _scores(shuffled(sample, shuffler), metric)
        return _fixed_size_estimates(values, chance, error * math.sqrt(parts), freedom)

    # Where blocks are too small to score, the sample is small enough to shuffle many times.
    repeated = cheap or (np.isnan(error) & np.isfinite(values)).any()
    null = np.array([_scores(shuffled(sample, shuffler), metric) for _ in range(SHUFFLES if repeated else 1)])
    chance = null.mean(axis=0)
    lead = (values - chance) * (1 if metric.higher_is_better else -1) / math.sqrt(1 + 1 / len(null))
    if repeated:
        at_chance = lead <= null.std(axis=0, ddof=1) * stdtrit(SHUFFLES - 1, 0.99)
    else:
        # One shuffle has no spread, but a score at chance has the same sampling error as the shuffle.
        at_chance = lead <= error * stdtrit(freedom, 0.99)
        if (close := at_chance & (lead > 2.5 * error)).any():  # worth more degrees of freedom
            variance = np.var(_block_scores(shuffled(sample, shuffler), metric, parts, cutter), axis=0, ddof=1) / parts
            pooled = (freedom * error**2 + (parts - 1) * variance) / (freedom + parts - 1)
            at_chance &= ~(close & (lead > np.sqrt(pooled) * stdtrit(freedom + parts - 1, 0.99)))

    # The interval holds the score, and reaches out to where the score is heading as rows are added.
    margin = error * stdtrit(freedom, 0.975)
    lowest, highest = np.array(list(metric.ranges.values())).T
    low = np.minimum(np.maximum(values - np.maximum(bias, 0) - margin, lowest), values)
    high = np.maximum(np.minimum(values - np.minimum(bias, 0) + margin, highest), values)
    return {
        key: Estimate(float(chance[i]), (float(low[i]), float(high[i])), bool(at_chance[i]))
        for i, key in enumerate(metric.keys)
    }


def _fixed_size_estimates(
    values: np.ndarray, chance: np.ndarray, error: np.ndarray, freedom: int
) -> dict[str, Estimate]:
    """A size that no block reaches gets no interval, and is tested against chance with the next smaller's error."""
    found, bound = {}, math.nan
    for key, value, level, own in zip(downstream.keys, values.tolist(), chance.tolist(), error.tolist(), strict=True):
        bound = bound if math.isnan(own) else own
        low, high = np.clip(value + own * stdtrit(freedom, [0.025, 0.975]), *downstream.ranges[key]).tolist()
        testable = key not in (EFFICIENCY, "downstream_10")  # which ten rows are drawn matters more than the codes
        at_chance = testable and value - level <= math.sqrt(2) * bound * stdtrit(freedom, 0.99)
        found[key] = Estimate(level, (low, high), bool(at_chance))
    return found


def chance_without_outliers(sample: Sample, metric: Metric, estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    """Where an outlier lands decides a shuffle's score, which then says nothing about the other rows."""
    rest = sample.without(sample.outliers)
    found = estimate(rest, metric, dict(zip(metric.keys, _scores(rest, metric), strict=True)))
    return {key: replace(each, interval=estimates[key].interval) for key, each in found.items()}


def shuffled(sample: Sample, rng: np.random.Generator) -> Sample:
    """The same codes and factors, paired at random. Each cluster of rows takes its codes from one other cluster."""
    if sample.clusters is None:
        return sample.with_codes(rng.permutation(sample.codes))
    sizes, rows = np.bincount(sample.clusters), rng.permutation(len(sample))
    rows = rows[np.argsort(sample.clusters[rows], kind="stable")]
    starts, own = np.cumsum(sizes) - sizes, sample.clusters[rows]
    ring = rng.permutation(len(sizes))  # none may be its own donor, which among a few would often happen
    donors = np.roll(ring, 1)[np.argsort(ring)][own]
    codes = np.empty_like(sample.codes)
    codes[rows] = sample.codes[rows[starts[donors] + (np.arange(len(rows)) - starts[own]) % sizes[donors]]]
    return sample.with_codes(codes)


def _fewest(sample: Sample) -> int:
    """The rows on the smaller side of the split, counting no more than ten for each cluster."""
    sides, clusters = (sample.train, sample.test), sample.clusters
    return min(len(side) if clusters is None else min(len(side), 10 * len(np.unique(clusters[side]))) for side in sides)


def _scores(sample: Sample, metric: Metric) -> np.ndarray:
    if min(len(sample.train), len(sample.test)) == 0:  # fewer groups than blocks
        return np.full(len(metric.keys), np.nan)
    return np.array(list(run_metrics(sample, [metric]).scores.values()))


def _block_scores(sample: Sample, metric: Metric, parts: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Cut both sides of the split at random, and score each training part with one test part. No cluster is cut."""
    sides = sample.train, sample.test
    if sample.clusters is None:
        trains, tests = (np.array_split(rng.permutation(side), parts) for side in sides)
    else:
        block = np.empty(sample.clusters.max() + 1, np.intp)
        for side in sides:
            clusters = rng.permutation(np.unique(sample.clusters[side]))
            block[clusters] = np.arange(len(clusters)) % parts
        trains, tests = ([side[block[sample.clusters[side]] == part] for part in range(parts)] for side in sides)
    return [_scores(sample.with_rows(train, test), metric) for train, test in zip(trains, tests, strict=True)]


def _sampling_error(values: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """The standard error, its degrees of freedom and the bias, from (partitions, parts, keys) scores of blocks."""
    partitions, parts, _ = blocks.shape
    error = np.sqrt(blocks.var(axis=1, ddof=1).mean(axis=0) / parts)
    # Taking the bias to shrink as 1/√rows, a block has √parts times that of the whole.
    bias = (blocks.mean(axis=(0, 1)) - values) / (math.sqrt(parts) - 1)
    return error, partitions * (parts - 1), bias
