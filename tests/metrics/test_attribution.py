"""The analysis of variance behind labels, heat maps, purity and the audit; and the ridge score."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest

import disent
from disent.metrics import attribute, make_sample

TRAINED = Path(__file__).parents[3] / "shared" / "cases" / "scores" / "trained.npz"


def exact_terms(cube):
    """ω² of each main effect and each pair in a full table with one row a cell. Higher terms are the error."""

    def effect(*kept):
        means = cube.mean(axis=tuple(set(range(cube.ndim)) - set(kept)), keepdims=True) - cube.mean()
        return means - sum(effect(j) for j in kept) if len(kept) == 2 else means

    subsets = [*combinations(range(cube.ndim), 1), *combinations(range(cube.ndim), 2)]
    squares = np.array([np.mean(effect(*kept) ** 2) for kept in subsets]) * cube.size
    degrees = np.array([np.prod([cube.shape[j] - 1 for j in kept]) for kept in subsets])
    error = (cube.var() * cube.size - squares.sum()) / (cube.size - 1 - degrees.sum())
    return dict(zip(subsets, (squares - degrees * error) / (cube.var() * cube.size + error), strict=True))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("noise", "within"), [(0, 0.002), (0.3, 0.005)])
def test_it_agrees_with_an_exact_analysis_of_variance_on_a_full_grid(noise, within, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 9, 3 + seed % 2)
    grid = np.array(list(product(*map(range, sizes))))
    shapes = [np.where(np.isin(range(len(sizes)), pair), sizes, 1) for pair in combinations(range(len(sizes)), 2)]
    cube = sum(rng.uniform(0.3, 1) * rng.normal(size=shape) for shape in shapes) + noise * rng.normal(size=sizes)
    found = attribute(make_sample(codes=cube.ravel(), factors=grid, kinds=[None, "categorical"][seed % 2]))
    joint = {tuple(sorted(pair)): values[0] for pair, values in found.joint.items()}
    for kept, share in exact_terms(cube).items():
        ours = found.alone[0, kept[0]] if len(kept) == 1 else joint.get(kept, 0)
        assert ours == pytest.approx(share, abs=within + noise * 0.05 * (ours == 0))
    assert found.shares.sum() == pytest.approx(found.explained[0])


@pytest.mark.parametrize("rows", [60, 1000])
def test_noise_is_never_named(rows):
    rng = np.random.default_rng(0)
    factors = np.c_[rng.integers(0, 3, rows), rng.integers(20, 20 + rows // 10, (rows, 2)), rng.random(rows)]
    found = attribute(make_sample(codes=rng.normal(size=(rows, 100)), factors=factors))
    assert set(found.labels) == {None} and found.shares.mean() < 0.001


def test_labels_name_one_factor_a_mixture_or_a_factor_by_class():
    rng = np.random.default_rng(0)
    shape, x, y = rng.integers(0, 3, 1000), *rng.normal(size=(2, 1000))
    codes = np.c_[shape, x + 0.1 * y, x + 0.7 * y, (shape == 1) * x, x * y, np.ones(1000)]
    sample = make_sample(codes=codes, factors=np.c_[shape, x, y], factor_names=["shape", "x", "y"])
    labels = attribute(sample).to_dict()["labels"]
    assert labels[:4] == ["shape", "x", "x + y", "x, by shape"] and labels[4] in ("x + y", "y + x") and not labels[5]
    assert attribute(sample) is attribute(sample)


def test_a_code_keeps_a_label_when_the_factors_are_too_alike_to_divide_it():
    rng = np.random.default_rng(0)
    width = rng.normal(size=400)
    factors, codes = (
        np.c_[width, width + 0.05 * rng.normal(size=400)],
        np.c_[width, 0 * width] + rng.normal(size=(400, 2)),
    )
    found = attribute(make_sample(codes=codes, factors=factors))
    assert found.too_alike and found.labels[0] in ("f0", "f1") and found.labels[1] is None
    assert found.explained[0] == pytest.approx(0.5, abs=0.08)
    assert "dependent_factors" in [
        each.kind for each in disent.audit(codes=codes, factors=factors, metrics="r2").findings
    ]


def test_shares_are_no_more_than_related_factors_explain_together():
    rng = np.random.default_rng(0)
    common, own, noise = rng.normal(size=(3, 4000))
    found = attribute(make_sample(codes=own + noise, factors=np.c_[3 * common + own, 3 * common - own]))
    assert found.shares[0] == pytest.approx([0.25, 0.25], abs=0.03)


def test_held_out_rows_do_not_name_a_code():
    factors = np.random.default_rng(0).normal(size=(900, 2))
    codes = np.append(factors[:300, 0], factors[300:, 1])
    assert attribute(make_sample(codes=codes, factors=factors, train_rows=300, held_out=True)).labels == ["f0"]


@pytest.mark.skipif(not TRAINED.exists(), reason="the trained codes are not in ../shared")
def test_trained_models_angles_follow_orientation_by_shape():
    arrays, names = np.load(TRAINED), ["shape", "scale", "orientation", "x", "y"]
    given = {"factors": arrays["factors"], "factor_names": names, "kinds": {"shape": "categorical"}}
    beta_vae, pose = (attribute(make_sample(codes=arrays[name], **given)) for name in ("beta_vae", "pose"))
    assert pose.labels == ["shape", "x", "y", "scale", "orientation, by shape"]
    assert beta_vae.labels[4] == "orientation, by shape"
    assert (beta_vae.alone[4, 2], beta_vae.joint[2, 0][4]) == pytest.approx((0.32, 0.60), abs=0.02)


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
