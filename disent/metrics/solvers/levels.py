"""A factor as the analysis of variance sees it: its classes, or as many pieces of its range as the rows can afford."""

from functools import cached_property

import numpy as np
from scipy import sparse

from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize

MAX_PIECES = 32  # of a continuous factor's curve
ROWS_A_PIECE, ROWS_A_CELL = 20, 8


class Levels:
    def __init__(self, sample: Sample, factor: int, discrete: bool) -> None:
        self.values, self.level = np.unique(sample.values[:, factor], return_inverse=True)
        self.weights = np.bincount(self.level) / len(sample)
        self.categorical, self.discrete = sample.kinds[factor] == "categorical", discrete
        self.clumping = _agreement(sample.labels[:, factor], sample.groups)  # how alike two rows of one group are
        if sample.groups is not None and not self.categorical:
            in_value = intraclass_correlation(sample.values[:, [factor]], sample.groups)[0]
            self.clumping = max(self.clumping, in_value)
        elif sample.groups is not None and len(np.unique(sample.groups * len(sample) + self.level)) == len(self.values):
            self.clumping = 0.0  # no class spans two groups, so the groups' effects are its own and no luck
        self.units = len(sample) / design_effect(sample.groups, self.clumping)  # the independent rows that it has
        self.pieces = int(np.clip(self.units / ROWS_A_PIECE, 1, MAX_PIECES))
        well_filled = discrete and np.median(self.weights) * self.units >= ROWS_A_CELL
        self.by_class = self.categorical or len(self.values) <= self.pieces + 1 or well_filled

    @cached_property
    def basis(self) -> sparse.csr_matrix:
        """(rows, k) columns that span any effect of its classes, or any piecewise linear curve."""
        rows = len(self.level)
        if self.by_class:
            return sparse.csr_matrix((np.ones(rows), self.level, np.arange(rows + 1)))
        ends = np.searchsorted(np.cumsum(self.weights), np.linspace(0, 1, self.pieces + 1)[1:-1])
        knots = self.values[np.unique([0, *ends, len(self.values) - 1])]
        place = np.interp(self.values, knots, np.arange(len(knots)))[self.level]
        below = np.minimum(place.astype(int), len(knots) - 2)
        weights, columns = np.c_[below + 1 - place, place - below], np.c_[below, below + 1]
        return sparse.csr_matrix((weights.ravel(), columns.ravel(), 2 * np.arange(rows + 1)))

    def bins(self, count: int) -> np.ndarray:
        """(rows,) numbers of at most `count` ranges with about as many rows each. Unordered classes stay apart."""
        if self.categorical or len(self.values) <= count:
            return np.asarray(self.level)
        middles = np.cumsum(self.weights) - self.weights / 2
        return np.asarray(np.unique((count * middles).astype(int), return_inverse=True)[1][self.level])


def factor_levels(sample: Sample) -> list[Levels]:
    return [Levels(sample, j, discrete) for j, discrete in enumerate(sample.discrete & ~sample.measurements())]


def cross(first: Levels, second: Levels, least: int = 2) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each row's number in two factors and in their table, and the degrees of freedom of their interaction.

    Classes are kept while a cell has two rows on average. Otherwise ranges are cut, `least` or more of each.
    """
    units, both = max(first.units, second.units), (first, second)
    if first.discrete and second.discrete and len(first.values) * len(second.values) <= units / 2:
        one, other = first.level, second.level
    else:
        cells = units / ROWS_A_CELL
        whole = [len(each.values) if each.categorical else min(len(each.values), cells**0.5) for each in both]
        # Ranges are wider than the pieces of a factor's own curve, so that they cannot fit what that curve misses.
        one, other = (
            each.bins(max(int(min(cells / partner, len(each.values) if each.by_class else each.pieces / 2)), least))
            for each, partner in zip(both, whole[::-1], strict=True)
        )
    place = one * (other.max() + 1) + other
    cell = (np.cumsum(np.bincount(place) > 0) - 1)[place]  # the empty ones get no number
    return one, other, cell, max(int(cell.max() - one.max() - other.max()), 1)


def design_effect(groups: np.ndarray | None, correlation: np.ndarray | float) -> np.ndarray | float:
    """How much a test's noise grows when two rows of one group have this correlation (Moulton, 1990)."""
    return 1.0 if groups is None else 1 + correlation * ((np.bincount(groups) ** 2).sum() / len(groups) - 1)


def intraclass_correlation(codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """(m,) the correlation between two rows of one group."""
    if groups is None:
        return np.zeros(codes.shape[1])
    pairs = np.array([(np.bincount(groups, code) ** 2).sum() - code @ code for code in standardize(codes).T])
    return np.asarray(np.clip(pairs / max((np.bincount(groups) ** 2).sum() - len(groups), 1), 0, 1))


def _agreement(labels: np.ndarray, groups: np.ndarray | None) -> float:
    """How much more often than others two rows of one group share a label, from 0 to 1."""
    if groups is None:
        return 0.0

    def pairs(numbers: np.ndarray) -> float:
        return float((np.unique(numbers, return_counts=True)[1] ** 2).sum() - len(numbers))

    anyhow = pairs(labels) / len(labels) ** 2
    within = pairs(groups * (labels.max() + 1) + labels) / max(pairs(groups), 1)
    return float(np.clip((within - anyhow) / (1 - anyhow), 0, 1))
