"""The distributions and encoders are what they claim to be."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from disent import DisentError
from disent.stress import DISTRIBUTIONS, ENCODERS, case


def weights(situation):
    """The (factors, codes) matrix of a linear encoder."""
    arrays = situation.draw(0)
    return np.linalg.lstsq(arrays["factors"], arrays["codes"], rcond=None)[0]


def test_correlated_factors_have_that_covariance():
    factors = case("correlated", "scaled", 50_000, d=3, rho=0.7).draw(0)["factors"]
    np.testing.assert_allclose(np.cov(factors.T), 0.7 + 0.3 * np.eye(3), atol=0.02)


def test_a_seed_is_one_encoder_under_every_distribution():
    first, *others = (weights(case(name, "mixed")) for name in DISTRIBUTIONS)
    np.testing.assert_allclose(others, [first] * len(others), atol=1e-9)


@pytest.mark.parametrize("ratio", [1, 4])
def test_mixtures_have_evenly_spaced_singular_values(ratio):
    values = np.linalg.svd(weights(case("independent", "wide_mixed", ratio=ratio)), compute_uv=False)
    np.testing.assert_allclose(values, np.linspace(1, 0.1, 5))


@pytest.mark.parametrize(("name", "values"), [("discrete", 6), ("imbalanced", 2), ("grouped", 6667)])
def test_repeating_factors_are_standardised(name, values):
    factors = case(name, "scaled", 20_000, d=2).draw(0)["factors"]
    assert len(np.unique(factors[:, 0])) == values
    np.testing.assert_allclose(np.cov(factors.T), np.eye(2), atol=0.06)


def test_one_hot_codes_name_each_class_and_a_lookup_table_repeats_with_the_factors():
    arrays = case("discrete", "one_hot", noise=0).draw(0)
    assert set(np.count_nonzero(arrays["codes"], axis=1)) == {5}
    assert len(np.unique(arrays["codes"], axis=0)) == len(np.unique(arrays["factors"], axis=0))
    assert len(np.unique(case("grouped", "memorized").draw(0)["codes"], axis=0)) == 334


def test_warped_codes_keep_their_factors_order():
    arrays = case("independent", "warped").draw(0)
    matches = np.abs(spearmanr(arrays["codes"], arrays["factors"]).statistic[:5, 5:]) > 1 - 1e-12
    assert matches.sum(axis=0).tolist() == matches.sum(axis=1).tolist() == [1] * 5


def test_spread_codes_have_one_active_cell_for_each_factor():
    assert set(np.count_nonzero(case("independent", "spread", ratio=4).draw(0)["codes"], axis=1)) == {5}


@pytest.mark.parametrize("encoder", ENCODERS)
def test_codes_fit_in_float32(encoder):
    assert np.abs(case("redundant", encoder, 20_000).draw(0)["codes"]).max() < 1e6


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        (("corelated", "scaled"), {}, "did you mean 'correlated'"),
        (("independent", "nope"), {}, "unknown encoder"),
        (("independent", "scaled"), {"rho": 0.5}, "unknown setting 'rho'"),
        (("independent", "scaled"), {"rows": 0}, "rows must be"),
        (("correlated", "scaled"), {"rho": 1}, "below 1"),
        (("independent", "dropped"), {"keep": 6}, "cannot keep 6 of 5"),
    ],
)
def test_bad_settings_are_named(names, settings, message):
    with pytest.raises(DisentError, match=message):
        case(*names, **settings).draw(0)
