import math

import numpy as np
import pytest
from scipy import stats

from disent.comparison.statistics import differences, estimate, holm, margin, welch


def between(**scores):
    return differences({key: [estimate(values) for values in groups] for key, groups in scores.items()})


@pytest.mark.parametrize("seeds", [2, 3, 30])
def test_the_interval_is_scipys(seeds):
    values = np.random.default_rng(seeds).normal(0.3, 0.1, seeds)
    found, expected = estimate(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected)


def test_one_seed_has_no_interval_and_undefined_scores_are_not_seeds():
    found = estimate([0.3, math.nan])
    assert (found.seeds, found.mean) == (1, 0.3)
    assert math.isnan(found.margin)
    assert math.isnan(estimate([]).mean)


def test_each_pair_is_scipys_welch_test():
    rng = np.random.default_rng(0)
    groups = [rng.normal(mean, std, n) for mean, std, n in [(0, 1, 3), (2, 0.1, 8), (9, 1, 2), (1, 3, 5)]]
    pairs = between(mig=groups)
    assert sorted(map(sorted, zip(pairs["high"], pairs["low"], strict=True))) == [[0, 1], [0, 3], [1, 3]]
    for pair, half in zip(pairs.itertuples(), margin(pairs), strict=True):
        expected = stats.ttest_ind(groups[pair.high], groups[pair.low], equal_var=False)
        assert expected.statistic > 0
        assert (pair.p, pair.degrees) == pytest.approx((expected.pvalue, expected.df))
        assert (pair.gap - half, pair.gap + half) == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize("level", [0.01, 0.05, 0.3])
def test_holm_rejects_what_the_stepwise_procedure_does(level):
    p = np.random.default_rng(1).random(20) ** 5
    rejected = []
    for left, smallest in zip(range(20, 0, -1), sorted(p), strict=True):
        if smallest >= level / left:
            break
        rejected.append(smallest)
    assert 0 < len(rejected) < 20
    assert sorted(p[holm(p) < level]) == rejected


def test_seeds_with_no_spread_get_the_permutation_test():
    high, low = [0.7] * 3, [0.1] * 3
    exact = stats.permutation_test((high, low), lambda a, b: np.mean(a) - np.mean(b)).pvalue
    assert welch([estimate(high), estimate(low)])["p"] == pytest.approx([exact])
    assert welch([estimate([0.1] * 3), estimate([0.1] * 7)])["p"] == [1]


def test_clear_needs_five_seeds_on_both_sides():
    low, high = [0.01, 0.02, 0.03, 0.04, 0.05], [0.31, 0.32, 0.33, 0.34, 0.35]
    assert between(mig=[low, high])["evidence"].tolist() == ["clear"]
    assert between(mig=[low, high[:4]])["evidence"].tolist() == ["likely"]
    assert between(mig=[low, high[:2]]).empty


def test_more_scores_and_more_pairs_raise_the_bar():
    base = np.arange(5.0)
    assert between(mig=[base, base + 4])["evidence"].tolist() == ["clear"]  # p = 0.004
    crowd = {f"other{i}": [base, base] for i in range(11)}
    assert between(mig=[base, base + 4], **crowd)["evidence"][0] == "likely"
    assert set(between(mig=[base, base + 4, *[base + 2] * 4])["evidence"]) == {""}


def test_equal_settings_with_unequal_spreads_are_rarely_parted():
    studies = np.random.default_rng(0).normal(size=(1500, 4, 5)) * np.array([[1], [2], [4], [8]])
    pairs = between(**{str(number): groups for number, groups in enumerate(studies.tolist())})
    assert pairs[pairs["evidence"] != ""]["score"].nunique() / len(studies) <= 0.05
    assert pairs[pairs["p"] < 0.05]["score"].nunique() / len(studies) > 0.15  # without the correction
