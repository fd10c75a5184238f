"""The analysis of variance behind labels, heat maps and the audit; and the ridge score."""

import numpy as np
import pytest

import disent
from disent.metrics import attribute, make_sample


def adjusted_r2(code, classes):
    """Of a one-way analysis of variance, by the textbook's formula."""
    within = sum(code[classes == each].var() * np.sum(classes == each) for each in np.unique(classes))
    return 1 - within / (len(code) - len(np.unique(classes))) / code.var(ddof=1)


@pytest.mark.parametrize("rows", [150, 3000])
def test_a_share_is_the_adjusted_r2_of_that_factor_alone_on_the_rows_that_have_it(rows):
    rng = np.random.default_rng(rows)
    first = rng.integers(0, 7, rows)
    factors = np.c_[first, np.where(rng.random(rows) < 0.5, first % 3, rng.integers(0, 4, rows))].astype(float)
    code = rng.normal(size=7)[first] + factors[:, 1] + rng.normal(size=rows)
    factors[: rows // 3, 1] = np.nan
    found = attribute(make_sample(codes=code, factors=factors, kinds="categorical"))
    expected = adjusted_r2(code, first), adjusted_r2(code[rows // 3 :], factors[rows // 3 :, 1])
    assert found.shares[0] == pytest.approx(expected, abs=1e-3)
    assert found.to_dict()["rows"] == [rows, rows - rows // 3]


@pytest.mark.parametrize("grouped", [False, True])
def test_a_batch_keeps_its_share_beside_the_subjects_within_it(grouped):
    rng = np.random.default_rng(0)
    subject = np.arange(2000) % 40
    batch, effects = subject % 2, rng.normal(size=(20, 3)).repeat(2, axis=0)  # alike in both batches
    codes = (effects / effects.std(axis=0))[subject] + 1.5 * batch[:, None] + 0.6 * rng.normal(size=(2000, 3))
    given = {"factors": np.c_[subject, batch], "factor_names": ["subject", "batch"], "kinds": "categorical"}
    found = attribute(make_sample(codes=codes, groups=subject if grouped else None, **given))
    total = 1 + 0.75**2 + 0.6**2
    assert found.shares == pytest.approx(np.tile([1 + 0.75**2, 0.75**2], (3, 1)) / total, abs=0.04)
    assert found.labels == ["subject or batch"] * 3


def test_a_correlated_factor_has_its_share_but_no_place_in_the_label():
    factors = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    found = attribute(make_sample(codes=np.c_[factors, factors @ [1, -1]], factors=factors))
    assert found.shares == pytest.approx(np.array([[1, 0.64], [0.64, 1], [0.1, 0.1]]), abs=0.03)
    assert found.labels[:2] == ["f0", "f1"] and found.labels[2] in ("f0 + f1", "f1 + f0")


@pytest.mark.parametrize("rows", [60, 1000])
def test_noise_is_never_named(rows):
    rng = np.random.default_rng(0)
    factors = np.c_[rng.integers(0, 3, rows), rng.integers(20, 20 + rows // 10, (rows, 2)), rng.random(rows)]
    found = attribute(make_sample(codes=rng.normal(size=(rows, 100)), factors=factors))
    assert set(found.labels) == {None} and found.shares.mean() < 0.2 / rows**0.5


def test_labels_name_one_factor_a_mixture_or_a_factor_by_class():
    rng = np.random.default_rng(0)
    shape, x, y = rng.integers(0, 3, 1000), *rng.normal(size=(2, 1000))
    codes = np.c_[shape, x + 0.1 * y, x + 0.7 * y, (shape == 1) * x, (x + 0.5) * y, np.ones(1000)]
    sample = make_sample(codes=codes, factors=np.c_[shape, x, y], factor_names=["shape", "x", "y"])
    labels = attribute(sample).to_dict()["labels"]
    assert labels[:4] == ["shape", "x", "x + y", "x, by shape"] and labels[4] in ("x + y", "y + x") and not labels[5]
    assert attribute(sample) is attribute(sample)


def test_a_label_names_both_factors_when_they_are_too_alike_to_be_parted():
    rng = np.random.default_rng(0)
    width = rng.normal(size=400)
    factors, codes = (
        np.c_[width, width + 0.05 * rng.normal(size=400)],
        np.c_[width, 0 * width] + rng.normal(size=(400, 2)),
    )
    found = attribute(make_sample(codes=codes, factors=factors))
    assert found.labels[0] in ("f0 or f1", "f1 or f0") and found.labels[1] is None
    assert found.shares[0] == pytest.approx([0.5, 0.5], abs=0.08)
    assert "dependent_factors" in [
        each.kind for each in disent.audit(codes=codes, factors=factors, metrics="r2").findings
    ]


def test_held_out_rows_do_not_name_a_code():
    factors = np.random.default_rng(0).normal(size=(900, 2))
    codes = np.append(factors[:300, 0], factors[300:, 1])
    assert attribute(make_sample(codes=codes, factors=factors, train_rows=300, held_out=True)).labels == ["f0"]


def test_a_unit_that_is_hardly_active_in_training_does_not_wreck_the_ridge_score():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=300)
    codes = np.c_[factor + rng.normal(size=300), np.zeros(300)]
    codes[[0, 299], 1] = 1e-4, 1
    both, first = (
        disent.score(codes=z, factors=factor, train_rows=200, metrics="r2, ridge") for z in (codes, codes[:, 0])
    )
    assert both.scores["r2"] < -1 and both.scores["r2_ridge"] == pytest.approx(first.scores["r2"], abs=0.02)


@pytest.mark.parametrize("width", [20, 300])
def test_the_ridge_score_is_that_of_scikit_learn(width):
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(200, 10))
    factors = hidden[:, :2] + [0.1, 1] * rng.normal(size=(200, 2))
    codes = hidden @ rng.normal(size=(10, width)) + rng.normal(size=(200, width))
    scaled = StandardScaler().fit_transform(codes)
    theirs = RidgeCV(100 * np.logspace(-8, 3, 23), alpha_per_target=True).fit(scaled[:100], factors[:100])
    ours = disent.score(codes=codes[:, :, None, None], factors=factors, train_rows=100, metrics="ridge")
    assert ours.scores["r2_ridge"] == pytest.approx(theirs.score(scaled[100:], factors[100:]), abs=1e-6)
