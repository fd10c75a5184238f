"""An analysis of variance of codes: a term for each factor, and one for each pair of factors.

The factors' terms are fitted together by least squares, each in a basis that is orthonormal over the rows. The sum of a
term's squared coefficients is then the variance that it would have if the factors were independent, so it describes
the encoder and not the factors' correlation. A pair's term is the table of cell means of what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from disent.metrics.base import Undefined
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import divide, standardize
from disent.metrics.solvers.levels import Levels, cross, design_effect, intraclass_correlation

FIRST_LEVEL, LEVEL = 1e-5, 1e-3  # the p-value that a code's strongest term must pass, and that its others must
SMALLEST = 0.002  # a smaller share of a code's variance is the misfit of another term
MAX_COLUMNS = 2000
MAX_PAIRED = 35  # with more factors, pairs are not fitted
SWEEPS = 3


@dataclass
class Terms:
    """Shares of each of m codes' variance, less what chance would give. A term that is not significant is 0."""

    alone: np.ndarray  # (m, d)
    joint: np.ndarray  # (m, pairs)
    fitted: np.ndarray  # (m,) the share that the factors explain together, whether or not it can be told which do

    @property
    def explained(self) -> np.ndarray:
        return np.asarray(self.alone.sum(axis=1) + self.joint.sum(axis=1))


class Design:
    """The terms that a sample's rows can support for the `chosen` factors. Other factors get no share."""

    def __init__(self, sample: Sample, levels: Sequence[Levels], chosen: Sequence[int]) -> None:
        self.rows, self.groups, self.levels, self.chosen = len(sample), sample.groups, levels, list(chosen)
        sizes = [levels[j].basis_size for j in chosen]
        if sum(sizes) > (most := min(MAX_COLUMNS, 2 * self.rows // 3)):
            raise Undefined(f"the factors have {sum(sizes):,} classes, and {self.rows:,} rows can tell {most:,} apart")
        blocks = [levels[j].basis() for j in chosen]
        ends = np.cumsum([block.shape[1] for block in blocks])
        self.blocks = [slice(end - block.shape[1], end) for end, block in zip(ends, blocks, strict=True)]
        self.columns = np.hstack(blocks)  # (rows, p)
        self.inverse = np.linalg.pinv(self.columns.T @ self.columns / self.rows, rcond=1e-9, hermitian=True)
        self.pairs = list(combinations(chosen, 2)) if len(chosen) <= MAX_PAIRED else []
        self.tables = [_Table(levels[j], levels[k]) for j, k in self.pairs]

    def decompose(self, codes: np.ndarray) -> Terms:
        """Fit (rows, m) codes, a few at a time so that memory stays flat."""
        starts = range(0, codes.shape[1], 32)
        parts = [self._decompose(np.ascontiguousarray(standardize(codes[:, at : at + 32]))) for at in starts]
        return Terms(*map(np.concatenate, zip(*parts, strict=True)))

    def _decompose(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (n, m), clumped = codes.shape, intraclass_correlation(codes, self.groups)
        weights, left, spare = np.zeros((self.columns.shape[1], m)), codes.copy(), n - 1.0 - len(self.inverse)
        effects = [np.zeros((len(table.sizes), m)) for table in self.tables]
        freedom = np.array([table.freedom for table in self.tables]).reshape(-1, 1)
        joint, p_joint = np.zeros((len(effects), m)), np.ones((len(effects), m))

        def refit() -> None:
            step = self.inverse @ (self.columns.T @ left) / n
            weights[:], left[:] = weights + step, left - self.columns @ step

        # Backfitting: each pair is tested again on what the others leave. On a full grid one sweep is exact.
        refit()
        order = np.argsort([-table.variance(table.means(left)).sum() for table in self.tables], kind="stable")
        for _ in range(SWEEPS):
            effective, variance = _effective_rows(left), np.mean(left**2, axis=0)
            for t in order:
                table, before = self.tables[t], effects[t]
                change = table.means(left)
                between, rest = table.variance(before + change), variance - table.variance(change)
                room = spare - (freedom * (p_joint < LEVEL)).sum(axis=0) - table.freedom * (p_joint[t] >= LEVEL)
                inflation = design_effect(self.groups, clumped * table.clumping)
                chance = np.maximum(rest, 0) / np.maximum(room, 1) * table.freedom * inflation
                p_value = _p_value(between, chance, table.freedom, np.minimum(room, effective) / inflation)
                p_joint[t] = np.where((room >= n / 10) & (between > SMALLEST), p_value, 1)
                effects[t], joint[t] = (before + change) * (p_joint[t] < LEVEL), between
                if effects[t].any() or before.any():
                    left -= (effects[t] - before)[table.cells]
                    variance = np.mean(left**2, axis=0)
            if not (p_joint < LEVEL).any():
                break
            refit()

        room = spare - (freedom * (p_joint < LEVEL)).sum(axis=0)
        noise, effective = (left**2).sum(axis=0) / room, np.minimum(room, _effective_rows(left))
        for t, table in enumerate(self.tables):
            joint[t] -= noise * table.freedom / n * design_effect(self.groups, clumped * table.clumping)
        alone, p_alone = np.zeros((len(self.levels), m)), np.ones((len(self.levels), m))
        for j, block in zip(self.chosen, self.blocks, strict=True):
            errors = self.inverse[block, block]  # the covariance of the term's coefficients, for noise of variance n
            inflation = design_effect(self.groups, clumped * self.levels[j].clumping)
            variance, chance = (weights[block] ** 2).sum(axis=0), noise * errors.trace() / n * inflation
            degrees = errors.trace() ** 2 / max((errors**2).sum(), 1e-300)  # Satterthwaite's
            alone[j], p_alone[j] = variance - chance, _p_value(variance, chance, degrees, effective / inflation)

        terms, p_values = np.vstack([alone, joint]), np.vstack([p_alone, p_joint])
        terms *= (p_values < LEVEL) & (p_values.min(axis=0) < FIRST_LEVEL) & (terms > 0)
        # Related factors' terms can cancel in these rows, so they get no more in all than the fit explains.
        explained = np.clip(divide(terms.sum(axis=0), terms.sum(axis=0) + noise), 0, np.maximum(1 - noise, 0))
        shares = (explained * divide(terms, terms.sum(axis=0))).T
        shares[shares < SMALLEST] = 0
        inflation = design_effect(self.groups, clumped)
        chance = noise * (n - 1 - room) / n * inflation
        real = _p_value(1 - noise * room / n, chance, n - 1 - room, effective / inflation) < FIRST_LEVEL
        return shares[:, : len(alone)], shares[:, len(alone) :], (1 - noise) * real * codes.any(axis=0)


class _Table:
    """The cells of two factors' cross-table."""

    def __init__(self, first: Levels, second: Levels) -> None:
        one, other, self.cells, self.freedom = cross(first, second)
        self.sizes, self.clumping = np.bincount(self.cells), first.clumping * second.clumping
        self._average, self._margins = _averaging(self.cells, np.ones(len(one))), []
        for level in (one, other):
            of_cell = np.zeros(len(self.sizes), np.intp)
            of_cell[self.cells] = level
            self._margins.append((of_cell, _averaging(of_cell, self.sizes)))

    def means(self, columns: np.ndarray) -> np.ndarray:
        """(cells, m) the cells' means, less those of the table's rows and columns, which are single factors' terms."""
        means = self._average @ columns
        for of_cell, average in self._margins * 2:
            means -= (average @ means)[of_cell]
        return np.asarray(means)

    def variance(self, means: np.ndarray) -> np.ndarray:
        return np.asarray(self.sizes @ means**2 / len(self.cells))


def _averaging(numbers: np.ndarray, weights: np.ndarray) -> sparse.csc_matrix:
    """The matrix that takes the weighted mean of the rows with each number."""
    return sparse.csc_matrix((weights / np.bincount(numbers, weights)[numbers], numbers, np.arange(len(numbers) + 1)))


def _p_value(variance: np.ndarray, chance: np.ndarray, degrees: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
    """The F-test of a term against the variance that noise would give it."""
    return np.asarray(fdtrc(np.maximum(degrees, 1), np.maximum(rows, 1), np.maximum(variance, 0) / (chance + 1e-12)))


def _effective_rows(residuals: np.ndarray) -> np.ndarray:
    """(m,) how many Gaussian rows would know the noise as well. A sparse code has about as many as are not zero."""
    squares = residuals**2 + 1e-12
    return np.asarray(3 * squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0))
