"""Purity × coverage against closed forms, its four properties, and the reference arrays."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr

import disent
from disent.stress import DISTRIBUTIONS, case

REFERENCE = Path(__file__).parents[2] / "data" / "reference"


def report(**arguments):
    return disent.score(metrics=["purity_coverage"], **arguments)


def value(**arguments):
    return report(**arguments).scores["purity_coverage"]


def of(*names, seed=0, **settings):
    return value(**case(*names, **settings).draw(seed))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("rho", [0, 0.9])
@pytest.mark.parametrize("degrees", [0, 10, 30, 45])
def test_a_rotation_has_purity_cos_of_twice_its_angle(degrees, rho):
    scores = report(**case("correlated", "rotated", 3000, d=4, degrees=degrees, rho=rho).draw(0)).scores
    assert scores["purity"] == pytest.approx(np.cos(np.radians(2 * degrees)), abs=0.04)
    assert scores["coverage"] > 0.99


@pytest.mark.parametrize("rho", [0, 0.9])
def test_noise_lowers_coverage_to_the_signals_share(rho, rng):
    factors = case("correlated", "scaled", 6000, d=3, rho=rho).draw(0)["factors"]
    scores = report(codes=factors + 0.5 * rng.normal(size=factors.shape), factors=factors).scores
    assert scores["coverage"] == pytest.approx(1 / (1 + 0.5**2), abs=0.03)
    assert scores["purity"] > 0.98


def test_a_fixed_mixture_does_not_move_with_correlation():
    assert np.ptp([of("correlated", "mixed", rho=rho) for rho in (0, 0.5, 0.95)]) <= 0.05


@pytest.mark.parametrize("distribution", ["independent", "correlated"])
@pytest.mark.parametrize("keep", [1, 3, 4])
def test_it_counts_the_factors_kept(distribution, keep):
    assert of(distribution, "dropped", keep=keep) == pytest.approx(keep / 5, abs=0.01)


@pytest.mark.parametrize(("distribution", "parents"), [("redundant", ["f0"]), ("jointly_redundant", ["f0", "f1"])])
def test_a_redundant_factor_needs_no_code(distribution, parents):
    found = report(**case(distribution, "dropped", keep=4).draw(0))
    assert found.scores["purity_coverage"] > 0.99
    assert found.settings["purity_coverage"]["redundant_factors"] == {"f4": parents}


def test_the_order_of_the_factors_does_not_matter():
    arrays = case("jointly_redundant", "mixed").draw(0)
    assert value(codes=arrays["codes"], factors=arrays["factors"][:, ::-1]) == pytest.approx(value(**arrays), abs=0.02)


def test_a_class_needs_no_code_for_its_superclass(rng):
    fine, other = rng.integers(0, 12, (2, 900))
    factors = np.column_stack([fine % 3, fine, other])
    assert value(codes=factors[:, 1:], factors=factors, kinds="categorical") > 0.99


@pytest.mark.parametrize("encoder", ["copied", "warped_copies", "spread"])
def test_pure_codes_stay_high_at_any_width(encoder):
    assert min(of("independent", encoder, ratio=ratio) for ratio in (1, 2, 10)) > 0.9


@pytest.mark.parametrize(("rows", "ratio"), [(30, 1), (50, 40), (1000, 10)])
def test_noise_scores_zero(rows, ratio):
    assert max(of("independent", "gaussian_noise", rows, ratio=ratio, seed=seed) for seed in range(5)) <= 0.03


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_monotone_codes_score_one(distribution):
    assert of(distribution, "warped") > 0.99


@pytest.mark.parametrize("encode", [lambda z: 1 / z, lambda z: (ndtr(z) + 0.3) % 1, lambda z: z * [1e-150, 1, 1e150]])
def test_any_one_to_one_code_scores_high(encode, rng):
    factors = rng.normal(size=(1000, 3))
    assert value(codes=encode(factors), factors=factors) >= 0.95


@pytest.mark.parametrize("kind", ["categorical", "ordered", "periodic"])
def test_relabelled_classes_score_one(kind, rng):
    factors = rng.integers(0, 40, (1500, 3))
    assert value(codes=rng.permutation(40)[factors], factors=factors, kinds=kind) > 0.99


def test_copies_of_a_pure_code_add_nothing():
    arrays = case("independent", "mixed").draw(1)
    padded = [np.hstack([arrays["codes"], *[arrays["factors"][:, :1]] * copies]) for copies in (1, 20)]
    once, often = (value(codes=codes, factors=arrays["factors"]) for codes in padded)
    assert often == pytest.approx(once, abs=0.005)


def test_collapsed_latents_are_left_out(rng):
    factors = rng.normal(size=(1000, 3))
    mixtures = factors @ rng.normal(size=(3, 4))
    by_spread = report(codes=np.hstack([factors, 0.01 * mixtures]), factors=factors)
    by_kl = report(codes=np.hstack([factors, mixtures]), factors=factors, kl=[2, 2, 2, 0, 0, 0, 0])
    for found in (by_spread, by_kl):
        assert found.scores["purity_coverage"] > 0.99
        assert any("z3, z4, z5, z6 to be collapsed" in note for note in found.notes)
    assert value(codes=np.hstack([factors, mixtures]), factors=factors) < 0.8


def test_constant_codes_score_zero(rng):
    factors = np.sort(rng.normal(size=(100, 2)), axis=0)
    assert set(report(codes=np.ones((100, 3)), factors=factors).scores.values()) == {0}


def test_too_many_factors_give_a_reason(rng):
    found = report(codes=rng.normal(size=(200, 2)), factors=rng.normal(size=(200, 101)))
    assert "at most 100 factors" in found.reasons["purity"]


def test_the_reference_arrays_are_in_order():
    names = ("trained_entangled", "trained_aligned", "near_ideal")
    entangled, aligned, ideal = (value(**np.load(REFERENCE / f"{name}.npz")) for name in names)
    assert entangled + 0.1 < aligned < 0.5 < 0.95 < ideal
