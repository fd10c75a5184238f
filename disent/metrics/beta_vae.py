"""The β-VAE score: can a linear classifier tell which factor pairs of rows share?"""

from collections.abc import Sequence

import numpy as np

from disent.metrics.base import About, Result, metric, one_in
from disent.metrics.caveats import require_moderate_scale
from disent.metrics.sample import Sample
from disent.metrics.solvers.logistic import fit_logistic
from disent.metrics.solvers.regrouping import MIN_ROWS, SETTINGS, draw_pairs, vote_notes


@metric(
    {"beta_vae_score": About("β-VAE score", "can a classifier tell which factor two images share?", chance=one_in)},
    source="Higgins et al., 2017",
    min_rows=MIN_ROWS,
    predictive=["beta_vae_score"],
    quick=True,
    gaps=True,
)
def beta_vae(sample: Sample) -> Result:
    from disent.metrics.solvers.votes import mean_differences

    require_moderate_scale(sample)
    codes, parts = np.array(sample.codes, float, order="C"), sample.cached_for_factors(draw_pairs)
    train, test = ([mean_differences(codes, *pairs) for pairs in part] for part in parts)
    accuracy = classify_differences(train, test)
    return Result(
        {"beta_vae_score": accuracy.mean()},
        per_factor={"beta_vae_score": accuracy},
        settings=dict(SETTINGS),
        notes=vote_notes(sample),
    )


def classify_differences(train: Sequence[np.ndarray], test: Sequence[np.ndarray]) -> np.ndarray:
    """For each factor, (votes, m) mean absolute differences -> (d,) test accuracy."""
    fixed = np.repeat(np.arange(len(train)), [len(points) for points in train])
    model = fit_logistic(np.concatenate(train), fixed)
    return np.array([np.mean(model.predict(points) == factor) for factor, points in enumerate(test)])
