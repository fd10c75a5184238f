"""Downstream accuracy and unfairness, against scikit-learn and closed forms."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.ensemble import GradientBoostingClassifier

import disent
from disent import DisentError
from disent.metrics import score_keys

MIXTURE = np.array([[1, 0.6, 0], [0.5, -1, 0.3], [0, 0.8, 1]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def unfairness(**arguments):
    return disent.score(metrics="unfairness", **arguments)


def test_neither_runs_unless_it_is_named():
    assert not {"unfairness", "downstream_10"} & set(score_keys())


@pytest.mark.parametrize(("rows", "within"), [(10, 0.03), (100, 0.01)])
@pytest.mark.slow
def test_accuracy_is_scikit_learns(rows, within, rng):
    factors = rng.integers(0, [2, 3], (rows + 1000, 2))
    codes = factors @ MIXTURE[:2] + 0.4 * rng.normal(size=(len(factors), 3))
    report = disent.score(codes=codes, factors=factors, train_rows=rows, metrics="downstream")
    fit = GradientBoostingClassifier(random_state=0).fit
    expected = [fit(codes[:rows], y[:rows]).score(codes[rows:], y[rows:]) for y in factors.T]
    assert list(report.per_factor[f"downstream_{rows}"].values()) == pytest.approx(expected, abs=within)
    assert report.reasons[f"downstream_{10 * rows}"] == f"there are only {rows:,} training rows"
    assert "downstream_efficiency" in report.reasons


@pytest.mark.slow
def test_accuracy_rises_to_the_bayes_rate_and_the_audit_knows_chance(rng):
    labels = rng.integers(0, 2, 15_000)
    checked = disent.audit(codes=2 * labels + rng.normal(size=15_000), factors=labels, metrics="downstream")
    scores = checked.scores
    assert scores["downstream_10000"] == pytest.approx(ndtr(1), abs=0.015)
    assert scores["downstream_100"] < scores["downstream_10000"]
    assert scores["downstream_efficiency"] == scores["downstream_100"] / scores["downstream_10000"]
    assert checked.chance["downstream_10000"] == pytest.approx(0.5, abs=0.02)
    assert checked.intervals["downstream_1000"][0] < scores["downstream_1000"] < checked.intervals["downstream_1000"][1]
    flagged = {key for finding in checked.findings for key in finding.metrics}
    assert not flagged & {"downstream_1000", "downstream_10000", "downstream_efficiency"}


def test_noise_is_at_chance_and_a_single_class_is_predicted(rng):
    factors = np.c_[rng.integers(0, 4, 1500), np.arange(1500) == 1499]
    checked = disent.audit(codes=rng.normal(size=(1500, 2)), factors=factors, train_rows=1000, metrics="downstream")
    assert checked.report.per_factor["downstream_1000"] == {"f0": pytest.approx(0.25, abs=0.06), "f1": 499 / 500}
    (finding,) = (finding for finding in checked.findings if finding.kind == "at_chance")
    assert finding.metrics == ["downstream_100", "downstream_1000"]  # ten rows are too few to tell


@pytest.mark.slow
def test_unfairness_is_that_of_scikit_learns_trees(rng):
    sizes = [2, 3, 4]
    factors = rng.integers(0, sizes, (700, 3))

    def encode(classes):
        return classes @ MIXTURE[:, :2]

    codes = encode(factors) + 0.3 * rng.normal(size=(700, 2))
    models = [GradientBoostingClassifier(random_state=0).fit(codes[:600], y[:600]) for y in factors.T]
    distances = np.zeros((3, 3))
    for target, sensitive in permutations(range(3), 2):
        shares = []
        for value in range(sizes[sensitive]):
            predicted = models[target].predict(encode(np.where(np.arange(3) == sensitive, value, factors[600:])))
            shares.append([np.mean(predicted == label) for label in range(sizes[target])])
        distances[target, sensitive] = np.mean([np.abs(each - np.mean(shares, axis=0)).sum() / 2 for each in shares])
    report = unfairness(codes=codes, factors=factors, encode=encode, train_rows=600)
    assert list(report.per_factor["unfairness"].values()) == pytest.approx(distances.sum(axis=1) / 2, abs=0.005)
    assert report.scores["unfairness"] > 0.05 and not report.about["unfairness"]["higher_is_better"]


@pytest.mark.parametrize("classes", [2, 5])
def test_a_factor_guessed_from_a_correlated_one_is_wholly_unfair(classes, rng):
    """The prediction is then the sensitive class itself, at a distance of 1 − 1/k from the pooled histogram."""
    kept = rng.integers(0, classes, 900)
    factors = np.c_[kept, np.where(rng.random(900) < 0.7, kept, rng.integers(0, classes, 900))]
    dropped = unfairness(codes=kept, factors=factors, encode=lambda rows: rows[:, 0])
    assert dropped.per_factor["unfairness"] == {"f0": 0, "f1": pytest.approx(1 - 1 / classes)}
    assert unfairness(codes=factors, factors=factors, encode=np.asarray).scores["unfairness"] == pytest.approx(0)


def test_a_full_grid_needs_no_encoder(rng):
    factors = rng.permutation(list(product([0.1, 0.5], range(4), range(12))))
    codes = factors @ MIXTURE[:, :2]
    looked_up = unfairness(codes=codes, factors=factors).scores
    assert looked_up == unfairness(codes=codes, factors=factors, encode=lambda rows: rows @ MIXTURE[:, :2]).scores
    assert looked_up["unfairness"] > 0.05
    for rows in (np.arange(95), np.arange(96) % 95):
        assert "needs true interventions" in unfairness(codes=codes[rows], factors=factors[rows]).reasons["unfairness"]


def test_the_encoder_gets_factors_as_they_were_given(rng):
    table = pd.DataFrame({"same": 7, "id": range(200), "pet": rng.choice(["cat", "dog"], 200), "x": rng.random(200)})

    def encode(rows):
        assert set(rows[:, 0]) == {7} and len(set(rows[:, 1])) > 50
        return np.c_[rows[:, 2] == "cat", rows[:, 3]].astype(float)

    arguments = {"codes": encode(table.to_numpy()), "factors": table, "exclude": "id", "encode": encode}
    checked = disent.audit(**arguments, metrics="unfairness", perfect=True)
    assert checked.report.per_factor["unfairness"]["pet"] == 0 and checked.scores["unfairness"] < 0.02
    assert np.isnan([checked.chance["unfairness"], *checked.intervals["unfairness"]]).all()


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        ("a name", "must be a function"),
        (lambda rows: rows[:, :1], "returned 1 columns, but codes has 2"),
        (lambda rows: rows[1:], "returned 199 rows for 200"),
        (lambda rows: rows * np.nan, "the encoder's output"),
    ],
)
def test_a_bad_encoder_is_named(encode, message, rng):
    factors = rng.integers(0, 2, (60, 2))
    with pytest.raises(DisentError, match=message):
        unfairness(codes=factors, factors=factors, encode=encode)
