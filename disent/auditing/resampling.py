"""A score's chance level and sampling error, from as few further scorings as will do.

Sampling error comes from disjoint blocks of rows. A bootstrap would repeat rows, which inflates every mutual
information, lets neighbours find themselves, and costs a whole scoring for each degree of freedom.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from disent.metrics import Metric, Sample, run_metrics
from disent.metrics.dci import boosted, dci
from disent.metrics.downstream import EFFICIENCY, downstream
from disent.metrics.unfairness import unfairness

CHEAP = ("mig", "mcc", "r2", "ridge", "modularity", "irs")  # they take milliseconds, so they can be repeated more
CHEAP_VALUES = 500_000  # rows × codes past which nothing is cheap
GLANCED_ROWS, GLANCED_STAGES = 1500, 25
SHUFFLES, PARTITIONS = 8, 3  # for a cheap metric; any other gets one of each
# These go on changing with the rows by more than blocks reveal; docs/measurements.md has the figures.
DRIFTING = ("dci_disentanglement", "dci_completeness", "sap", "irs", "info_m", "info_c", "info_e")


@dataclass(frozen=True)
class Estimate:
    chance: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    at_chance: bool = False
    luck: float = math.nan  # the best that one shuffle in a hundred would reach
    without_outliers: float = math.nan  # the score, if there are any


class Resamples:
    """Shuffles and blocks of one sample. All metrics get the same ones, and so share what is cached on them."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample.with_codes(sample.codes)  # a copy, to avoid a cycle
        self.keep = sample.codes.size <= CHEAP_VALUES
        self._shuffles: dict[int, Sample] = {}
        self._blocks: dict[tuple[int, int], list[Sample]] = {}

    def shuffle(self, index: int) -> Sample:
        found = self._shuffles.get(index) or shuffled(self.sample, np.random.default_rng([self.sample.seed, 1, index]))
        return self._shuffles.setdefault(index, found) if self.keep else found

    def blocks(self, parts: int, index: int = 0) -> list[Sample]:
        rng = np.random.default_rng([self.sample.seed, 2, index])
        found = self._blocks.get((parts, index)) or _blocks(self.sample, parts, rng)
        return self._blocks.setdefault((parts, index), found) if self.keep else found


def estimate(sample: Sample, metric: Metric, scores: dict[str, float]) -> dict[str, Estimate]:
    """The chance level and 95% interval of each of one metric's scores."""
    if not sample.outliers.any():
        return _estimate(sample, metric, np.array([scores[key] for key in metric.keys]))
    # Where an outlier lands decides a resample's score. So the other rows are resampled, and the interval is stretched.
    values, found = _scores(rest := sample.cached(_without_outliers), metric), {}
    for (key, each), value in zip(_estimate(rest, metric, values).items(), values.tolist(), strict=True):
        ends = np.array([*each.interval, scores[key]])
        found[key] = replace(each, interval=(float(ends.min()), float(ends.max())), without_outliers=value)
    return found


def glance(sample: Sample) -> Sample:
    """A random part that a slow metric can afford, with the sides of the split in proportion; or all of a small one."""
    if (rows := sample.labelled.min()) <= 2 * GLANCED_ROWS:
        return sample
    rng, share = np.random.default_rng([sample.seed, 3]), GLANCED_ROWS / rows
    sides = (rng.permutation(side)[: math.ceil(share * len(side))] for side in (sample.train, sample.test))
    return sample.with_rows(*sides)


def rough(metric: Metric) -> Metric:
    """For a `glance`. The cost of DCI lies in its trees and not in the rows, and a quarter of them find the levels."""
    return replace(metric, function=partial(boosted, stages=GLANCED_STAGES)) if metric is dci else metric


def rough_estimate(few: Sample, metric: Metric) -> dict[str, Estimate]:
    """Only the chance level, from one shuffle of a `glance`."""
    levels = _scores(few.cached(Resamples).shuffle(0), metric).tolist()
    return {key: Estimate(level) for key, level in zip(metric.keys, levels, strict=True)}


def _estimate(sample: Sample, metric: Metric, values: np.ndarray) -> dict[str, Estimate]:
    # Shuffled codes have no encoder to intervene through, and useless codes can be perfectly fair.
    if np.isnan(values).all() or metric is unfairness:
        return dict.fromkeys(metric.keys, Estimate())
    resamples = sample.cached(Resamples)
    cheap = metric.name in CHEAP and sample.codes.size <= CHEAP_VALUES
    parts = 4 if sample.labelled.min() >= 4 * metric.min_rows and _fewest(sample) >= 40 else 2
    partitions = (PARTITIONS if cheap else 1) * (1 if parts == 4 else 3)
    blocks = np.array([[_scores(block, metric) for block in resamples.blocks(parts, i)] for i in range(partitions)])
    error, freedom = np.sqrt(blocks.var(axis=1, ddof=1).mean(axis=0) / parts), partitions * (parts - 1)
    if metric is downstream:  # a block fits as many rows as the whole does, and so has the same error and no bias
        return _fixed_size_estimates(values, _scores(resamples.shuffle(0), metric), error * math.sqrt(parts), freedom)

    # Where blocks are too small to score, the sample is small enough to shuffle many times.
    repeated = cheap or (np.isnan(error) & np.isfinite(values)).any()
    null = np.array([_scores(resamples.shuffle(i), metric) for i in range(SHUFFLES if repeated else 1)])
    chance, sign = null.mean(axis=0), np.array([1 if metric.about[key].higher_is_better else -1 for key in metric.keys])
    lead = (values - chance) * sign
    if repeated:
        reach = null.std(axis=0, ddof=1) * stdtrit(SHUFFLES - 1, 0.99) * math.sqrt(1 + 1 / SHUFFLES)
    else:
        # One shuffle has no spread. The score's own error clears most scores; the rest need the shuffle's.
        reach = error * stdtrit(freedom, 0.99) * math.sqrt(2)
        if ((lead > 0) & (lead <= reach)).any():
            spread = np.std(
                [_scores(block, metric) for block in Resamples(resamples.shuffle(0)).blocks(parts)], 0, ddof=1
            )
            reach = np.where(lead <= reach, spread * stdtrit(parts - 1, 0.99) * math.sqrt(2 / parts), reach)

    # The interval holds the score, and reaches out to where the score is heading as rows are added. Taking the bias
    # to shrink as 1/√rows, a block has √parts times that of the whole.
    bias, margin = (blocks.mean(axis=(0, 1)) - values) / (math.sqrt(parts) - 1), error * stdtrit(freedom, 0.975)
    lowest, highest = np.array([about.range for about in metric.about.values()]).T
    low = np.minimum(np.maximum(values - np.maximum(bias, 0) - margin, lowest), values)
    high = np.maximum(np.minimum(values - np.minimum(bias, 0) + margin, highest), values)
    luck = np.clip(chance + sign * reach, lowest, highest)
    return {
        key: Estimate(float(chance[i]), (float(low[i]), float(high[i])), bool(lead[i] <= reach[i]), float(luck[i]))
        for i, key in enumerate(metric.keys)
    }


def _fixed_size_estimates(
    values: np.ndarray, chance: np.ndarray, error: np.ndarray, freedom: int
) -> dict[str, Estimate]:
    """A size that no block reaches gets no interval, and is tested against chance with the next smaller's error."""
    found, bound = {}, math.nan
    for key, value, level, own in zip(downstream.keys, values.tolist(), chance.tolist(), error.tolist(), strict=True):
        bound = bound if math.isnan(own) else own
        low, high = np.clip(value + own * stdtrit(freedom, [0.025, 0.975]), *downstream.about[key].range).tolist()
        testable = key not in (EFFICIENCY, "downstream_10")  # which ten rows are drawn matters more than the codes
        luck = min(level + math.sqrt(2) * bound * stdtrit(freedom, 0.99), 1.0)
        found[key] = Estimate(level, (low, high), bool(testable and value <= luck), luck)
    return found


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


def _without_outliers(sample: Sample) -> Sample:
    return sample.with_rows(*(rows[~sample.outliers[rows]] for rows in (sample.train, sample.test)))


def _fewest(sample: Sample) -> int:
    """The rows on the smaller side of the split, counting no more than ten for each cluster."""
    sides, clusters = (sample.train, sample.test), sample.clusters
    return min(len(side) if clusters is None else min(len(side), 10 * len(np.unique(clusters[side]))) for side in sides)


def _scores(sample: Sample, metric: Metric) -> np.ndarray:
    if min(len(sample.train), len(sample.test)) == 0:  # fewer groups than blocks
        return np.full(len(metric.keys), np.nan)
    return np.array(list(run_metrics(sample, [metric]).scores.values()))


def _blocks(sample: Sample, parts: int, rng: np.random.Generator) -> list[Sample]:
    """Cut both sides of the split at random, and pair each training part with one test part. No cluster is cut."""
    sides = sample.train, sample.test
    if sample.clusters is None:
        trains, tests = (np.array_split(rng.permutation(side), parts) for side in sides)
    else:
        block = np.empty(sample.clusters.max() + 1, np.intp)
        for side in sides:
            clusters = rng.permutation(np.unique(sample.clusters[side]))
            block[clusters] = np.arange(len(clusters)) % parts
        trains, tests = ([side[block[sample.clusters[side]] == part] for part in range(parts)] for side in sides)
    return list(map(sample.with_rows, trains, tests))
