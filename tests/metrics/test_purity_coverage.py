"""Purity × coverage against closed forms, its four properties, and the reference arrays."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr

import disent
from disent.stress import DISTRIBUTIONS, case
from disent.stress.encoders import rotated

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


def turned(degrees):
    """The purity of two factors turned by an angle: each has a vote of cos² from a code of purity cos⁴, and so on."""
    return np.cos(np.radians(degrees)) ** 6 + np.sin(np.radians(degrees)) ** 6


@pytest.mark.parametrize(("degrees", "rho"), [(0, 0.9), (10, 0), (30, 0.9), (45, 0)])
def test_a_rotation_has_the_purity_of_its_closed_form(degrees, rho):
    scores = report(**case("correlated", "rotated", 3000, d=4, degrees=degrees, rho=rho).draw(0)).scores
    assert scores["purity"] == pytest.approx(turned(degrees), abs=0.02)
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
    assert max(of("independent", "gaussian_noise", rows, ratio=ratio, seed=seed) for seed in range(3)) <= 0.03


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


def test_collapsed_latents_are_left_out(rng):
    factors = rng.normal(size=(1000, 3))
    mixtures = factors @ rng.normal(size=(3, 4))
    by_spread = report(codes=np.hstack([factors, 0.01 * mixtures]), factors=factors)
    by_kl = report(codes=np.hstack([factors, mixtures]), factors=factors, kl=[2, 2, 2, 0, 0, 0, 0])
    for found in (by_spread, by_kl):
        assert found.scores["purity_coverage"] > 0.99
        assert found.settings["purity_coverage"]["active_codes"] == ["z0", "z1", "z2"]
    assert value(codes=np.hstack([factors, mixtures]), factors=factors) < 0.8


def test_constant_codes_score_zero(rng):
    factors = np.sort(rng.normal(size=(100, 2)), axis=0)
    assert set(report(codes=np.ones((100, 3)), factors=factors).scores.values()) == {0}


def test_too_many_factors_give_a_reason(rng):
    found = report(codes=rng.normal(size=(200, 2)), factors=rng.normal(size=(200, 101)))
    assert "at most 100 factors" in found.reasons["purity"]


@pytest.mark.slow
def test_the_reference_arrays_are_in_order():
    names = ("trained_entangled", "trained_aligned", "near_ideal")
    entangled, aligned, ideal = (value(**np.load(REFERENCE / f"{name}.npz")) for name in names)
    assert entangled + 0.1 < aligned < 0.5 < 0.95 < ideal


def correlated_logits(rng, strength, rows=2000, d=6):
    logits = strength * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, d)) + rng.normal(size=(rows, d))
    return logits / logits.std(axis=0) - rng.uniform(0, 1.2, d)


@pytest.mark.parametrize("strength", [1, 3])
@pytest.mark.parametrize("edges", [[0], [-0.8, 0.3]])
def test_a_perfect_logit_scores_one_however_the_attributes_correlate(strength, edges, rng):
    logits = correlated_logits(rng, strength)
    assert value(codes=logits, factors=np.digitize(logits, edges)) > 0.97


def test_noisy_logits_of_related_attributes_cannot_be_told_from_mixtures(rng):
    logits = correlated_logits(rng, 3)
    found = report(codes=logits + 0.4 * rng.normal(size=logits.shape), factors=logits > 0)
    assert "a noisy code can look mixed" in found.reasons["purity"] and found.scores["coverage"] > 0.5


@pytest.mark.parametrize("strength", [0, 3])
def test_rotated_attributes_are_not_excused_as_logits(strength, rng):
    attributes = correlated_logits(rng, strength) > 0
    codes = rotated(attributes / attributes.std(axis=0), rng, degrees=20) + 0.1 * rng.normal(size=attributes.shape)
    assert report(codes=codes, factors=attributes).scores["purity"] == pytest.approx(turned(20), abs=0.03)


@pytest.mark.parametrize(("classes", "noise", "kind"), [(100, 0.02, "categorical"), (100, 0.1, None), (40, 0, None)])
def test_a_one_hot_code_scores_one(classes, noise, kind, rng):
    labels, other = rng.integers(0, classes, 2000), rng.random(2000)
    codes = np.c_[np.eye(classes)[labels] + noise * rng.normal(size=(2000, classes)), other]
    assert value(codes=codes, factors=np.c_[labels, other], kinds=[kind, None]) > 0.98


def test_a_factor_read_from_a_trace_in_anothers_code_is_not_pure(rng):
    a, b = rng.integers(0, 6, (3000, 2)), rng.integers(0, 3, (3000, 2))
    checked = disent.audit(codes=a + 0.3 * b, factors=np.hstack([a, b]), metrics=["purity_coverage"])
    share = 35 / 12 / (35 / 12 + 0.3**2 * 8 / 12)
    assert checked.scores["coverage"] > 0.99
    assert checked.scores["purity_coverage"] == pytest.approx(share**2 / 2, abs=0.01)
    assert any("f2 has no latent of its own" in finding.message for finding in checked.findings)
    weak = b + 3 * rng.normal(size=b.shape)  # pure, but it explains 7% of b
    assert value(codes=np.hstack([a + 0.3 * b, weak]), factors=np.hstack([a, b])) < 0.6


def test_unrelated_sparse_codes_change_nothing(rng):
    attributes = rng.random((2000, 8)) < 0.02
    sparse = (rng.random((2000, 100)) < 0.005) * rng.exponential(size=(2000, 100))
    found = report(codes=np.hstack([attributes * (1 + rng.random(attributes.shape)), sparse]), factors=attributes)
    assert found.scores["purity_coverage"] > 0.98


def test_purity_needs_two_factors_to_compare(rng):
    fine = rng.integers(0, 12, 300)
    for factors in (fine, np.c_[fine, fine // 4]):
        found = report(codes=fine, factors=factors)
        assert set(found.reasons) == {"purity", "purity_coverage"}
        assert found.scores["coverage"] > 0.99


def random_encoder(rng, rows=900):
    """Codes that mix and multiply two categorical factors and a continuous one, with noise."""
    factors = np.c_[rng.integers(0, rng.integers(3, 40), rows), rng.integers(0, 4, rows), rng.normal(size=rows)]
    first, second, third = (rng.normal(size=40)[factors[:, 0].astype(int)], factors[:, 1] - 1.5, factors[:, 2])
    parts = np.c_[first, second, third, first * second, second * third]
    codes = parts @ rng.normal(size=(5, 4)) ** 3 + rng.uniform(0, 0.5) * rng.normal(size=(rows, 4))
    return codes, factors, ["categorical", "categorical", "continuous"]


@pytest.mark.parametrize("seed", range(5))
def test_renumbering_classes_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    codes, factors, kinds = random_encoder(rng)
    renumbered = np.c_[rng.permutation(40)[factors[:, :2].astype(int)], factors[:, 2]]
    before, after = (report(codes=codes, factors=each, kinds=kinds) for each in (factors, renumbered))
    assert after.scores == pytest.approx(before.scores, abs=1e-9)
    assert after.matrices["factor_shares"] == pytest.approx(before.matrices["factor_shares"], abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_pure_code_for_a_missing_factor_never_lowers_it(seed):
    rng = np.random.default_rng(seed)
    codes, factors, kinds = random_encoder(rng)
    missing = rng.normal(size=len(codes))
    added = 10.0 ** rng.integers(-3, 4) * (np.tanh(missing) + rng.uniform(0, 1) * rng.normal(size=len(codes)))
    arguments = {"factors": np.c_[factors, missing], "kinds": [*kinds, "continuous"]}
    assert value(codes=np.c_[codes, added], **arguments) > value(codes=codes, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("degrees", [0, 20])
def test_faint_codes_hardly_move_it(degrees, seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(1500, 4))
    codes = rotated(factors, rng, degrees)
    faint = rng.normal(size=(1500, 100)) + 0.1 * factors @ rng.normal(size=(4, 100))  # 96% noise
    assert value(codes=np.c_[codes, faint], factors=factors) == pytest.approx(
        value(codes=codes, factors=factors), abs=0.04
    )


def test_codes_that_are_silent_outside_one_class_are_not_pure(rng):
    shape, turn, x = *rng.integers(0, [3, 40], (3000, 2)).T, rng.random(3000)
    gated = [(shape == s) * wave(np.pi * turn / 5 + s) for s in range(3) for wave in (np.cos, np.sin)]
    codes = np.c_[shape, x, np.transpose(gated)] + 0.01 * rng.normal(size=(3000, 8))
    found = report(codes=codes, factors=np.c_[shape, turn, x], kinds=["categorical", "periodic", "continuous"])
    assert found.per_factor["purity"] == pytest.approx({"f0": 1, "f1": (1 / 3) ** 2, "f2": 1}, abs=0.02)


def test_an_angle_whose_period_depends_on_the_shape_helps_wherever_its_zero_is(rng):
    factors = rng.integers(0, [3, 40, 8], (2000, 3))
    period = np.array([10, 20, 40])[factors[:, 0]]
    angle, others = (factors[:, 1] + rng.integers(0, 40, 3)[factors[:, 0]]) % period, factors[:, [0, 2]]
    arguments = {"factors": factors, "kinds": ["categorical", "periodic", "ordered"]}
    noise = 0.01 * rng.normal(size=(2000, 3))
    plain, centred = (value(codes=np.c_[others, code] + noise, **arguments) for code in (angle, angle - period / 2))
    assert plain > value(codes=others + noise[:, :2], **arguments) == pytest.approx(2 / 3, abs=0.001)
    assert centred == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("place", [0, 3])
def test_a_column_that_numbers_the_combinations_changes_nothing(place, rng):
    classes, noise = rng.integers(0, 5, (1500, 3)), 0.01 * rng.normal(size=(1500, 3))
    condition = classes @ [25, 5, 1]
    factors = np.insert(classes, place, condition, axis=1)
    assert value(codes=classes + noise, factors=factors) > 0.99
    assert value(codes=rng.permutation(125)[condition] + noise[:, 0], factors=factors) < 0.01


def test_a_code_for_a_nuisance_helps_to_read_the_factors(rng):
    factors, lighting = rng.random((1000, 3)), rng.normal(size=(1000, 1))
    assert report(codes=np.c_[factors + 0.5 * lighting, lighting], factors=factors).scores["coverage"] > 0.99


def test_factors_too_alike_to_tell_apart_give_a_reason(rng):
    factors = case("correlated", "scaled", 300, d=3, rho=0.998).draw(0)["factors"]
    assert "cannot tell which" in report(codes=factors + rng.normal(size=(300, 3)), factors=factors).reasons["purity"]
