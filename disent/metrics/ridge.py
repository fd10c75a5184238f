"""Held-out R² by ridge regression, which stays meaningful when the codes are nearly as many as the rows, or more."""

import numpy as np

from disent.metrics.base import AT_MOST_ONE, About, Result, metric
from disent.metrics.caveats import require_varied, unordered_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import r_squared, standardize
from disent.metrics.solvers.ridge import ridge_predictions


@metric(
    {"r2_ridge": About("Ridge R²", "can a regularised linear fit read the factors from all the latents?", AT_MOST_ONE)},
    source="Hoerl and Kennard, 1970",
    predictive=["r2_ridge"],
    quick=True,
)
def ridge(sample: Sample) -> Result:
    require_varied(sample, sample.values, in_test=not sample.held_out)
    train, test = sample.capped_split()
    rows = np.concatenate([train, test])
    # Scaled by the training rows alone, a unit that is hardly active in them would be huge in a test row.
    codes, factors = standardize(sample.codes[rows]), standardize(sample.values[rows], slice(len(train)))
    targets = list(factors[: len(train)].T[:, :, None])
    predicted, penalties = ridge_predictions(codes[: len(train)], targets, codes[len(train) :])
    values = r_squared(factors[len(train) :], np.hstack(predicted), sample.held_out)
    return Result(
        {"r2_ridge": values.mean()},
        per_factor={"r2_ridge": values},
        settings={"penalties": penalties},
        notes=unordered_note(sample),
    )
