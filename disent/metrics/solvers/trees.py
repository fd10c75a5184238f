"""The compiled inner loop of gradient boosting: depth-3 least-squares trees on binned codes.

Nodes are numbered as in a heap: the root is 1, the children of i are 2i and 2i + 1, and the leaves are 8 to 15.
A node that cannot be split sends all its rows left. Indexes are unsigned where it matters, which spares Numba the
test for negative ones.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

DEPTH = 3
LEAVES = 2**DEPTH
BINS = 256
EPSILON = float(np.finfo(np.float64).eps)


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return numba.njit(function, nogil=True, error_model="numpy")


@_compiled
def add_trees(
    by_row: np.ndarray,  # (training rows, m) uint8 bins
    by_code: np.ndarray,  # (m, all rows) the same bins, with the test rows after the training rows
    counts: np.ndarray,  # (m, BINS) training rows in each bin
    sums: np.ndarray,  # (trees, m, BINS) their residuals, summed
    residuals: np.ndarray,  # (trees, training rows) float32
    orders: np.ndarray,  # (trees, m) the order in which to try the codes; the first wins a tie
    rate: float,
    newton: bool,  # divide a leaf's residual by Σ p(1 − p), not by its number of rows
    raw: np.ndarray,  # (trees, all rows) predictions: added to
    importance: np.ndarray,  # (m,) reduction in squared error: added to
) -> None:
    """One stage: fit a tree to each row of `residuals`."""
    n, m = by_row.shape
    histograms = np.empty((LEAVES // 2, m, BINS, 2), np.float32)  # residual sum and row count, for one level's nodes
    nodes = np.empty(by_code.shape[1], np.uint8)
    members = np.empty(n + 1, np.uint32)
    slots = np.zeros(2 * LEAVES, np.intp)  # node -> its place in `histograms`
    for tree in range(len(residuals)):
        nodes[:] = 1
        _fill_root(histograms[0], sums[tree], counts)
        for node in range(1, LEAVES):
            parent = histograms[slots[node]]
            gain, code, threshold, right_is_smaller = _best_split(parent, orders[tree])
            importance[code] += gain
            _descend(nodes, by_code[code], np.uint8(node), np.uint8(threshold))
            if 2 * node < LEAVES:
                # Only the smaller child is counted. Taking it from the parent leaves the larger one in its place.
                smaller = 2 * node + right_is_smaller
                slots[smaller], slots[smaller ^ 1] = node, slots[node]
                size = _find(nodes[:n], np.uint8(smaller), members)
                _count(histograms[node], by_row, residuals[tree], members[:size])
                _subtract(parent.reshape(-1), histograms[node].reshape(-1))
        _add_leaves(raw[tree], nodes, residuals[tree], rate, newton)


@_compiled
def _fill_root(histogram: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    for code in range(len(counts)):
        for index in range(BINS):
            histogram[code, index, 0] = sums[code, index]
            histogram[code, index, 1] = counts[code, index]


@_compiled
def _best_split(histogram: np.ndarray, order: np.ndarray) -> tuple[float, int, int, bool]:
    """The gain, the code, the last bin on the left, and whether the right side has fewer rows."""
    total, rows = 0.0, 0.0
    for index in range(BINS):
        total += histogram[0, index, 0]
        rows += histogram[0, index, 1]
    if rows < 2:
        return 0.0, 0, BINS - 1, True
    mean = total / rows
    # gain = rows · (Σ left − mean · n_left)² / (n_left · n_right); the loop compares without dividing.
    best, best_code, best_index, best_left = EPSILON, 0, BINS - 1, rows
    for code in order:
        bins = histogram[code]
        left_sum, left = 0.0, 0.0
        for index in range(BINS - 1):
            left_sum += bins[index, 0]
            left += bins[index, 1]
            excess, sizes = left_sum - mean * left, left * (rows - left)
            if excess * excess > best * sizes and sizes > 0 and bins[index, 1] > 0:
                best, best_code, best_index, best_left = excess * excess / sizes, code, index, left
    return (best * rows if best_left < rows else 0.0), best_code, best_index, 2 * best_left > rows


@_compiled
def _descend(nodes: np.ndarray, bins: np.ndarray, node: np.uint8, threshold: np.uint8) -> None:
    for row in range(len(nodes)):
        child = np.uint8(node + node + np.uint8(bins[row] > threshold))
        nodes[row] = child if nodes[row] == node else nodes[row]


@_compiled
def _find(nodes: np.ndarray, node: np.uint8, members: np.ndarray) -> np.uint64:
    size = np.uint64(0)
    for row in range(len(nodes)):
        members[size] = row  # always written and sometimes kept: a branch here would be mispredicted
        size += np.uint64(nodes[row] == node)
    return size


@_compiled
def _count(histogram: np.ndarray, by_row: np.ndarray, residuals: np.ndarray, members: np.ndarray) -> None:
    histogram[:] = 0
    pairs = histogram.reshape(-1).view(np.complex64)  # one addition updates both the sum and the count
    for row in members:
        pair = np.complex64(complex(residuals[row], 1))
        for code in range(by_row.shape[1]):
            pairs[np.uint64(code * BINS + by_row[row, code])] += pair


@_compiled
def _subtract(parent: np.ndarray, child: np.ndarray) -> None:
    for index in range(len(parent)):
        parent[index] -= child[index]


@_compiled
def _add_leaves(raw: np.ndarray, nodes: np.ndarray, residuals: np.ndarray, rate: float, newton: bool) -> None:
    # Summed from the rows: a histogram's rounding error, over a tiny Σ p(1 − p), would make a huge step.
    totals = np.zeros((4, 2 * LEAVES, 2))  # four copies, so that neighbouring rows do not wait for each other
    for row in range(len(residuals)):
        size = abs(residuals[row])  # p or 1 − p
        weight = size - size * size if newton else np.float32(1)
        totals[row & 3, nodes[row], 0] += residuals[row]
        totals[row & 3, nodes[row], 1] += weight
    steps = np.zeros(2 * LEAVES)
    for leaf in range(LEAVES, 2 * LEAVES):
        residual = curvature = 0.0
        for copy in range(4):
            residual += totals[copy, leaf, 0]
            curvature += totals[copy, leaf, 1]
        if curvature > 0:
            steps[leaf] = rate * residual / curvature
    for row in range(len(raw)):
        raw[row] += steps[nodes[row]]
