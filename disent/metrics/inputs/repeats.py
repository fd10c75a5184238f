"""Finding rows that repeat another, exactly or nearly. A fit that has seen one can recall the other."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from disent.metrics.inputs.limits import MAX_GUESSED_CLASSES
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize

MIN_SHARE = 0.05  # of the rows; fewer repeats move no score by much, and are ignored
DIMENSIONS = 16  # wider codes are projected at random, which keeps distances roughly
NEIGHBOURS = 32
PROBED_ROWS = 200
MAX_INDICATORS = 1500


def find_repeats(sample: Sample) -> np.ndarray | None:
    """(n,) a number that each row shares with its repeats, or None if hardly any row has one.

    A good code of a few classes also puts rows close together, and that is no repeat. So rows are compared in
    what the classes leave unexplained: repeats have the same factors *and* the same residual.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    if not sample.spread.any():
        return None
    if sample.has_gaps:  # a gap is a value of its own here
        below = 2 * np.nanmin(sample.factors, axis=0) - np.nanmax(sample.factors, axis=0)
        filled = np.where(sample.known, sample.factors, below)
        sample = replace(sample, factors=filled - below, values=filled)
    n, rng = len(sample), np.random.default_rng(0)
    labels = np.array([np.unique(column, return_inverse=True)[1] for column in sample.factors.T])  # (d, n)
    discrete = (np.array(sample.discrete) | (labels.max(axis=1) < MAX_GUESSED_CLASSES)) & ~sample.measurements()
    cells = _first_equal(sample.factors.T, np.zeros(n, np.intp))
    exact = _first_equal(sample.codes.T, cells)
    if discrete.all() and _repeated_share(exact) >= MIN_SHARE and _ties_are_chance(sample.codes, cells, exact, rng):
        return None
    rows = np.concatenate(sample.capped_split())
    rows = rows[~sample.outliers[rows]]
    rows = rows[np.sort(np.unique(exact[rows], return_index=True)[1])]
    residuals = _residuals(sample.codes[rows][:, sample.spread > 0], labels[discrete][:, rows], rng)
    if discrete.all() and np.abs(residuals).max() < 1e-5:  # no row has anything of its own to recall
        return None

    points = np.hstack([residuals, standardize(sample.values[rows][:, ~discrete])])
    classes = _first_equal(labels[discrete][:, rows], np.zeros(len(rows), np.intp))
    first, second = _near_pairs(points, classes)
    links = sparse.coo_matrix((np.ones(len(first)), (exact[rows[first]], exact[rows[second]])), (n, n))
    repeats = connected_components(links, directed=False)[1][exact]
    return repeats.astype(np.intp) if _repeated_share(repeats) >= MIN_SHARE else None


def _repeated_share(numbers: np.ndarray) -> float:
    return float(np.mean(np.bincount(numbers)[numbers] > 1))


def _first_equal(columns: Iterable[np.ndarray], first: np.ndarray) -> np.ndarray:
    """(rows,) for each row, the first row that equals it in `first` and in every column."""
    first, tied = first.copy(), np.arange(len(first))
    for column in columns:
        tied = tied[np.bincount(first)[first[tied]] > 1]
        if not len(tied):
            break
        pairs = first[tied] * len(first) + np.unique(column[tied], return_inverse=True)[1]
        _, starts, sets = np.unique(pairs, return_index=True, return_inverse=True)
        first[tied] = tied[starts][sets]
    return first


def _ties_are_chance(codes: np.ndarray, cells: np.ndarray, exact: np.ndarray, rng: np.random.Generator) -> bool:
    """Quantised or sparse codes tie by chance: as often when each is shuffled among rows with the same factors."""
    n, combinations, distinct = len(cells), len(np.unique(cells)), len(np.unique(exact))
    if distinct == combinations:  # the factors decide the codes
        return False
    order = np.argsort(cells, kind="stable")
    shuffles = (column[np.argsort(cells + rng.random(n))] for column in codes.T)
    shuffled = len(np.unique(_first_equal(shuffles, np.searchsorted(cells[order], cells[order]))))
    return shuffled - distinct < min(distinct - combinations, n - distinct) / 2


def _residuals(codes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, at most DIMENSIONS) standardised codes, less the sum of an effect for each class of each factor."""
    from scipy import sparse

    (n, m), codes = codes.shape, standardize(codes)
    if m > DIMENSIONS:
        codes = codes @ rng.standard_normal((m, DIMENSIONS)) / np.sqrt(m)
    blocks: list[sparse.csr_matrix] = []
    for column in sorted(labels, key=lambda column: -column.max()):
        # With about as many effects as rows, any codes would be explained.
        room = min(MAX_INDICATORS, max(n // 2, 30)) - sum(block.shape[1] for block in blocks[1:])
        if not blocks or column.max() < room:
            blocks.append(sparse.csr_matrix((np.ones(n), (np.arange(n), column))))
    if not blocks:
        return codes
    indicators = sparse.hstack(blocks, format="csr")
    gram = (indicators.T @ indicators).toarray() + 1e-8 * np.eye(indicators.shape[1])
    return np.asarray(codes - indicators @ np.linalg.solve(gram, indicators.T @ codes))


def _near_pairs(points: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that are nearer than chance allows. A probe of a few rows decides whether to search them all."""
    none = np.empty(0, np.intp)
    if len(points) <= NEIGHBOURS + 1:
        return none, none
    probed = np.arange(len(points))[:: max(len(points) // PROBED_ROWS, 1)]
    distances, nearest = _neighbours(points, probed)
    # Among scattered points in D dimensions, k · D · log(d[k + 1] / d[k]) is exponential with mean 1.
    rank = np.arange(1, NEIGHBOURS + 1)
    usual_gap = np.median(rank * np.diff(np.log(distances))) / np.log(2)

    def linked(rows: np.ndarray, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """(rows, NEIGHBOURS) mask: a run of nearest rows with the same classes that ends in a gap."""
        nearest, gaps = nearest[:, :-1], np.diff(np.log(distances))
        same_classes = np.logical_and.accumulate(classes[nearest] == classes[rows, None], axis=1)
        ends = same_classes & (gaps > np.log(2)) & (rank * gaps > 10 * usual_gap)
        return np.asarray(np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1])

    if linked(probed, distances, nearest).any(axis=1).mean() < 2 * MIN_SHARE:
        return none, none
    rows = np.arange(len(points))
    distances, nearest = _neighbours(points, rows)
    first, place = np.nonzero(linked(rows, distances, nearest))
    return first, nearest[first, place]


def _neighbours(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, NEIGHBOURS + 1) distances and row numbers of the nearest other points."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree(points, balanced_tree=False).query(points[rows], NEIGHBOURS + 2)
    others = np.argsort(nearest == rows[:, None], axis=1, kind="stable")[:, :-1]
    return np.maximum(np.take_along_axis(distances, others, 1), 1e-6), np.take_along_axis(nearest, others, 1)
