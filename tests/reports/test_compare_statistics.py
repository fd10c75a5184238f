import math

import numpy as np
import pytest
from scipy import stats

from disent.reports.statistics import differences, estimate, holm, pair_tests, seeds_needed, trend_test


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


def test_shared_seeds_get_scipys_paired_test_in_whatever_order_they_come():
    rng = np.random.default_rng(0)
    first = rng.normal(size=8)
    second = first + rng.normal(0.3, 0.3, 8)
    [pair] = differences({"mig": [estimate(first, range(8)), estimate(second[::-1], range(7, -1, -1))]}).itertuples()
    expected = stats.ttest_rel(second, first)
    assert (pair.high, pair.paired, pair.degrees, pair.p) == (1, True, 7, pytest.approx(expected.pvalue))
    assert (pair.gap - pair.margin, pair.gap + pair.margin) == pytest.approx(expected.confidence_interval())


def test_other_seeds_get_welchs_statistic_and_fewer_degrees_of_freedom():
    rng = np.random.default_rng(0)
    groups = [rng.normal(mean, std, n) for mean, std, n in [(0, 3, 4), (2, 1, 8), (9, 1, 2)]]
    [pair] = between(mig=groups).itertuples()
    expected = stats.ttest_ind(groups[pair.high], groups[pair.low], equal_var=False)
    assert (pair.gap / pair.error, pair.degrees) == pytest.approx((expected.statistic, (expected.df + 3) / 2))
    assert not pair.paired


def test_a_missing_seed_does_not_end_the_pairing():
    luck, noise = np.arange(6.0), np.array([0, 0.1, -0.1, 0.1, 0, math.nan])
    [pair] = differences({"mig": [estimate(luck, range(6)), estimate(luck + 3.5 + noise, range(6))]}).itertuples()
    assert pair.paired
    assert pair.error < 0.7 * between(mig=[luck, luck + 3.5 + noise])["error"].item()


def test_a_paired_trend_is_the_t_test_of_each_seeds_own_slope():
    x = np.log2([1, 4, 8, 16])
    values = np.random.default_rng(0).normal(size=(4, 6)) + 0.3 * x[:, None]
    slopes, test = np.polyfit(x, values, 1)[0], trend_test(values, x)
    assert (test.size.item(), test.p.item()) == pytest.approx((slopes.mean(), stats.ttest_1samp(slopes, 0).pvalue))


@pytest.mark.parametrize(("gap", "pairs"), [(0.5, 1), (1, 6), (2, 6)])
def test_the_seeds_needed_have_the_power_that_the_noncentral_t_gives(gap, pairs):
    def power(n):
        return stats.nct.sf(stats.t.isf(0.02 / pairs, n - 1), n - 1, gap * n**0.5)

    needed = seeds_needed(gap, 3**-0.5, 3, True, pairs)
    assert power(needed - 1) < 0.8 < power(needed)
    assert seeds_needed(0.0, 0.1, 3, True, pairs) is None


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


def test_seeds_with_no_spread_get_the_chance_that_six_coins_split_so():
    assert between(mig=[[0.7] * 3, [0.1] * 3])["p"].item() == pytest.approx(2 / 2**6)
    assert between(mig=[[0.1] * 3, [0.1] * 7])["p"].item() == 1


def test_clear_needs_five_seeds_on_both_sides():
    low, high = [0.01, 0.02, 0.03, 0.04, 0.05], [0.31, 0.32, 0.33, 0.34, 0.35]
    assert between(mig=[low, high])["evidence"].tolist() == ["clear"]
    assert between(mig=[low, high[:4]])["evidence"].tolist() == ["likely"]
    assert between(mig=[low, high[:2]]).empty


def test_more_scores_and_more_pairs_raise_the_bar():
    base = np.arange(8.0)
    assert between(mig=[base, base + 6])["evidence"].tolist() == ["clear"]  # p = 0.0006
    crowd = {f"other{i}": [base, base] for i in range(11)}
    assert between(mig=[base, base + 6], **crowd)["evidence"][0] == "likely"
    assert set(between(mig=[base, base + 4, *[base + 2] * 4])["evidence"]) == {""}


def simulate(rng, counts, share, paired, studies):
    """Seeds in two clumps, `share` of them in the upper one."""
    size = studies, len(counts), max(counts) if paired else sum(counts)
    starts = np.cumsum([0, *counts[:-1]])[:, None] * (not paired)
    present = (starts <= np.arange(size[2])) & (np.arange(size[2]) < starts + np.array(counts)[:, None])
    return np.where(present, 0.3 * (rng.random(size) < share) + rng.normal(0, 0.01, size), np.nan)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(
    ("counts", "share"), [([3] * 3, 0.5), ([5] * 4, 0.5), ([3] * 10, 0.5), ([5] * 20, 0.5), ([5, 20], 0.75)]
)
def test_equal_settings_whose_seeds_fall_in_clumps_are_rarely_parted(counts, share, paired):
    values = simulate(np.random.default_rng(0), counts, share, paired, 3000 // len(counts))
    least = holm(pair_tests(values)[1].p).min(-1)
    assert (least < 0.04).mean() <= 0.05
    assert (least < 0.0025).mean() <= 0.01


def test_one_setting_far_ahead_of_nineteen_is_found_with_five_seeds():
    values = simulate(np.random.default_rng(0), [5] * 20, 0, True, 20) + 0.3 * np.eye(20)[:, :1]
    members, test = pair_tests(values)
    assert (holm(test.p)[:, members[:, 0] == 0] < 0.04).all()


def test_where_only_the_means_are_equal_a_finding_is_true_of_the_typical_seed():
    """Three seeds in ten of the first setting find a factor. Five often all miss it, and then no test can know."""
    rng = np.random.default_rng(0)
    values = 0.205 + rng.normal(0, 0.02, (2000, 3, 5))
    values[:, 0] += np.where(rng.random((2000, 5)) < 0.3, 0.245, -0.105)
    _, test = pair_tests(values)
    found, trend = holm(test.p) < 0.04, trend_test(values, np.arange(3.0))
    # Its typical seed is behind the others', so that being ahead is the false alarm, as is any gap between the others.
    assert ((found[:, :2] & (test.size[:, :2] > 0)).any(1) | found[:, 2]).mean() <= 0.05
    assert ((trend.p < 0.04) & (trend.size < 0)).mean() <= 0.01
