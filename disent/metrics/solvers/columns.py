"""Statistics of the columns of (rows, columns) arrays. They work a few columns at a time to keep memory flat."""

from collections.abc import Iterator

import numpy as np

BINS = 20
TAIL = 0.01  # the share of the rows on each side that can be outliers
WIDTHS = 3  # how far beyond the other rows' range an outlier lies: 16 standard deviations, for a Gaussian


def varies(array: np.ndarray) -> np.ndarray:
    """(columns,) whether each holds two values that are not NaN. A standard deviation can round to just above 0."""
    return np.asarray(
        np.fmax.reduce(array, initial=-np.inf, dtype=float) > np.fmin.reduce(array, initial=np.inf, dtype=float)
    )


def _few_at_a_time(array: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    width = max(2**16 // max(len(array), 1), 1)
    for start in range(0, array.shape[1], width):
        yield slice(start, start + width), np.asfortranarray(array[:, start : start + width], np.float64)


def _moments(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(columns,) means and standard deviations, without overflow or underflow at any magnitude."""
    low = block.min(axis=0)
    span = block.max(axis=0) - low
    unit = (block - low) / np.where(span > 0, span, 1)
    return low + unit.mean(axis=0) * span, unit.std(axis=0) * span


def deviations(array: np.ndarray) -> np.ndarray:
    """(columns,) standard deviations: exactly 0 for a constant column."""
    return np.concatenate([_moments(block)[1] for _, block in _few_at_a_time(array)])


def standardize(array: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Give each column mean 0 and standard deviation 1 over `rows`. One that is constant there becomes 0."""
    result = np.zeros(array.shape, order="F")
    for columns, block in _few_at_a_time(array):
        mean, std = _moments(np.asfortranarray(block[rows]))
        np.divide(block - mean, std, out=result[:, columns], where=std > 0)
    return result


def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(columns of first, columns of second) absolute Pearson correlations, 0 for a constant column."""
    second = standardize(second)
    products = [standardize(first[:, start : start + 16]).T @ second for start in range(0, first.shape[1] or 1, 16)]
    return np.minimum(np.abs(np.concatenate(products)) / len(first), 1.0)  # rounding can pass 1


def ranks(array: np.ndarray) -> np.ndarray:
    """Each column's ranks. Ties share their mean rank, so the order of the rows cannot leak into them."""
    result = np.empty(array.shape, dtype=np.float32 if len(array) < 2**23 else np.float64, order="F")  # both exact
    for index, column in enumerate(array.T):
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        result[:, index] = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return result


def outlying(column: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) mask of a column's outliers. (n, d) `labels` excuse the values that mark a rare class."""
    if len(column) < 3:
        return np.zeros(len(column), bool)
    middle = np.partition(column, len(column) // 2)[len(column) // 2]
    values = column[column != middle]
    if 2 * len(values) > len(column):  # otherwise the column is sparse, and its non-zero values set the scale
        values = column
    elif len(values) < 20:
        return np.zeros(len(column), bool)
    tail = max(int(TAIL * len(values)), 1)
    low, high = np.partition(values, [tail, -tail - 1])[[tail, -tail - 1]]
    low, high = min(low, middle), max(high, middle)
    far = (column < low - WIDTHS * (high - low)) | (column > high + WIDTHS * (high - low))
    for classes in labels.T if far.any() else ():
        sizes = np.bincount(classes)
        far &= ~((sizes > 1) & (2 * np.bincount(classes, far) > sizes))[classes]
    return np.asarray(far)


def equal_width_bins(column: np.ndarray) -> np.ndarray:
    """(rows,) bin numbers, from 0 at the column's minimum to BINS − 1 at its maximum."""
    edges = np.linspace(column.min(), column.max(), BINS + 1)
    return np.searchsorted(edges[1:-1], column, side="right")


def entropy(weights: np.ndarray, axis: int = 0) -> np.ndarray:
    """The entropy in nats of non-negative weights along an axis; 0 where they are all 0."""
    shares = divide(weights, weights.sum(axis=axis, keepdims=True))
    return np.asarray(-(shares * np.log(np.where(shares > 0, shares, 1.0))).sum(axis=axis))


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and 0 where bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def top_gap(matrix: np.ndarray) -> np.ndarray:
    """(columns,) the largest entry of each less its second largest."""
    second, first = np.sort(matrix, axis=0)[-2:]
    return np.asarray(first - second)


def r_squared(truth: np.ndarray, predicted: np.ndarray, unit_variance: bool = False) -> np.ndarray:
    """The coefficient of determination of each column, unclipped; NaN where the truth is constant.

    Held-out rows may hardly vary, so with `unit_variance` errors are set against the rows that standardised `truth`.
    """
    if unit_variance:
        return np.asarray(1 - ((truth - predicted) ** 2).mean(axis=0))
    explained = 1 - divide(((truth - predicted) ** 2).mean(axis=0), truth.var(axis=0))
    return np.where(varies(truth), explained, np.nan)
