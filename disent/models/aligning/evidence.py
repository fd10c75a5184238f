"""A turn or a merge is fitted to half of the codes, and taken only if it clearly gains on the other half."""

import numpy as np
from torch import Tensor

_ERRORS = 2  # standard errors


def halves(codes: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit to, and those to check on, each in random order. Equal rows are on the same side."""
    rng, distinct = np.random.default_rng(0), codes.unique(dim=0, return_inverse=True)[1].numpy()
    rows = rng.permutation(len(codes))
    checked = rng.permutation(distinct.max() + 1)[distinct[rows]] % 2 == 1
    return rows[~checked], rows[checked]


def clearly_positive(*gains: np.ndarray) -> bool:
    """Whether the mean of some rows' gains, or the sum of several such means, lies beyond its sampling noise."""
    return bool(sum(rows.mean() for rows in gains) > _ERRORS * sum(rows.var() / len(rows) for rows in gains) ** 0.5)
