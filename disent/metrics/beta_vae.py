"""The β-VAE score: can a linear classifier tell which factor pairs of rows share?"""

from collections.abc import Sequence

import numpy as np

from disent.metrics.base import About, Result, metric, one_in
from disent.metrics.caveats import require_moderate_scale
from disent.metrics.sample import Sample
from disent.metrics.solvers.logistic import fit_logistic
from disent.metrics.solvers.regrouping import BATCH, MIN_ROWS, SETTINGS, RowsByClass, draws, vote_notes


@metric(
    {"beta_vae_score": About("β-VAE score", "can a classifier tell which factor two images share?", chance=one_in)},
    source="Higgins et al., 2017",
    min_rows=MIN_ROWS,
    predictive=["beta_vae_score"],
    quick=True,
)
def beta_vae(sample: Sample) -> Result:
    require_moderate_scale(sample)
    codes = np.ascontiguousarray(sample.codes)

    def differences(classes: RowsByClass, votes: int, rng: np.random.Generator) -> np.ndarray:
        total = np.zeros((votes, codes.shape[1]))
        for first, second in zip(*classes.pairs(votes, rng), strict=True):  # one pair of every vote at a time
            total += np.abs(codes.take(first, 0) - codes.take(second, 0))
        return total / BATCH

    train, test = ([differences(*draw) for draw in draws(sample, part)] for part in (0, 1))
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
