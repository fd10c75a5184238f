"""Whether a column improves a fit by more than chance would, also with sparse variables and grouped rows."""

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

LEVEL = 0.005  # chance that any of a family of unrelated variables gets a term
NOISE_FLOOR = 0.02  # ranks jitter, so a fit that leaves less than this is not more certain for it


def t_squared(gains: np.ndarray, left: float, freedom: np.ndarray | float, sparseness: np.ndarray) -> np.ndarray:
    """The evidence for columns that would each explain `gains` of the variance `left`.

    Where both sides are sparse, a correlation counts a few coincidences, and its tail is Poisson's and not Gauss's.
    The G-test then takes the t-test's place. One coincidence where 0.01 were expected is no more than G² = 7.2:

    >>> rows, expected = 10_000, 0.01
    >>> gain = (1 - expected) ** 2 / expected / rows
    >>> t_squared(np.array([gain, gain]), 1.0, rows, np.array([0, (rows / expected) ** 0.5])).round(1).tolist()
    [99.0, 7.2]
    """
    statistics = gains * freedom / np.maximum(left - gains, NOISE_FLOOR)
    excess = sparseness * np.sqrt(np.minimum(gains / max(left, NOISE_FLOOR), 1))  # observed / expected − 1
    deviance = 2 * freedom * ((1 + excess) * np.log1p(excess) - excess) / np.maximum(sparseness, 1) ** 2
    return np.where(excess > 1, deviance, statistics)


def sparseness(columns: np.ndarray) -> np.ndarray:
    """√(excess kurtosis) of centred columns: 0 for a Gaussian, about 1/√p for one non-zero in a share p."""
    kurtosis = [np.mean(squares**2) / max(squares.mean() ** 2, 1e-18) for squares in map(np.square, columns.T)]
    return np.sqrt(np.maximum(np.array(kurtosis) - 3, 0))


def critical_value(rows: np.ndarray | float, tests: int) -> np.ndarray:
    """The t² that the best of so many tests passes by chance at `LEVEL`."""
    return np.asarray(stdtrit(np.maximum(rows - 2, 1), LEVEL / 2 / tests) ** 2)


def intraclass_correlation(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each centred column, the correlation between two rows of one group, from 0 to 1."""
    sums = sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ columns
    squares = np.maximum((columns**2).sum(axis=0), 1e-300)
    return np.asarray(np.clip(((sums**2).sum(axis=0) / squares - 1) / max(companions(groups), 1e-9), 0, 1))


def companions(groups: np.ndarray) -> float:
    """How many other rows are in a row's group, on average."""
    return float(np.bincount(groups)[groups].mean() - 1)
