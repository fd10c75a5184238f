"""Inputs on which other libraries crash or give a wrong number, and values known in closed form."""

import math

import numpy as np
import pytest

import disent
from disent import DisentError
from disent.factors import Factor, FactorSpace
from disent.metrics.interventions import vote_scores
from disent.metrics.udr import udr

STANDARD = ["beta_vae", "factor_vae", "mig", "dci", "mcc", "r2", "sap", "modularity", "explicitness", "irs", "infomec"]
GRID = np.tile(np.indices((3, 4)).reshape(2, -1).T, (30, 1))
PERFECT = GRID.astype(float)


def score(codes, factors=GRID, metrics=STANDARD, **options):
    return disent.score(codes=codes, factors=factors, metrics=metrics, **options)


def noted(report, words):
    return any(words in note for note in report.notes)


def test_a_perfect_code():
    scores = score(PERFECT).scores
    assert scores.pop("sap") > 0.2  # one line for each class cannot pick out the middle ones
    assert scores == pytest.approx(dict.fromkeys(scores, 1.0), abs=0.01)


@pytest.mark.parametrize("codes", [np.c_[np.zeros(len(GRID)), PERFECT], PERFECT * 1e-8, PERFECT * 1e-200])
def test_dci_with_a_dead_column_or_a_tiny_scale(codes):
    assert list(score(codes, metrics="dci").scores.values()) == pytest.approx([1, 1, 1], abs=1e-6)


def test_r2_has_an_intercept():
    assert score(PERFECT - PERFECT.mean(axis=0), metrics="r2").scores["r2"] == pytest.approx(1)


@pytest.mark.parametrize("size", [1e12, 1e200])
def test_one_huge_column(size):
    codes = PERFECT + np.random.default_rng(0).normal(size=GRID.shape)
    plain, huge = score(codes, metrics=["r2", "mcc", "sap"]), score(codes * [size, 1])
    for key in ["r2", "mcc_pearson", "sap_continuous"]:
        assert huge.scores[key] == pytest.approx(plain.scores[key])
    assert set(huge.reasons) == {"beta_vae_score", "sap", "info_c"}
    assert noted(huge, "depend on the codes' scale")


def test_more_codes_than_rows():
    report = score(np.random.default_rng(0).normal(size=(48, 100)), GRID[:48], ["r2", "infomec"])
    assert report.scores["r2"] < 0  # and not clipped
    assert noted(report, "100 codes and only 32 training rows")
    assert "fit any labels" in report.reasons["info_e"]


def test_constant_codes_with_sorted_rows():
    report = score(np.full((len(GRID), 2), 0.1), np.sort(GRID, axis=0))
    for key in ["mcc_spearman", "mcc_pearson", "mig", "modularity", "factor_vae_score", "sap", "sap_continuous"]:
        assert report.scores[key] == 0
    assert report.scores["explicitness"] == 0.5
    assert set(report.reasons) == {"dci_disentanglement", "dci_completeness", "irs", "info_m", "info_c", "info_e"}


@pytest.mark.parametrize(
    ("codes", "factors", "undefined"),
    [
        (PERFECT, GRID[:, 0], {"beta_vae_score", "factor_vae_score", "dci_disentanglement", "modularity", "info_m"}),
        (PERFECT[:, 0], GRID, {"mig", "dci_completeness", "sap", "sap_continuous", "info_c"}),
    ],
)
def test_one_factor_or_one_code(codes, factors, undefined):
    report = score(codes, factors)
    assert {key for key, value in report.scores.items() if math.isnan(value)} == undefined == set(report.reasons)
    assert all("only one" in reason for reason in report.reasons.values())
    assert report.scores["mcc_pearson"] == pytest.approx(1)


def test_a_constant_factor_is_left_out():
    report = score(PERFECT, np.c_[np.ones(len(GRID)), GRID], ["mig", "mcc"], factor_names=["colour", "a", "b"])
    assert list(report.scores.values()) == pytest.approx([1, 1, 1])
    assert report.factor_names == ["a", "b"] and noted(report, "left out: colour")


def test_an_unordered_factor():
    codes = np.c_[GRID[:, 0], np.array([1, 3, 0, 2])[GRID[:, 1]]]
    report = score(codes, metrics=["mig", "mcc"], kinds=["ordered", "categorical"])
    assert (report.scores["mig"], report.scores["mcc_pearson"]) == pytest.approx((1, 0.5))
    assert noted(report, "does not suit f1 (its classes have no order)")


def test_unevenly_spaced_classes_keep_their_values():
    sizes = 4.0**GRID
    assert list(score(sizes, sizes, ["mcc", "r2"]).scores.values()) == pytest.approx([1, 1, 1])


def test_continuous_factors():
    factors = np.random.default_rng(0).uniform(size=(900, 2))
    report = score(4 * factors, factors, kinds=["continuous", "periodic"])
    assert not report.reasons and noted(report, "20 bins")
    for key in ["dci_disentanglement", "dci_informativeness", "factor_vae_score", "sap_continuous"]:
        assert report.scores[key] == pytest.approx(1, abs=0.01)


def test_sorted_rows_under_a_fixed_split():
    rows = np.argsort(GRID[:, 0])
    report = score(PERFECT[rows], GRID[rows], ["mig", "r2", "dci"], train_rows=240)
    assert report.scores["mig"] == pytest.approx(1)
    assert "sorted" in report.reasons["r2"] and "sorted" in report.reasons["dci_informativeness"]
    assert noted(score(PERFECT[rows], GRID[rows], "dci", train_rows=200), "in the test rows only")


def test_regrouping_dependent_factors_says_so():
    factors = GRID[GRID[:, 0] != GRID[:, 1]]
    assert noted(score(factors, factors, "factor_vae"), "f0 and f1 are dependent")
    assert not noted(score(PERFECT, GRID, "factor_vae"), "dependent")


def test_interventions_skip_a_constant_factor_and_check_the_encoder():
    space, done = FactorSpace(Factor("colour", 1), Factor("a", 3), Factor("b", 4)), []
    few = {"train_votes": 40, "test_votes": 20}
    scores = vote_scores(lambda classes: classes, space, **few, progress=lambda _, share: done.append(share))
    assert scores == {"beta_vae_score": 1, "factor_vae_score": 1} and done[-1] == 1
    assert vote_scores(lambda classes: classes * 1e-3, space, **few)["factor_vae_score"] == 0
    with pytest.raises(DisentError, match="encoder's output has NaN"):
        vote_scores(lambda classes: classes * np.nan, space, **few)


def test_udr():
    a, b = np.indices((2, 2)).reshape(2, -1).repeat(5, axis=1)
    aligned, kl = np.c_[a, b, a + b], [1, 1, 0.001]
    rotated = np.c_[a + b, a - b, a]  # every correlation is √½, so max² / sum is √⅛
    assert udr([aligned, -np.exp(aligned[:, ::-1]), aligned, rotated], [kl, kl[::-1], kl, kl]) == pytest.approx(
        [1, 1, 1, math.sqrt(1 / 8)]
    )
    assert udr([aligned, aligned], [kl, [0, 0, 0]]).tolist() == [0, 0]
    with pytest.raises(DisentError, match="two or more"):
        udr([aligned], [kl])
    with pytest.raises(DisentError, match="same"):
        udr([aligned, aligned[:12]], [kl, kl])
