import math

import numpy as np
import pytest
from scipy.stats import chisquare

from disent import DisentError
from disent.data import DSprites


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
