"""The compiled inner loops of the two vote scores. Each vote reads a batch of rows from (n, m) codes."""

import numpy as np

from disent.utils.jit import compiled


@compiled
def mean_differences(codes: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two (batch, votes) arrays of rows -> (votes, m) the mean absolute difference of each vote's pairs."""
    batch, votes = first.shape
    total = np.zeros((votes, codes.shape[1]))
    for pair in range(batch):
        for vote in range(votes):
            one, other = codes[first[pair, vote]], codes[second[pair, vote]]
            for code in range(len(one)):
                total[vote, code] += abs(one[code] - other[code])
    return total / batch


@compiled
def variances(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(votes, batch) rows -> (votes, m) the variance within each vote's rows."""
    (votes, batch), m = rows.shape, codes.shape[1]
    sums, squares = np.zeros((votes, m)), np.zeros((votes, m))
    for vote in range(votes):
        origin = codes[rows[vote, 0]]  # measured from here, a code that is still has a variance of exactly 0
        for row in rows[vote]:
            for code in range(m):
                step = codes[row, code] - origin[code]
                sums[vote, code] += step
                squares[vote, code] += step * step
    return squares / batch - (sums / batch) ** 2
