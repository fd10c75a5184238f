"""Means over seeds, their intervals, and which differences between settings exceed the seeds' spread."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import comb, stdtr, stdtrit

ALPHA = 0.05
MIN_SEEDS = 3  # for any test
# Seeds often fall in two clumps, found the factors or not, and a t-test then trusts a small spread too much.
# Three seeds against three land in opposite clumps by luck up to 1 time in 32; five against five, 1 in 512.
CLEAR_SEEDS = 5
# Far out in the tails Welch's p is too small when spreads differ. This keeps false "clear" verdicts under ALPHA.
CLEAR_ALPHA = 0.01


@dataclass(frozen=True)
class Estimate:
    seeds: int
    mean: float = math.nan
    std: float = math.nan
    margin: float = math.nan  # half the width of the mean's 95% interval


def estimate(values: Iterable[float]) -> Estimate:
    """Student's interval over the values that are defined.

    >>> found = estimate([0.21, 0.03, 0.03, math.nan])
    >>> found.seeds, round(found.mean, 3), round(found.margin, 3)
    (3, 0.09, 0.258)
    """
    defined = [value for value in values if not math.isnan(value)]
    n = len(defined)
    if n < 2:
        return Estimate(n, *defined)
    if min(defined) == max(defined):  # exactly, where a sum would leave a rounding error to test against
        return Estimate(n, defined[0], 0.0, 0.0)
    std = float(np.std(defined, ddof=1))
    return Estimate(n, float(np.mean(defined)), std, float(stdtrit(n - 1, 1 - ALPHA / 2)) * std / math.sqrt(n))


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values: rejecting those below α makes any false rejection at most α likely, however tests depend.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def welch(estimates: Sequence[Estimate]) -> dict[str, np.ndarray]:
    """(pairs,) arrays over the pairs with enough seeds. `high` and `low` are positions, and `seeds` is the fewer."""
    n, mean, std = np.array([(found.seeds, found.mean, found.std) for found in estimates]).reshape(-1, 3).T
    testable = np.flatnonzero(n >= MIN_SEEDS)
    testable = testable[np.argsort(-mean[testable], kind="stable")]
    high, low = (testable[side] for side in np.triu_indices(len(testable), 1))
    gap = mean[high] - mean[low]
    first, second = std[high] ** 2 / n[high], std[low] ** 2 / n[low]
    error = np.sqrt(first + second)
    with np.errstate(divide="ignore", invalid="ignore"):
        degrees = (first + second) ** 2 / (first**2 / (n[high] - 1) + second**2 / (n[low] - 1))
        p = 2 * stdtr(degrees, -gap / error)
    # With no spread on either side t is undefined. Use the chance that shuffled seeds would split this cleanly.
    p = np.where(np.isnan(p), np.where(gap > 0, 2 / comb(n[high] + n[low], n[high]), 1.0), p)
    seeds = np.minimum(n[high], n[low])
    return {"high": high, "low": low, "gap": gap, "error": error, "degrees": degrees, "p": p, "seeds": seeds}


def margin(pairs: pd.DataFrame) -> np.ndarray:
    """Half the width of each gap's 95% interval, for that pair alone."""
    return np.asarray(stdtrit(pairs["degrees"], 1 - ALPHA / 2) * pairs["error"])


def differences(estimates: Mapping[str, Sequence[Estimate]]) -> pd.DataFrame:
    """`welch` for each `score`, with p corrected within the score and over all, and the `evidence` that makes."""
    tests = {key: welch(each) for key, each in estimates.items()} or {"": welch([])}
    for key, test in tests.items():
        test |= {"score": np.full(len(test["p"]), key, dtype=object), "p_score": holm(test["p"])}
    pairs = {name: np.concatenate([test[name] for test in tests.values()]) for name in next(iter(tests.values()))}
    pairs["p_all"] = holm(pairs["p"])
    clear = (pairs["p_all"] < CLEAR_ALPHA) & (pairs["seeds"] >= CLEAR_SEEDS)
    return pd.DataFrame(pairs | {"evidence": np.select([clear, pairs["p_score"] < ALPHA], ["clear", "likely"], "")})
