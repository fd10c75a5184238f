"""What must not move a score."""

from functools import cache

import numpy as np
import pytest

import disent

pytestmark = pytest.mark.slow

STANDARD = ["beta_vae", "factor_vae", "mig", "dci", "mcc", "r2", "sap", "modularity", "explicitness", "irs", "infomec"]


@cache
def case():
    rng = np.random.default_rng(0)
    factors = np.c_[rng.integers(0, [2, 4], size=(300, 2)), rng.normal(size=300)]
    codes = factors @ (np.eye(3, 4) + 0.3 * rng.normal(size=(3, 4))) + 0.3 * rng.normal(size=(300, 4))
    return codes, factors, disent.score(codes=codes, factors=factors, metrics=STANDARD)


# Each change, with the scores that depend on it by their definitions.
CHANGES = {
    "column order": (lambda z, y: (z[:, [2, 0, 3, 1]], y[:, [1, 2, 0]]), set()),
    "sign": (lambda z, y: (z * [-1, 1, -1, 1], y), set()),
    "offset": (lambda z, y: (z + np.array([100, -7, 0, 3]), y + 5), {"sap"}),
    "common scale": (lambda z, y: (z * 1e-6, y * 10), {"beta_vae_score", "factor_vae_score", "sap"}),
    "scale": (lambda z, y: (z * [1e4, 1, 0.5, 30], y), {"beta_vae_score", "sap", "irs", "info_m", "info_c"}),
    # A constant code still classifies at chance, which can be second best in `sap`.
    "constant columns": (
        lambda z, y: (np.insert(z, [0, 2], [0, 0.1], axis=1), y),
        {"dci_completeness", "modularity", "sap"},
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_scores_do_not_move(name):
    codes, factors, before = case()
    change, exempt = CHANGES[name]
    codes, factors = change(codes, factors)
    after = disent.score(codes=codes, factors=factors, metrics=STANDARD).scores
    for key in before.scores.keys() - exempt:
        iterative = key in ("beta_vae_score", "explicitness", "info_e")  # stopped at a tolerance
        assert after[key] == pytest.approx(before.scores[key], abs=1e-3 if iterative else 1e-7), key


def test_scores_lie_in_their_declared_ranges():
    report = case()[2]
    for key, value in report.scores.items():
        low, high = report.about[key]["range"]
        assert low <= value <= high and report.about[key]["source"]
    assert {matrix.shape for matrix in report.matrices.values()} == {(4, 3)}
    for key in report.per_factor.keys() - {"dci_completeness"}:
        assert np.mean(list(report.per_factor[key].values())) == pytest.approx(report.scores[key])


def test_a_score_does_not_depend_on_the_other_metrics_chosen():
    codes, factors, report = case()
    assert disent.score(codes=codes, factors=factors, metrics=STANDARD[::-1]).scores == report.scores
    assert disent.score(codes=codes, factors=factors, metrics="r2", seed=1).scores["r2"] != report.scores["r2"]
