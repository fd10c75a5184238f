"""Inputs on which a finding about mixed or missing factors could easily be wrong."""

import numpy as np
import pytest

import disent


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def findings(codes, factors, **options):
    checked = disent.audit(codes=np.c_[codes], factors=np.c_[factors], metrics="mig", **options)
    return {finding.kind: finding.message for finding in checked.findings}


def test_codes_that_are_the_factors_are_not_mixed_where_some_determine_others(rng):
    width, height = rng.uniform(1, 5, (2, 1000))
    for factors in (
        (width * height, width, height),
        rng.dirichlet([2, 2, 2], 1000),
        np.eye(3)[rng.integers(0, 3, 999)],
    ):
        assert set(findings(factors, factors)) == {"dependent_factors", "redundant_factors"}


def test_an_interaction_does_not_hide_a_mixture(rng):
    x, size = rng.normal(size=2000), rng.integers(0, 6, 2000)
    scaled = (size - 2.5) / 1.7
    assert "mixes factors" in findings((size, x + 0.95 * scaled + 0.72 * x * scaled), (x, size))["mixed_codes"]
    assert "differently for each" in findings((size, x + 2 * x * scaled), (x, size))["mixed_codes"]


def test_an_angle_within_each_shapes_symmetry_is_no_mixture(rng):
    shape, turn = rng.integers(0, [3, 40], (2000, 2)).T
    angle = (turn + 7 * shape) % (10 << shape) + 0.1 * rng.normal(size=2000)  # from a zero of each shape's own
    found = findings((shape, angle), (shape, turn), kinds=["categorical", "periodic"])
    assert "follows f1, but differently for each f0" in found["mixed_codes"]


@pytest.mark.parametrize(("rho", "error"), [(0.8, 0.5), (0.95, 1)])
def test_errors_in_the_labels_of_related_factors_are_not_blamed_on_the_codes(rho, error, rng):
    true = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 3000)
    assert set(findings(true, true + error * rng.normal(size=true.shape))) == {"dependent_factors"}
    assert "mixed_codes" not in findings(true, true > 0)
    assert "mixed_codes" in findings(true @ [[1, 1], [1, -1]], true)


def test_the_codes_units_change_no_finding(rng):
    factors = rng.uniform(-1.7, 1.7, (1000, 2))
    weak, mixed = factors + 0.9 * rng.normal(size=factors.shape), factors @ [[1, 1], [1, -1]]
    found = findings((weak, mixed), factors)
    assert "mixed_codes" in found and findings((weak, mixed / 20), factors) == found


def test_what_a_subject_determines_is_not_said_to_need_no_latent(rng):
    subject, light = rng.integers(0, 40, 2000), rng.random(2000)
    age = rng.random(40)[subject]
    codes = np.c_[age, subject % 2, light] + 0.01 * rng.normal(size=(2000, 3))
    found = findings(codes, (subject, age, subject % 2, light), kinds={"f0": "categorical", "f1": "continuous"})
    assert set(found) == {"dependent_factors", "redundant_factors"}
    assert "whichever of these factors" in found["redundant_factors"]


def test_a_factor_that_a_latent_is_named_after_is_not_called_absent(rng):
    subject, light = rng.integers(0, 40, 2000), rng.random(2000)
    codes = rng.normal(size=40)[subject] + rng.normal(size=2000), light
    said = findings(codes, (subject, light), kinds={"f0": "categorical"})["missing_factors"]
    assert "z0 varies with f0, but the latents cannot tell its value" in said and "little or nothing" not in said
    assert "missing_factors" not in findings(codes, (subject, light), kinds={"f0": "categorical"}, groups=subject)


def test_a_factor_is_not_called_missing_because_few_rows_have_every_label(rng):
    subject, light = rng.integers(0, 40, 2000), rng.random(2000)
    codes = rng.normal(size=(40, 6))[subject] + 0.6 * rng.normal(size=(2000, 6)), light
    factors = subject, np.where(np.arange(2000) < 60, light, np.nan)
    assert "missing_factors" not in findings(codes, factors, kinds={"f0": "categorical"})


def test_a_factor_that_is_read_from_a_trace_in_anothers_code_is_named(rng):
    a, b = rng.integers(0, 6, 3000), rng.integers(0, 3, 3000)
    assert "f1 has no latent of its own" in findings(a + 0.3 * b, (a, b))["mixed_codes"]
