"""Values so far from the rest that they decide a column's range and variance."""

import numpy as np

TAIL = 0.01  # the share of the rows on each side that can be outliers
WIDTHS = 3  # how far beyond the other rows' range an outlier lies: 16 standard deviations, for a Gaussian


def outlying(column: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) mask of a column's outliers. (n, d) `labels` excuse the values that mark a rare class."""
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
