import math

import numpy as np
import pytest
from scipy.stats import chisquare

from disent import DisentError
from disent.data import DSprites, ImageFile, Sprites, TorchDataset


@pytest.mark.parametrize("strength", [-0.6, 0.0, 0.9, 1.0])
def test_correlation_follows_the_copula_and_margins_stay_uniform(strength):
    classes = DSprites(correlate=[["x", "y", strength]]).sample(40_000, np.random.default_rng(0))
    expected = np.eye(5)
    expected[3, 4] = expected[4, 3] = 6 / math.pi * math.asin(strength / 2)  # Spearman's ρ of a Gaussian copula
    np.testing.assert_allclose(np.corrcoef(classes.T), expected, atol=0.02)
    assert min(chisquare(np.bincount(column)).pvalue for column in classes.T) > 1e-3


def test_held_out_regions_are_missing_from_training_but_not_from_the_independent_pool():
    data = DSprites(hold_out=[{"x": [0, 15], "y": [0, 15]}, {"shape": 2, "scale": 5}])

    def shares(c):
        return [((c[:, 3] < 16) & (c[:, 4] < 16)).mean(), ((c[:, 0] == 2) & (c[:, 1] == 5)).mean()]

    training = data.pool(20_000, np.random.default_rng(0))
    assert len(training) == 20_000
    assert shares(training) == [0, 0]
    assert (training[:, 3] < 16).mean() == pytest.approx(1 / 3, abs=0.01)
    independent = data.pool(20_000, np.random.default_rng(0), independent=True)
    assert shares(independent) == pytest.approx([1 / 4, 1 / 18], abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"correlate": ["x", "y", 0.5]}, r"\[\[x, y, 0.9\]\]"),
        ({"correlate": [["x", "x", 0.5]]}, "two factors"),
        ({"correlate": [["x", "y", 1.5]]}, "from -1 to 1"),
        ({"correlate": [["x", "y", 0.9], ["x", "scale", 0.9]]}, "no distribution"),
        ({"hold_out": [{"x": [0, 31]}]}, "leaves 0.0%"),
        ({"hold_out": [{"x": [5, 40]}]}, "from 0 to 31"),
        ({"hold_out": [{"z": 1}]}, "unknown factor 'z'"),
        ({"hold_out": {"x": 1}}, "list of regions"),
    ],
)
def test_impossible_distributions_are_refused(options, cause):
    with pytest.raises(DisentError, match=cause):
        DSprites(**options)


def test_any_dataset_says_whether_it_has_a_grid(tmp_path):
    classes = np.stack(np.divmod([7, 3, 0, 11, 5, 1, 9, 2, 10, 4, 8, 6], 4), axis=1)
    labels, images = classes * [0.5, 2] - 1, np.random.default_rng(0).random((12, 8, 8))
    np.savez(tmp_path / "full.npz", images=images, factors=labels)
    np.savez(tmp_path / "gap.npz", images=images[1:], factors=labels[1:])
    stored, rows = ImageFile(tmp_path / "full.npz"), np.arange(12)
    assert stored.factor_grid.items(classes).tolist() == stored.items_of(labels).tolist() == rows.tolist()
    assert stored.factor_grid.classes(rows).tolist() == classes.tolist()
    assert Sprites(fixed={"scale": 3}).items_of(np.array([[2, 39, 0, 7]])).tolist() == [[2, 0, 39, 0, 7]]

    for without, cause in [
        (ImageFile(tmp_path / "gap.npz"), "not one for each combination"),
        (ImageFile(tmp_path / "full.npz", test_share=0.25), "leaves gaps"),
        (TorchDataset(list(images)), "does not declare one"),
    ]:
        assert without.factor_grid is None
        with pytest.raises(DisentError, match=f"this needs a full grid of factors, but .*{cause}"):
            without.require_grid("this")
