"""The audit's findings, chance levels and intervals, and its written forms."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import disent
from disent import DisentError
from disent.auditing.running import audit_sample
from disent.metrics import About, make_sample, metric
from disent.stress import case


def kinds(**arguments):
    return {finding.kind for finding in disent.audit(metrics=["mcc"], **arguments).findings}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        (case("independent", "scaled"), set()),
        (case("correlated", "scaled"), {"dependent_factors"}),
        (case("correlated", "scaled", rho=0.99), {"dependent_factors"}),
        (case("redundant", "dropped", keep=4), {"dependent_factors", "redundant_factors"}),
        (case("jointly_redundant", "scaled"), {"dependent_factors", "redundant_factors"}),
        (case("independent", "dropped"), {"missing_factors"}),
        (case("correlated", "dropped", keep=4, rho=0.9), {"dependent_factors", "missing_factors"}),
        (case("independent", "copied"), {"overcomplete"}),
        (case("independent", "mixed"), {"mixed_codes"}),
        (case("independent", "wide_mixed"), {"mixed_codes", "overcomplete"}),
        (case("independent", "warped"), {"nonlinear_codes"}),
        (case("independent", "scaled", rows=60), {"few_samples"}),
        (case("independent", "gaussian_noise"), {"missing_factors", "at_chance"}),
    ],
    ids=lambda value: f"{value.distribution}-{value.encoder}" if hasattr(value, "encoder") else "",
)
def test_exactly_the_failed_assumptions_are_found(situation, expected):
    assert kinds(**situation.draw(0)) == expected


def test_only_factors_with_three_unordered_classes_are_unordered():
    factors = np.random.default_rng(0).integers(0, [2, 5], (1000, 2))
    assert kinds(codes=factors, factors=factors, kinds=["categorical", "ordered"]) == set()
    assert kinds(codes=factors, factors=factors, kinds=["ordered", "periodic"]) == {"unordered_factors"}


def test_dependence_between_classes_is_found_without_any_correlation():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 3, 1500)
    factors = np.column_stack([first, (first == 1) ^ (rng.random(1500) < 0.2)])
    assert "dependent_factors" in kinds(codes=factors, factors=factors)


@pytest.mark.slow
def test_a_clean_case_raises_nothing_with_every_metric():
    checked = disent.audit(**case("independent", "scaled", 600, d=2).draw(0))
    assert checked.findings == []
    assert any("on SAP" in note and "does not suit" in note for note in checked.report.notes)
    assert any("More rows can move DCI disentanglement" in note for note in checked.report.notes)
    assert checked.scores.keys() == checked.chance.keys() == checked.intervals.keys()
    assert all(low <= checked.scores[key] <= high for key, (low, high) in checked.intervals.items())


def test_a_finding_names_the_evidence_the_scores_and_the_direction():
    (finding,) = disent.audit(
        **case("correlated", "scaled", 6000, d=2, rho=0.8).draw(0), metrics=["mig", "r2"]
    ).findings
    assert finding.metrics == ["r2", "mig"]
    assert "Linear R² too high. This makes MIG unreliable. If you can" in finding.message
    assert "MIG unreliable" in finding.summary and "Linear" not in finding.summary
    assert float(finding.message.split("R² of ")[1][:4]) == pytest.approx(0.8**2, abs=0.03)


def test_dependence_raises_the_mig_of_mixed_codes_and_the_finding_says_so():
    independent, dependent = (
        disent.audit(**case("correlated", "rotated", 3000, d=2, rho=rho).draw(0), metrics=["mig"]) for rho in (0, 0.9)
    )
    assert dependent.scores["mig"] > independent.scores["mig"] + 0.1
    assert "MIG unreliable" in dependent.findings[0].message


@pytest.mark.slow
def test_chance_and_width_match_the_theory_of_one_correlation():
    rows, rho = 400, 0.6
    draws = (case("correlated", "scaled", rows, d=2, rho=rho).draw(seed)["factors"] for seed in range(60))
    audits = [disent.audit(codes=pair[:, :1], factors=pair[:, 1:], metrics=["mcc"]) for pair in draws]
    assert np.mean([a.chance["mcc_pearson"] for a in audits]) == pytest.approx(math.sqrt(2 / math.pi / rows), rel=0.1)
    low, high = np.array([a.intervals["mcc_pearson"] for a in audits]).T
    assert np.mean((low <= rho) & (rho <= high)) >= 0.9
    # The t distribution and the allowance for bias make it a little wider than the normal one.
    assert 1 < np.mean(high - low) / (2 * 1.96 * (1 - rho**2) / math.sqrt(rows)) < 1.3


def test_resampling_never_repeats_a_row_or_moves_it_across_the_split():
    seen = []

    def spy(sample):
        seen.append((sample.values[sample.train, 0], sample.values[sample.test, 0]))
        return len(seen) ** 0.5

    rows = np.arange(300.0)[:, None]
    disent.audit(codes=rows, factors=rows, metrics=[spy], train_rows=200)
    assert len(seen) >= 6
    for train, test in seen:
        assert train.max() < 200 <= test.min()
        assert len({*train, *test}) == len(train) + len(test)


def message(checked, kind):
    return next(finding.message for finding in checked.findings if finding.kind == kind)


def test_independent_factors_that_are_mostly_zero_are_not_called_dependent():
    rng = np.random.default_rng(0)
    factors = rng.random((1500, 4)) * (rng.random((1500, 4)) > 0.8)
    assert kinds(codes=factors, factors=factors) == set()


def test_a_factor_that_is_only_predicted_through_another_is_not_said_to_be_unexplained():
    checked = disent.audit(**case("correlated", "dropped", d=3, keep=2, rho=0.8).draw(0), metrics="r2")
    said = message(checked, "missing_factors")
    assert "hardly better than the other factors" in said and "little or nothing" not in said
    assert float(said.split("R² ")[1][:4]) == pytest.approx(checked.report.per_factor["r2"]["f2"], abs=0.02)


def test_a_score_far_above_every_shuffle_is_not_at_chance_however_unsteady_it_is():
    def unsteady(sample):
        follows = abs(np.corrcoef(sample.codes[:, 0], sample.values[:, 0])[0, 1]) > 0.5
        return follows * (0.54 if len(sample) == 400 else sample.values[0, 0])

    factors = np.random.default_rng(0).normal(size=(400, 2))
    checked = disent.audit(codes=factors, factors=factors, metrics=[unsteady])
    assert (checked.scores["unsteady"], checked.chance["unsteady"]) == (0.54, 0)
    assert "at_chance" not in [finding.kind for finding in checked.findings]
    assert not any("Shuffled" in note for note in checked.report.notes)


def test_wide_codes_are_said_to_overfit_and_outliers_are_not_blamed():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(300, 8))
    codes = hidden @ rng.normal(size=(8, 180)) + rng.normal(size=(300, 180))
    codes[0, 0] = 100
    checked = disent.audit(codes=codes, factors=hidden[:, :2] + 0.6 * rng.normal(size=(300, 2)), metrics="r2, ridge")
    assert checked.scores["r2"] < 0 and checked.scores["r2_ridge"] == pytest.approx(1 / 1.36, abs=0.1)
    assert (checked.findings[0].kind, checked.findings[0].metrics) == ("overfitting", ["r2"])
    assert not {"outliers", "at_chance"} & {finding.kind for finding in checked.findings}


def test_few_labels_are_said_to_overfit_however_many_rows_have_another_factor():
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(1000, 25))
    factors = codes[:, :2] + rng.normal(size=(1000, 2))
    factors[48:, 0] = np.nan
    found = disent.audit(codes=codes, factors=factors, metrics="r2, ridge").findings
    assert found[0].kind == "overfitting" and "at_chance" not in [each.kind for each in found if "r2" in each.metrics]


def test_a_curve_bears_on_mig_only_if_it_crowds_the_bins():
    factors = np.random.default_rng(0).integers(0, 10, (1000, 2))
    folded, crowded = (
        disent.audit(codes=z, factors=factors, metrics="mig") for z in ((factors + 3) % 10, 3.0**factors)
    )
    assert folded.scores["mig"] == pytest.approx(1, abs=0.02) and crowded.scores["mig"] < 0.6
    assert [(each.kind, each.metrics, each.summary) for each in folded.findings] == [("nonlinear_codes", [], "")]
    assert "MIG too low" in crowded.findings[0].summary


def test_a_quick_audit_scores_a_slow_metric_twice_on_few_rows():
    rows = []

    def slow(sample):
        rows.append(len(sample))
        return abs(np.corrcoef(sample.codes[:, 0], sample.values[:, 0])[0, 1])

    sample = make_sample(**case("independent", "dropped", 6000, d=3).draw(0))
    checked, full = audit_sample(sample, [slow, "mig"], perfect=True, quick=True), audit_sample(sample, "mig")
    assert rows == [6000, 1500, 1500] and np.isnan(checked.intervals["slow"]).all()
    assert checked.chance["slow"] < 0.08 and checked.perfect["slow"] == pytest.approx(1)
    assert checked.intervals["mig"] == full.intervals["mig"] and checked.findings == full.findings


def test_unordered_factors_are_mentioned_once_and_only_beside_a_score_that_fits_a_line():
    factors = np.random.default_rng(0).integers(0, 5, (600, 2))
    linear, binned = (
        disent.audit(codes=factors, factors=factors, kinds="categorical", metrics=m) for m in ("r2", "mig")
    )
    assert "straight line" in message(linear, "unordered_factors")
    assert linear.report.notes == binned.findings == [] and not linear.findings[0].summary


def test_lower_can_be_better():
    @metric({"error": About("Error", range=(0, math.inf), higher_is_better=False)})
    def error(sample):
        return np.abs(sample.codes - sample.values).mean()

    factors = np.random.default_rng(0).normal(size=(1000, 2))
    assert disent.audit(codes=factors, factors=factors, metrics=[error]).findings == []
    assert disent.audit(codes=factors[::-1], factors=factors, metrics=[error]).findings[-1].kind == "at_chance"


def test_a_perfect_code_on_dsprites_has_mig_0_90():
    rng = np.random.default_rng(0)
    factors = rng.integers(0, [3, 6, 40, 32, 32], (15_000, 5))
    checked = disent.audit(codes=rng.normal(size=(15_000, 2)), factors=factors, metrics=["mig"], perfect=True)
    assert checked.perfect["mig"] == pytest.approx(0.90, abs=0.01)


def test_a_report_is_reused_and_checked():
    arguments = case("independent", "mixed", 300).draw(0)
    report = disent.score(**arguments, metrics=["mig"])
    again = disent.audit(**arguments, report=report)
    assert again.report is report
    assert again.to_dict() == disent.audit(**arguments, metrics=["mig"]).to_dict()
    with pytest.raises(DisentError, match="it has seed 0, not 1"):
        disent.audit(**arguments, report=report, seed=1)
    with pytest.raises(DisentError, match="it has scores"):
        disent.audit(**arguments, report=report, metrics=["mcc"])


def test_an_undefined_score_is_null_with_its_reason():
    checked = disent.audit(**case("independent", "dropped", keep=1).draw(0), metrics=["mig"])
    written = json.loads(json.dumps(checked.to_dict(), allow_nan=False))
    assert (written["scores"], written["intervals"]) == ({"mig": None}, {"mig": [None, None]})
    assert written["findings"][0].keys() == {"kind", "metrics", "message", "summary"}
    assert "mig is undefined" in checked.to_markdown()


def test_names_stay_text_in_markdown():
    from markdown import markdown  # TensorBoard's renderer

    name = "<b>x</b> | *y* [z](w)\n# _v_"
    arrays = case("independent", "dropped", d=3).draw(0)
    text = disent.audit(**arrays, metrics=["mcc"], factor_names=["a", "b", name]).to_markdown()
    page = markdown(text, extensions=["tables"])
    assert page.count("<tr>") == 3
    assert not any(tag in page for tag in ("<b>", "<em>", "<a ", "<h1"))


def test_progress_rises_to_one():
    done = []
    arrays = case("independent", "scaled", 100).draw(0)
    disent.audit(**arrays, metrics=["mig", "r2"], perfect=True, progress=lambda _, share: done.append(round(share, 6)))
    assert done == sorted(done)
    assert done[-1] == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    rows=st.sampled_from([10, 13, 31, 90, 250]),
    shape=st.tuples(st.integers(1, 12), st.integers(1, 4)),
    kind=st.sampled_from(["categorical", "ordered", "continuous", "periodic"]),
    classes=st.integers(2, 5),
    copy=st.booleans(),
    scale=st.sampled_from([0, 1e-200, 1, 1e200]),
    test_rows=st.sampled_from([None, 2, -2]),
)
def test_odd_samples_give_a_consistent_audit(rows, shape, kind, classes, copy, scale, test_rows):
    rng = np.random.default_rng(rows)
    factors = np.sort(rng.integers(0, classes, (rows, shape[1])), axis=0 if copy else 1)
    factors[:2] = [[0], [1]]
    codes = scale * factors @ rng.integers(-1, 2, shape).T
    train_rows = test_rows and -test_rows % rows
    metrics = ["mcc", "r2", "coverage"][: 3 if rows >= 30 else 2]
    checked = disent.audit(codes=codes, factors=factors, kinds=kind, metrics=metrics, train_rows=train_rows)
    json.dumps(checked.to_dict(), allow_nan=False)
    assert "coverage" in checked.report.reasons or 0 <= checked.scores.get("coverage", 0) <= 1
    for key, (low, high) in checked.intervals.items():
        assert math.isnan(low) or low <= checked.scores[key] <= high
    assert not any("nan" in finding.message for finding in checked.findings)
