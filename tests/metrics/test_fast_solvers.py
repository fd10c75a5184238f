"""The solvers written for speed, against scikit-learn on problems small enough for it."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.special import digamma
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.feature_selection import mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import disent
from disent.metrics.solvers import boosting
from disent.metrics.solvers.boosting import Booster
from disent.metrics.solvers.columns import standardize
from disent.metrics.solvers.logistic import fit_logistic
from disent.metrics.solvers.neighbours import neighbour_information

TRAIN, TEST = np.arange(1500), np.arange(1500, 2000)
FAMILY = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "benchmarks" / "solvers.py"))
STORED = json.loads(FAMILY["STORED"].read_text())


@pytest.mark.parametrize("label", STORED)
@pytest.mark.slow
def test_scores_are_scikit_learns_on_awkward_inputs(label):
    name, seed = label.split(": ")
    ours = disent.score(**FAMILY["draw"](name, int(seed)), metrics=FAMILY["METRICS"]).scores
    for key, values in STORED[label].items():
        if not (name == "few rows" and key in ("info_m", "info_c")):  # see the test of the definition, below
            assert ours[key] == pytest.approx(np.mean(values), abs=FAMILY["allowance"](key, values)), key


def test_info_e_bounds_the_cost_of_an_outlier_as_log_loss_does():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 2000)
    codes = (labels + 0.3 * rng.normal(size=2000))[:, None]
    codes[labels.argmin()] = 30  # far on the wrong side
    model = LogisticRegression(C=np.inf, class_weight="balanced").fit(codes, labels)
    expected = 1 - log_loss(labels, model.predict_proba(codes)) / np.log(2)
    found = disent.score(codes=codes, factors=labels, metrics="infomec").scores["info_e"]
    assert found == pytest.approx(expected, abs=0.001)


def test_neighbour_information_follows_its_definition_on_few_rows():
    """In a class of under 22 rows, scikit-learn's rounding sometimes counts the k-th neighbour as a closer one."""
    arrays = FAMILY["draw"]("few rows", 1)
    codes, labels = standardize(arrays["codes"]), arrays["factors"][:, 2]
    sizes = np.bincount(labels)[labels]
    k = np.minimum(10, sizes - 1)
    for code, found in zip(codes.T, neighbour_information(codes, labels[:, None], 10, 0)[:, 0], strict=True):
        distances = np.abs(code[:, None] - code)
        radius = np.sort(np.where(labels[:, None] == labels, distances, np.inf))[np.arange(len(code)), k]
        closer = (distances < radius[:, None]).sum(axis=1)
        expected = digamma(len(code)) + np.mean(digamma(k) - digamma(sizes) - digamma(closer))
        assert found == pytest.approx(max(expected, 0), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4, None])
@pytest.mark.parametrize("more_values_than_bins", [False, True])
def test_boosting_is_the_same_algorithm(classes, more_values_than_bins):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, size=(2000, 4)).astype(float)
    if more_values_than_bins:  # two codes can then cut off the same few rows, and the seed picks one
        codes[:, :2] += rng.random((2000, 2)).astype(np.float32)
    target = codes[:, 0] + np.sin(codes[:, 1]) * codes[:, 2] / 2 + rng.normal(0, 2, 2000)
    booster = Booster(codes, TRAIN, TEST, seed=0)
    if classes:
        target = target.argsort().argsort() * classes // 2000
    importance, predicted = (booster.classify if classes else booster.regress)(target[TRAIN], stages=30)
    model = GradientBoostingClassifier if classes else GradientBoostingRegressor
    model = model(n_estimators=30, random_state=0).fit(codes[TRAIN], target[TRAIN])
    np.testing.assert_allclose(importance, model.feature_importances_, atol=1e-3 if more_values_than_bins else 1e-4)
    assert np.isclose(predicted, model.predict(codes[TEST]), atol=1e-4).mean() > 0.99


def test_copies_of_a_code_share_its_importance():
    labels = np.random.default_rng(0).integers(0, 8, 2000)
    importance, _ = Booster(np.c_[labels, -2.0 * labels], TRAIN, TEST, seed=0).classify(labels[TRAIN], stages=30)
    assert importance == pytest.approx([0.5, 0.5], abs=0.15)


def test_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    factors = rng.integers(0, [2, 5, 3], size=(300, 3))
    codes = factors @ rng.normal(size=(3, 4)) + rng.normal(size=(300, 4))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert boosting.thread_limit() == 1
    alone = disent.score(codes=codes, factors=factors, metrics=["dci"]).to_dict()
    monkeypatch.setattr(boosting, "thread_limit", lambda: 3)
    assert disent.score(codes=codes, factors=factors, metrics=["dci"]).to_dict() == alone


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.6, 0.25, 0.1, 0.05]])
@pytest.mark.parametrize(("penalty", "balanced"), [(1, False), (0, True)])
@pytest.mark.parametrize("scale", [0.05, 1, 30])
def test_probabilities_are_those_of_logistic_regression(shares, penalty, balanced, scale):
    rng = np.random.default_rng(0)
    labels = 2 * rng.choice(len(shares), 300, p=shares)
    features = scale * (labels[:, None] * [0.5, -0.2, 0] + rng.normal(size=(300, 3)))
    model = LogisticRegression(C=1 if penalty else np.inf, class_weight="balanced" if balanced else None)
    ours = fit_logistic(features, labels, penalty=penalty, balanced=balanced).log_probabilities(features)
    np.testing.assert_allclose(np.exp(ours), model.fit(features, labels).predict_proba(features), atol=0.005)


def test_neighbour_information_with_rare_classes():
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(0, 3, 500), [3] * 4, 7]
    codes = standardize(labels[:, None] * [1, 0.2, 0] + rng.normal(size=(505, 3)))
    expected = mutual_info_classif(codes, labels, n_neighbors=10, random_state=0)
    np.testing.assert_allclose(neighbour_information(codes, labels[:, None], 10, 0)[:, 0], expected, atol=2e-3)
