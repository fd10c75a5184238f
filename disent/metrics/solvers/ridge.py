"""Ridge regression whose penalty is chosen by cross-validation, from one eigendecomposition."""

from collections.abc import Sequence

import numpy as np

PENALTIES = np.logspace(-8, 3, 23)  # for each training row, on standardised columns


def ridge_predictions(
    train: np.ndarray, targets: Sequence[np.ndarray], test: np.ndarray
) -> tuple[list[np.ndarray], list[float]]:
    """For each (training rows, k) target: its prediction for the `test` rows, and the penalty that was chosen.

    The penalty has the least leave-one-out error, as in scikit-learn's `RidgeCV`, but one serves a target's k columns.
    """
    (n, m), centre = train.shape, train.mean(axis=0)
    x = train - centre
    spectrum, vectors = np.linalg.eigh(x.T @ x if m <= n else x @ x.T)
    kept = spectrum > 1e-11 * max(spectrum.max(), 1)
    lengths, vectors = np.sqrt(spectrum[kept]), vectors[:, kept]
    left, right = (x @ vectors / lengths, vectors) if m <= n else (vectors, x.T @ vectors / lengths)
    shrinkage = lengths**2 / (lengths**2 + n * PENALTIES[:, None])  # (penalties, rank)
    freedom = np.maximum(1 - 1 / n - shrinkage @ (left**2).T, 1e-12)  # (penalties, n): 1 less each row's leverage
    projected, predictions, penalties = (test - centre) @ right / lengths, [], []
    for target in targets:
        y = target - target.mean(axis=0)
        along = left.T @ y  # (rank, k)
        errors = sum(
            (((own - shrinkage * part @ left.T) / freedom) ** 2).sum(1) for own, part in zip(y.T, along.T, strict=True)
        )
        best = int(np.argmin(errors))
        predictions.append(projected @ (shrinkage[best, :, None] * along) + target.mean(axis=0))
        penalties.append(float(n * PENALTIES[best]))
    return predictions, penalties
