"""Coverage against closed forms, and its four properties."""

import numpy as np
import pytest
from scipy.special import ndtr

import disent
from disent.stress import DISTRIBUTIONS, case


def report(**arguments):
    return disent.score(metrics=["coverage"], **arguments)


def value(**arguments):
    return report(**arguments).scores["coverage"]


def of(*names, seed=0, **settings):
    return value(**case(*names, **settings).draw(seed))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("rho", [0, 0.9])
def test_noise_lowers_coverage_to_the_signals_share(rho, rng):
    factors = case("correlated", "scaled", 6000, d=3, rho=rho).draw(0)["factors"]
    scores = report(codes=factors + 0.5 * rng.normal(size=factors.shape), factors=factors).scores
    assert scores["coverage"] == pytest.approx(1 / (1 + 0.5**2), abs=0.03)


def test_a_fixed_mixture_does_not_move_with_correlation():
    assert np.ptp([of("correlated", "mixed", rho=rho) for rho in (0, 0.5, 0.95)]) <= 0.05


@pytest.mark.parametrize("distribution", ["independent", "correlated"])
@pytest.mark.parametrize("keep", [1, 3, 4])
def test_it_counts_the_factors_kept(distribution, keep):
    assert of(distribution, "dropped", keep=keep) == pytest.approx(keep / 5, abs=0.01)


@pytest.mark.parametrize(("distribution", "parents"), [("redundant", ["f0"]), ("jointly_redundant", ["f0", "f1"])])
def test_a_redundant_factor_needs_no_code(distribution, parents):
    found = report(**case(distribution, "dropped", keep=4).draw(0))
    assert found.scores["coverage"] > 0.99
    assert found.settings["coverage"]["redundant_factors"] == {"f4": parents}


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


def test_constant_codes_score_zero(rng):
    factors = np.sort(rng.normal(size=(100, 2)), axis=0)
    assert set(report(codes=np.ones((100, 3)), factors=factors).scores.values()) == {0}


def test_too_many_factors_give_a_reason(rng):
    found = report(codes=rng.normal(size=(200, 2)), factors=rng.normal(size=(200, 101)))
    assert "at most 100 factors" in found.reasons["coverage"]


def correlated_logits(rng, strength, rows=2000, d=6):
    logits = strength * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, d)) + rng.normal(size=(rows, d))
    return logits / logits.std(axis=0) - rng.uniform(0, 1.2, d)


@pytest.mark.parametrize("strength", [1, 3])
@pytest.mark.parametrize("edges", [[0], [-0.8, 0.3]])
def test_a_perfect_logit_scores_one_however_the_attributes_correlate(strength, edges, rng):
    logits = correlated_logits(rng, strength)
    assert value(codes=logits, factors=np.digitize(logits, edges)) > 0.97


@pytest.mark.parametrize(("classes", "noise", "kind"), [(100, 0.02, "categorical"), (100, 0.1, None), (40, 0, None)])
def test_a_one_hot_code_scores_one(classes, noise, kind, rng):
    labels, other = rng.integers(0, classes, 2000), rng.random(2000)
    codes = np.c_[np.eye(classes)[labels] + noise * rng.normal(size=(2000, classes)), other]
    assert value(codes=codes, factors=np.c_[labels, other], kinds=[kind, None]) > 0.98


def test_unrelated_sparse_codes_change_nothing(rng):
    attributes = rng.random((2000, 8)) < 0.02
    sparse = (rng.random((2000, 100)) < 0.005) * rng.exponential(size=(2000, 100))
    found = report(codes=np.hstack([attributes * (1 + rng.random(attributes.shape)), sparse]), factors=attributes)
    assert found.scores["coverage"] > 0.98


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


def test_a_code_for_a_nuisance_helps_to_read_the_factors(rng):
    factors, lighting = rng.random((1000, 3)), rng.normal(size=(1000, 1))
    assert report(codes=np.c_[factors + 0.5 * lighting, lighting], factors=factors).scores["coverage"] > 0.99


def test_collapsed_latents_cover_nothing(rng):
    factors = rng.normal(size=(1000, 3))
    assert value(codes=factors, factors=factors, kl=[2, 2, 0]) == pytest.approx(2 / 3, abs=0.01)


def test_the_groups_themselves_cannot_be_read_and_are_left_out(rng):
    subject, light = rng.integers(0, 30, 900), rng.random(900)
    found = report(
        codes=np.c_[subject, light], factors=np.c_[subject, light], kinds={"f0": "categorical"}, groups=subject
    )
    assert found.scores["coverage"] > 0.99 and np.isnan(found.per_factor["coverage"]["f0"])
