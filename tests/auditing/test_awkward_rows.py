"""Repeated, grouped, outlying and too few rows; collapsed posteriors; labels that nearly match."""

import numpy as np
import pytest
from scipy.signal import lfilter

import disent
from disent import DisentError
from disent.metrics import make_sample

SIZES = [3, 6, 10, 10]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def kinds(checked):
    return [finding.kind for finding in checked.findings]


def noted(report, words):
    return any(words in note for note in report.notes)


def subjects(rng, form, count):
    return {
        "continuous": rng.normal(size=(count, 4)),
        "classes": rng.integers(0, SIZES, (count, 4)),
        "binary": rng.integers(0, 2, (count, 2)),
    }[form]


@pytest.mark.parametrize(
    ("form", "count", "jitter"),
    [
        ("continuous", 300, 0),
        ("continuous", 150, 0.05),
        ("classes", 300, 0.05),
        ("binary", 300, 0),
        ("binary", 300, 0.05),
    ],
)
def test_repeated_noise_is_found_and_scores_nothing(form, count, jitter, rng):
    rows = np.repeat(np.arange(count), 6)
    codes = rng.normal(size=(count, 10))[rows] + jitter * rng.normal(size=(len(rows), 10))
    checked = disent.audit(codes=codes, factors=subjects(rng, form, count)[rows], metrics=["coverage"])
    assert checked.scores["coverage"] == 0 and not {"repeated_rows", "dependent_factors"} & set(kinds(checked))
    assert noted(checked.report, f"{5 * count:,} of the {6 * count:,} rows repeat")


@pytest.mark.parametrize("groups", [None, np.arange(900) // 4])
def test_repeats_stay_on_one_side_so_that_noise_cannot_be_recalled(groups, rng):
    rows = np.arange(900) // 10
    arguments = {
        "codes": rng.normal(size=(90, 4))[rows],
        "factors": rng.integers(0, 4, (90, 2))[rows],
        "groups": groups,
    }
    sample = make_sample(**arguments)
    assert not set(rows[sample.train]) & set(rows[sample.test]) and len(sample.train) == pytest.approx(600, abs=60)
    scores = disent.score(**arguments, metrics="dci, infomec").scores
    assert scores["dci_informativeness"] < 0.4 and scores["info_e"] < 0.2


def test_a_split_that_was_asked_for_is_kept_and_its_repeats_are_a_finding(rng):
    factors = np.tile(rng.normal(size=(400, 2)), (3, 1))
    checked = disent.audit(codes=factors, factors=factors, metrics="r2", train_rows=800)
    assert kinds(checked) == ["repeated_rows"] and checked.report.settings["split"] == "first rows"


@pytest.mark.parametrize("memory", [1, 0.9])
def test_rows_that_drift_are_split_in_blocks(memory, rng):
    codes, factors = (lfilter([1], [1, -memory], rng.normal(size=(2000, k)), axis=0) for k in (6, 3))
    unrelated, good = (disent.score(codes=z, factors=factors, metrics="coverage") for z in (codes, factors))
    assert unrelated.scores["coverage"] < 0.1 and good.scores["coverage"] > 0.99 and noted(good, "blocks")
    assert make_sample(codes=codes, factors=(factors / factors.std(axis=0)).round()).groups is not None


def test_rows_that_are_only_sorted_do_not_drift(rng):
    grid, measured = np.indices((3, 2, 20, 30)).reshape(4, -1).T, rng.normal(size=(3600, 2))
    renamed = np.c_[rng.permutation(20)[grid[:, 2]], grid[:, [3, 1, 0]]]
    by_class = np.c_[grid[:, 0], 5 * grid[:, 0] + measured[:, 0]]
    for factors in (grid, renamed, grid[rng.random(3600) < 0.3], by_class, measured[measured[:, 0].argsort()]):
        assert make_sample(codes=rng.normal(size=len(factors)), factors=factors).groups is None


def test_frames_whose_factors_also_jitter_are_repeats(rng):
    rows = np.repeat(np.arange(200), 5)
    codes, factors = (rng.normal(size=(200, k))[rows] + 0.02 * rng.normal(size=(1000, k)) for k in (8, 3))
    assert make_sample(codes=codes, factors=factors).distinct == 200


@pytest.mark.parametrize("sizes", [[2, 2], [5, 5, 5], SIZES])
@pytest.mark.parametrize(("noise", "then"), [(0, np.asarray), (0.01, np.asarray), (0.3, np.round)])
def test_good_codes_of_a_few_classes_are_no_repeats(sizes, noise, then, rng):
    factors = rng.integers(0, sizes, (2000, len(sizes)))
    assert make_sample(codes=then(factors + noise * rng.normal(size=factors.shape)), factors=factors).repeats is None


def test_rows_that_only_share_their_factors_are_no_repeats(rng):
    factors = rng.integers(0, 8, (2400, 2))  # as faces under 64 lights, whose codes say more of the light than the face
    codes = rng.normal(size=(8, 8, 30))[tuple(factors.T)] + 0.7 * rng.normal(size=(2400, 30))
    assert make_sample(codes=codes, factors=factors).repeats is None


def test_a_few_subjects_are_repeats_and_a_grid_declared_continuous_is_not(rng):
    rows, grid = np.arange(600) % 20, rng.integers(0, [3, 4], (600, 2))
    assert make_sample(codes=rng.normal(size=(20, 5))[rows], factors=rng.normal(size=(20, 3))[rows]).distinct == 20
    assert make_sample(codes=grid, factors=grid, kinds="continuous").repeats is None


def test_a_pool_from_a_small_grid_keeps_its_split_and_a_good_code_its_score(rng):
    factors = rng.integers(0, [4, 8, 8], (3000, 3))
    table = rng.normal(size=(4, 8, 8, 3))[tuple(factors.T)]
    arguments = {"factors": factors, "train_rows": 2000, "metrics": ["coverage", "dci", "r2"]}
    random, good = (disent.score(codes=codes, **arguments) for codes in (table, factors + 0.05 * table))
    assert random.scores["coverage"] == 0 and good.scores["coverage"] > 0.98
    assert random.scores["dci_informativeness"] > 0.9 and noted(random, "can reward memorising")
    design = np.c_[table, np.ones(3000)]
    errors = design[2000:] @ np.linalg.lstsq(design[:2000], factors[:2000], rcond=None)[0] - factors[2000:]
    assert random.scores["r2"] == pytest.approx(np.mean(1 - (errors**2).mean(axis=0) / factors[2000:].var(axis=0)))


def test_too_few_distinct_rows_leave_our_score_undefined(rng):
    factors = rng.integers(0, [3, 6], (600, 2))
    report = disent.score(codes=rng.normal(size=(3, 6, 5))[tuple(factors.T)], factors=factors, metrics="coverage")
    assert "30 distinct rows, not 18" in report.reasons["coverage"]


def test_chance_keeps_the_repeats(rng):
    rows = np.repeat(np.arange(100), 10)
    checked = disent.audit(
        codes=rng.normal(size=(100, 5))[rows], factors=rng.normal(size=(100, 3))[rows], metrics="mcc"
    )
    alone = disent.audit(codes=rng.normal(size=(100, 5)), factors=rng.normal(size=(100, 3)), metrics="mcc")
    assert checked.chance["mcc_pearson"] == pytest.approx(alone.chance["mcc_pearson"], rel=0.25)
    assert "at_chance" in kinds(checked)


@pytest.mark.parametrize("count", [3, 40])
def test_a_group_never_crosses_a_split_or_a_block(count, rng):
    groups, seen = rng.integers(0, count, 400), []

    def spy(sample):
        seen.append([set(sample.values[side, 0]) for side in (sample.train, sample.test)])
        assert len(sample) == np.isin(groups, sample.values[:, 0]).sum()
        return rng.random()

    names = [f"subject {group}" for group in groups]
    checked = disent.audit(codes=rng.normal(size=400), factors=groups, groups=names, metrics=[spy])
    assert len(seen) >= 4 and checked.report.settings["groups"] == count
    assert all(not train & test and train <= seen[0][0] and test <= seen[0][1] for train, test in seen)
    assert checked.report.settings["train_rows"] == pytest.approx(267, abs=15)


def test_groups_stop_a_leak_that_no_repeat_shows(rng):
    groups, factors = rng.integers(0, 60, 1500), rng.integers(0, 2, (60, 2))
    own = 0.7 * rng.normal(size=(1500, 10))
    arguments = {"factors": factors[groups], "metrics": ["coverage", "dci"]}
    noise = rng.normal(size=(60, 10))[groups] + own
    assert disent.score(codes=noise, **arguments).scores["dci_informativeness"] > 0.75
    grouped = disent.score(codes=noise, groups=groups, **arguments).scores
    assert grouped["dci_informativeness"] < 0.65 and grouped["coverage"] == 0
    good = disent.score(codes=factors[groups] + 0.1 * own[:, :2], groups=groups, **arguments)
    assert good.scores["coverage"] > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "one label for each of the 20 rows"),
        ({"groups": ["a"] * 20}, "1 group"),
        ({"groups": np.arange(20) // 4, "train_rows": 10}, "group of row 10 on both sides"),
    ],
)
def test_bad_groups_are_named(options, message):
    with pytest.raises(DisentError, match=message):
        make_sample(codes=np.arange(20), factors=np.arange(20), **options)


def test_a_group_may_be_spelt_in_two_ways_and_a_row_with_none_is_its_own():
    groups = ["Ann", "ann ", None, "Bo", "", "bo"] + ["Cy"] * 6
    assert make_sample(codes=np.arange(12), factors=np.arange(12), groups=groups).groups[:7].tolist() == [
        0,
        0,
        1,
        2,
        3,
        2,
        4,
    ]


@pytest.mark.parametrize("row", [5, 6])
def test_an_outlier_is_named_and_good_codes_are_not_at_chance(row, rng):
    factors = rng.integers(0, SIZES, (3000, 4))
    codes = (factors - factors.mean(axis=0)) / factors.std(axis=0) + 0.05 * rng.normal(size=factors.shape)
    codes[row] = 1e4
    checked = disent.audit(codes=codes, factors=factors, metrics=["mig", "r2", "coverage"])
    assert kinds(checked) == ["outliers"] and f"Row {row} is an outlier" in checked.findings[0].message
    assert checked.chance["r2"] == pytest.approx(0, abs=0.02)
    assert checked.scores["coverage"] > 0.99


def test_a_rare_class_and_a_sparse_code_are_no_outliers(rng):
    rare = np.arange(3000) < 8
    codes = np.c_[rare + 0.01 * rng.normal(size=3000), (rng.random(3000) < 0.012) * rng.exponential(size=3000)]
    assert not make_sample(codes=codes, factors=rare).outliers.any()
    measured = np.append(rng.normal(size=2999), -999)
    assert np.flatnonzero(make_sample(codes=codes, factors=np.c_[rare, measured]).outliers).tolist() == [2999]


@pytest.mark.parametrize(("rows", "classes", "few"), [(20, 2, True), (300, 50, True), (300, 5, False)])
def test_too_few_rows_are_noted(rows, classes, few, rng):
    report = disent.score(codes=rng.normal(size=(rows, 4)), factors=rng.integers(0, classes, (rows, 2)), metrics="mig")
    assert noted(report, f"{rows} rows are too few") == few


@pytest.mark.parametrize(("kl", "collapsed"), [([0.022] * 9 + [0.002], True), ([2, 2] + [0] * 8, False), (None, False)])
def test_a_posterior_with_almost_no_kl_is_collapsed(kl, collapsed, rng):
    factors = rng.normal(size=(1000, 3))
    checked = disent.audit(codes=factors @ rng.normal(size=(3, 10)), factors=factors, kl=kl, metrics=["mig"])
    assert ("collapsed" in kinds(checked)) == collapsed
    if collapsed:
        assert "0.20 nats in all" in checked.findings[0].message and "Try a smaller beta" in checked.findings[0].message


def test_labels_that_differ_by_rounding_are_one_class_with_a_note(rng):
    labels = rng.integers(0, 4, 400)
    values, codes = (labels + 1) / 10, np.c_[labels, 0 * labels] + 0.1 * rng.normal(size=(400, 2))
    clean, joined, typed = (
        disent.score(codes=codes, factors=np.append(values[:200], rest), metrics="mig")
        for rest in (values[200:], values[200:].astype(np.float32), values[200:].astype(np.float16))
    )
    assert joined.scores == clean.scores and noted(joined, "8 values make 4 classes")
    assert noted(typed, "looks like another") and not noted(clean, "class")


@pytest.mark.parametrize("values", [[1e-9, 1e-8, 1e-3, 1], [1e8, 1e8 + 1, 2e8, 3e8], 1.7e9 + np.arange(4) / 2])
def test_close_values_that_are_really_different_stay_apart(values, rng):
    sample = make_sample(codes=rng.normal(size=400), factors=np.tile(values, 100))
    assert sample.labels.max() == 3
