"""How the factors depend on each other."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from disent.metrics.inputs.limits import MIN_ROWS
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import entropy, standardize
from disent.metrics.solvers.levels import Levels, cross, design_effect, factor_levels

MAX_FACTORS = 100  # beyond this, their pairs are too many to test
LEVEL = 0.005  # the chance that any two of a set of independent factors are called related
EXACT = 0.03  # a function leaves at most this share of the error of a guess; a correlation of 0.99 leaves 0.14
SEARCHED_ROWS, INTERPOLATED_ROWS = 2000, 300


def shared_information(whole: Sample) -> np.ndarray:
    """(d, d) the mutual information of each two factors less that of shuffled rows, or 0 if the G-test finds none."""
    if whole.has_gaps:
        return whole.cached(Sample.without_gaps).cached(shared_information)
    if len(whole) < MIN_ROWS or not len(whole.train):
        return np.zeros((len(whole.kinds), len(whole.kinds)))
    shared = whole.cached(Sample.independent_rows).cached_for_factors(_shared)
    if whole.repeats is not None:  # repeats can make factors look related, and so can leaving them out
        shared = shared * (_shared(replace(whole, repeats=None).independent_rows()) > 0)
    return shared


def _shared(sample: Sample) -> np.ndarray:
    levels = sample.cached_for_factors(factor_levels)
    shared, rng = np.zeros((len(levels), len(levels))), np.random.default_rng(sample.seed)
    pairs, order = list(combinations(range(len(levels)), 2)), rng.permutation(len(sample))
    for j, k in pairs:
        one, other, cells, _ = cross(levels[j], levels[k], least=3)
        offset = other.max() + 1
        # Shuffling either factor gives the bias that sparse tables have.
        shuffled = [one[order] * offset + other, one * offset + other[order]]
        gain = np.mean([entropy(np.bincount(each)) for each in shuffled]) - entropy(np.bincount(cells))
        degrees = max(min(one.max() * other.max(), len(sample)), 1)
        inflation = design_effect(sample.groups, levels[j].clumping * levels[k].clumping)
        statistic = (2 * len(sample) * gain + degrees) / inflation
        shared[j, k] = shared[k, j] = gain * (chdtrc(degrees, max(statistic, 0)) < LEVEL / len(pairs))
    return shared


def find_parents(sample: Sample, shared: np.ndarray) -> dict[int, list[int]]:
    """Each redundant factor, and the factors of which it is a function.

    Factors with the most values are tried first, so a column that numbers the others' combinations goes, not they.
    """
    levels, parents = sample.cached_for_factors(factor_levels), dict[int, list[int]]()
    for j in sorted(np.flatnonzero(shared.any(axis=1)).tolist(), key=lambda j: (-len(levels[j].values), -j)):
        others = [k for k in np.argsort(-shared[j], kind="stable").tolist() if k != j and k not in parents]
        related = [k for k in others if shared[j, k]]
        for inputs in dict.fromkeys(
            map(tuple, [related[:1], related[:2], related, [k for k in others if levels[k].discrete]])
        ):
            if inputs and _determines(sample, levels, inputs, j):
                for child, sources in parents.items():
                    parents[child] = sorted({*sources, *inputs} - {j}) if j in sources else sources
                parents[j] = sorted(inputs)
                break
    return parents


def _determines(sample: Sample, levels: Sequence[Levels], inputs: Sequence[int], factor: int) -> bool:
    """Whether one factor is a function of some others, and not just close to one."""
    from scipy.interpolate import RBFInterpolator
    from scipy.spatial import KDTree

    x, y = standardize(sample.values[:, inputs]), standardize(sample.values[:, [factor]])[:, 0]
    train, test = sample.train[:SEARCHED_ROWS], sample.test[:SEARCHED_ROWS]
    discrete = np.array([levels[k].discrete for k in inputs])
    if levels[factor].discrete or discrete.all():  # the nearest row with the same classes should have the same value
        points = np.where(discrete, 1e6 * sample.labels[:, inputs], x)
        distance, nearest = KDTree(points[train]).query(points[test])
        differs = (y[train][nearest] != y[test])[distance < 1e5]
        guessing = 1 - levels[factor].weights @ levels[factor].weights
        return bool(len(differs) * guessing >= 10 and differs.mean() <= EXACT * guessing)
    train, test = train[:INTERPOLATED_ROWS], test[:INTERPOLATED_ROWS]
    with suppress(np.linalg.LinAlgError, ValueError):  # too few distinct points to tell
        curve = RBFInterpolator(x[train], y[train], kernel="cubic", smoothing=1e-6)
        # Interpolation is poor at the edges, so the worst tenth is forgiven.
        misses, spread = np.abs(curve(x[test]) - y[test]), np.abs(y - np.median(y))
        return bool(np.quantile(misses, 0.9) <= EXACT * np.quantile(spread, 0.9))
    return False
