"""Held-out R² of each factor as a linear function of all the codes: by least squares, and by ridge regression."""

import numpy as np

from disent.metrics.base import AT_MOST_ONE, About, Result, metric
from disent.metrics.caveats import require_varied, unordered_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import r_squared, standardize
from disent.metrics.solvers.ridge import ridge_predictions


@metric(
    {"r2": About("Linear R²", "can least squares read the factors from all the latents?", AT_MOST_ONE)},
    source="ordinary least squares",
    predictive=["r2"],
    quick=True,
    gaps=True,
)
def r2(sample: Sample) -> Result:
    require_varied(sample, sample.values, in_test=not sample.held_out)
    values = sample.by_factor(_least_squares)
    return Result(
        {"r2": values.mean()}, per_factor={"r2": values}, settings={"intercept": True}, notes=unordered_note(sample)
    )


@metric(
    {"r2_ridge": About("Ridge R²", "can a regularised linear fit read the factors from all the latents?", AT_MOST_ONE)},
    source="Hoerl and Kennard, 1970",
    predictive=["r2_ridge"],
    quick=True,
    gaps=True,
)
def ridge(sample: Sample) -> Result:
    """It stays meaningful when the codes are nearly as many as the rows, or more."""
    require_varied(sample, sample.values, in_test=not sample.held_out)
    values, penalties = sample.by_factor(_ridge)
    return Result(
        {"r2_ridge": values.mean()},
        per_factor={"r2_ridge": values},
        settings={"penalties": penalties.tolist()},
        notes=unordered_note(sample),
    )


def _least_squares(sample: Sample) -> np.ndarray:
    """(d,) R²."""
    # Centring both sides on the training rows fits the intercept.
    codes, factors = standardize(sample.codes, sample.train), standardize(sample.values, sample.train)
    m = codes.shape[1]
    # The triangle of a QR decomposition has the same least-squares solution, and is built a block of rows at a time.
    triangle = np.empty((0, m + factors.shape[1]))
    for rows in np.array_split(sample.train, len(sample.train) // max(4096, 4 * m) + 1):
        triangle = np.asarray(np.linalg.qr(np.block([[triangle], [codes[rows], factors[rows]]]), mode="r"))
    weights = np.linalg.lstsq(triangle[:, :m], triangle[:, m:], rcond=1e-10)[0]
    return r_squared(factors[sample.test], (codes @ weights)[sample.test], sample.held_out)


def _ridge(sample: Sample) -> np.ndarray:
    """(2, d) R², and the penalty that was chosen."""
    train, test = sample.capped_split()
    rows = np.concatenate([train, test])
    # Scaled by the training rows alone, a unit that is hardly active in them would be huge in a test row.
    codes, factors = standardize(sample.codes[rows]), standardize(sample.values[rows], slice(len(train)))
    targets = list(factors[: len(train)].T[:, :, None])
    predicted, penalties = ridge_predictions(codes[: len(train)], targets, codes[len(train) :])
    return np.array([r_squared(factors[len(train) :], np.hstack(predicted), sample.held_out), penalties])
