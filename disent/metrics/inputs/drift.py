"""Finding factors that drift from row to row, as in a video. A fit that has seen a row can recall its neighbours."""

import numpy as np

from disent.metrics.inputs.factors import Factors
from disent.metrics.sample import MIN_DISTINCT
from disent.metrics.solvers.columns import standardize

ALIKE, UNLIKE = 0.7, 0.2  # correlations between rows
LAGS_A_BLOCK = 4  # so most of a block's rows are unlike any row outside it
FEWEST_BLOCKS = 6  # with more, a slow drift joins them; with fewer, one block is the whole test


def drift_blocks(factors: Factors) -> np.ndarray | None:
    """(n,) the numbers of blocks of consecutive rows, if neighbouring rows are alike but not merely sorted."""
    labelled = factors.values[~np.isnan(factors.values).any(axis=1)]
    if len(labelled) < MIN_DISTINCT or _likeness(standardize(labelled), 1) < ALIKE:
        return None
    unsorted, lag = _unsorted(labelled, factors.discrete), 1
    if _likeness(unsorted, lag) < ALIKE:
        return None
    while _likeness(unsorted, lag) > UNLIKE:
        lag *= 2
    rows, blocks = len(factors.values), max(len(labelled) // (LAGS_A_BLOCK * lag), FEWEST_BLOCKS)
    return np.arange(rows) * blocks // rows


def drift_note(blocks: np.ndarray) -> str:
    return (
        "Neighbouring rows have like factors, as in a video, so the rows are split and shuffled in "
        f"{blocks.max() + 1:,} blocks. Give groups to choose the blocks yourself."
    )


def _likeness(columns: np.ndarray, lag: int) -> float:
    """The largest correlation of a standardised column with itself `lag` rows later."""
    return float(np.einsum("nd,nd->d", columns[lag:], columns[:-lag]).max() / len(columns))


def _unsorted(values: np.ndarray, discrete: tuple[bool, ...]) -> np.ndarray:
    """The standardised factors, less all that comes from sorting the rows by one factor, then by another, and so on."""
    stretch, left = np.zeros(len(values), np.intp), list(range(len(discrete)))  # a stretch shares every key so far
    while keys := [j for j in left if _is_sorted(values[:, j], discrete[j], stretch)]:
        left = [j for j in left if j not in keys]
        changes = np.diff(np.c_[stretch, values[:, [j for j in keys if discrete[j]]]], axis=0).any(axis=1)
        stretch = np.append(0, np.cumsum(changes))
    rest = np.zeros(values.shape)
    for j in left:
        rest[:, j] = values[:, j] - (np.bincount(stretch, values[:, j]) / np.bincount(stretch))[stretch]
    return standardize(rest)


def _is_sorted(column: np.ndarray, discrete: bool, stretch: np.ndarray) -> bool:
    """Whether within each stretch a class never comes back, or a number never turns back."""
    steps = np.diff(column)[np.diff(stretch) == 0]
    if not discrete:
        return bool((steps >= 0).all() or (steps <= 0).all())
    runs = stretch[-1] + 1 + np.count_nonzero(steps)
    return bool(runs == len(np.unique(stretch * len(column) + np.unique(column, return_inverse=True)[1])))
