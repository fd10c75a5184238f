"""The compiled inner loop of gradient boosting: depth-3 least-squares trees that can split between any two rows.

A split is found by branch and bound. A histogram gives the gain at each bin's edge, and a likely bound on the gain
inside it. Only the few bins whose bound beats the best edge are then searched row by row.

Nodes are numbered as in a heap: the root is 1, the children of i are 2i and 2i + 1, and the leaves are 8 to 15.
A node that cannot be split sends all its rows left. Indexes are unsigned where it matters, which spares Numba the
test for negative ones.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from disent.utils.jit import compiled

DEPTH = 3
LEAVES = 2**DEPTH
BINS = 128
EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 1e-8  # a gain below this share of the root's squared error is the histograms' rounding error
STRAY = 1.5
TIE = 1e-5  # gains this close are equal
SUM, SQUARES, COUNT = 0, 1, 2  # a histogram's last axis; a fourth entry pads it for alignment


class SortedCodes(NamedTuple):
    """m codes, with n training rows followed by the test rows."""

    values: np.ndarray  # (m, all rows)
    cells: np.ndarray  # (n, m) uint32 code · BINS + bin; equal values share a bin
    order: np.ndarray  # (m, n) uint32 training rows by value
    starts: np.ndarray  # (m, BINS + 1) where each bin begins in `order`
    varied: np.ndarray  # (m, BINS) whether a bin holds more than one value


@intrinsic
def _add_row(_: Any, histogram: Any, cell: Any, value: Any) -> Any:
    """Add (value, value², 1, 0) to one cell of a histogram in one instruction, which Numba would make four."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, cell, value = arguments
        kind = ir.VectorType(ir.FloatType(), 4)
        terms = builder.insert_element(kind([0, 0, 1, 0]), value, ir.IntType(32)(SUM))
        terms = builder.insert_element(terms, builder.fmul(value, value), ir.IntType(32)(SQUARES))
        data = context.make_array(signature.args[0])(context, builder, array).data
        place = builder.gep(builder.bitcast(data, kind.as_pointer()), [cell])
        builder.store(builder.fadd(builder.load(place, align=4), terms), place, align=4)

    return numba.void(histogram, numba.intp, numba.float32), generate


@compiled
def add_trees(
    codes: SortedCodes,
    residuals: np.ndarray,  # (trees, n)
    priorities: np.ndarray,  # (trees, m) the order in which to try the codes; the first wins a tie
    rate: float,
    newton: bool,  # divide a leaf's residual by Σ p(1 − p), not by its number of rows
    raw: np.ndarray,  # (trees, all rows) predictions: added to
    importance: np.ndarray,  # (m,) reduction in squared error: added to
) -> None:
    """One stage: fit a tree to each row of `residuals`."""
    n, m = codes.cells.shape
    histograms = np.zeros((LEAVES // 2, m, BINS, 4), np.float32)  # for one level's nodes
    work = np.empty((4, m, BINS + 1))
    nodes = np.empty(codes.values.shape[1], np.uint8)
    everyone, members = np.arange(n).astype(np.uint32), np.empty(n + 1, np.uint32)
    slots = np.zeros(2 * LEAVES, np.intp)  # node -> its place in `histograms`
    for tree in range(len(residuals)):
        nodes[:] = 1
        _count(histograms[0], codes.cells, residuals[tree], everyone)
        least = ROUNDING * histograms[0, 0, :, SQUARES].sum()
        for node in range(1, LEAVES):
            parent = histograms[slots[node]]
            gain, code, threshold, right_is_smaller = _best_split(
                codes, parent, residuals[tree], nodes, node, priorities[tree], least, work, members
            )
            importance[code] += gain
            _descend(nodes, codes.values[code], np.uint8(node), threshold)
            if 2 * node < LEAVES:
                # Only the smaller child is counted. Taking it from the parent leaves the larger one in its place.
                smaller = 2 * node + right_is_smaller
                slots[smaller], slots[smaller ^ 1] = node, slots[node]
                size = _find(nodes[:n], np.uint8(smaller), members)
                _count(histograms[node], codes.cells, residuals[tree], members[:size])
                _subtract(parent.reshape(-1), histograms[node].reshape(-1))
        _add_leaves(raw[tree], nodes, residuals[tree], rate, newton)


@compiled
def _best_split(
    codes: SortedCodes,
    histogram: np.ndarray,
    residuals: np.ndarray,
    nodes: np.ndarray,
    node: int,
    priority: np.ndarray,
    least: float,
    work: np.ndarray,
    members: np.ndarray,
) -> tuple[float, int, float, bool]:
    """The gain, the code, the threshold, and whether the right side has fewer rows."""
    total, rows = 0.0, 0.0
    for index in range(BINS):
        total += histogram[0, index, SUM]
        rows += histogram[0, index, COUNT]
    if rows < 2:
        return 0.0, 0, np.inf, True
    # With `left` rows whose residuals sum to `excess` more than their share, gain = rows · excess² / (left · right).
    # Gains are compared without the factor `rows`.
    mean, (excesses, lefts, edges, bounds) = total / rows, (work[0], work[1], work[2], work[3])
    best = max(EPSILON, least / rows)
    for code in range(len(histogram)):
        _bound(histogram[code], codes.varied[code], mean, rows, excesses[code], lefts[code], edges[code], bounds[code])
        for index in range(BINS):
            if edges[code, index] > best:
                best = edges[code, index]
    best *= 1 - TIE

    gain, best_code, best_place, best_left = 0.0, 0, 0, rows
    for code in priority:
        order, values = codes.order[code], codes.values[code]
        for index in range(BINS):
            if bounds[code, index] <= best:
                continue
            excess, left = excesses[code, index], lefts[code, index]
            start, end = codes.starts[code, index], codes.starts[code, index + 1]
            for place in members[
                : _find_among(order, start, end, nodes, node, members) if codes.varied[code, index] else 0
            ]:
                row = order[place]
                excess += residuals[row] - mean
                left += 1
                sizes = left * (rows - left)
                if excess * excess > best * sizes and sizes > 0 and _differs(order, values, nodes, place):
                    gain, best_code, best_place, best_left = excess * excess / sizes, code, int(place), left
                    best = gain * (1 + TIE)
            if edges[code, index] > best:
                gain, best_code, best_place, best_left = edges[code, index], code, end - 1, lefts[code, index + 1]
                best = gain * (1 + TIE)
    if gain == 0:
        return 0.0, 0, np.inf, True

    # As in scikit-learn, the threshold lies halfway between the node's own rows on either side.
    order, below, above = codes.order[best_code], best_place, best_place + 1
    while nodes[order[below]] != node:
        below -= 1
    while nodes[order[above]] != node:
        above += 1
    low, high = codes.values[best_code, order[below]], codes.values[best_code, order[above]]
    middle = low / 2 + high / 2
    return gain * rows, best_code, middle if middle < high else low, 2 * best_left > rows


@compiled
def _find_among(order: np.ndarray, start: int, end: int, nodes: np.ndarray, node: int, places: np.ndarray) -> int:
    size = np.uint64(0)
    for place in range(np.uint64(start), np.uint64(end)):
        places[size] = place
        size += np.uint64(nodes[order[place]] == node)
    return int(size)


@compiled
def _differs(order: np.ndarray, values: np.ndarray, nodes: np.ndarray, place: int) -> bool:
    """Whether the node's next row has a larger value, so that a split can fall between the two."""
    following = place + 1
    while nodes[order[following]] != nodes[order[place]]:
        following += 1
    return bool(values[order[following]] > values[order[place]])


@compiled
def _bound(
    histogram: np.ndarray,
    varied: np.ndarray,
    mean: float,
    rows: float,
    excesses: np.ndarray,
    lefts: np.ndarray,
    edges: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """For one code's bins, fill in the sums before each, the gain at its upper edge, and the most within it."""
    excess, left = 0.0, 0.0
    excesses[0] = lefts[0] = 0.0
    for index in range(BINS):
        excess += histogram[index, SUM] - mean * histogram[index, COUNT]
        left += histogram[index, COUNT]
        excesses[index + 1], lefts[index + 1] = excess, left
    for index in range(BINS):
        before, after = lefts[index], lefts[index + 1]
        count, sizes, excess = after - before, after * (rows - after), excesses[index + 1]
        edge = excess * excess / sizes if (sizes > 0) & (count > 0) else 0.0
        # A part of a bin's sum strays from its share by at most √count / 2 times √Σ deviation² (Cauchy–Schwarz),
        # and by more than STRAY times in about 1% of orders (a Brownian bridge).
        total = np.float64(histogram[index, SUM])
        stray = np.sqrt(max(histogram[index, SQUARES] - total * total / count, 0.0) * min(count / 4, STRAY**2))
        reach = max(abs(excesses[index]), abs(excess)) + stray
        inner = reach * reach / min((before + 1) * (rows - before - 1), (after - 1) * (rows - after + 1))
        edges[index], bounds[index] = edge, max(inner, edge) if varied[index] & (count > 1) else edge


@compiled
def _descend(nodes: np.ndarray, values: np.ndarray, node: np.uint8, threshold: float) -> None:
    for row in range(len(nodes)):
        child = np.uint8(node + node + np.uint8(values[row] > threshold))
        nodes[row] = child if nodes[row] == node else nodes[row]


@compiled
def _find(nodes: np.ndarray, node: np.uint8, members: np.ndarray) -> np.uint64:
    size = np.uint64(0)
    for row in range(len(nodes)):
        members[size] = row  # always written and sometimes kept: a branch here would be mispredicted
        size += np.uint64(nodes[row] == node)
    return size


@compiled
def _count(histogram: np.ndarray, cells: np.ndarray, residuals: np.ndarray, members: np.ndarray) -> None:
    histogram[:] = 0
    for row in members:
        value = residuals[row] if abs(residuals[row]) > 1e-15 else 0.0  # its square would be subnormal, and slow
        for code in range(np.uint64(cells.shape[1])):
            _add_row(histogram, cells[row, code], value)  # type: ignore[call-arg]


@compiled
def _subtract(parent: np.ndarray, child: np.ndarray) -> None:
    for index in range(len(parent)):
        parent[index] -= child[index]


@compiled
def _add_leaves(raw: np.ndarray, nodes: np.ndarray, residuals: np.ndarray, rate: float, newton: bool) -> None:
    # Summed from the rows: a histogram's rounding error, over a tiny Σ p(1 − p), would make a huge step.
    totals = np.zeros((4, 2 * LEAVES, 2))  # four copies, so that neighbouring rows do not wait for each other
    for row in range(len(residuals)):
        size = abs(residuals[row])  # p or 1 − p
        totals[row & 3, nodes[row], 0] += residuals[row]
        totals[row & 3, nodes[row], 1] += size - size * size if newton else 1.0
    steps = np.zeros(2 * LEAVES)
    for leaf in range(LEAVES, 2 * LEAVES):
        residual = curvature = 0.0
        for copy in range(4):
            residual += totals[copy, leaf, 0]
            curvature += totals[copy, leaf, 1]
        if curvature > 1e-150:
            steps[leaf] = rate * residual / curvature
    for row in range(len(raw)):
        raw[row] += steps[nodes[row]]
