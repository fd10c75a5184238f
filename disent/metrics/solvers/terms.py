"""Write a variable as a sum of terms, each in one factor or in a pair.

Every column of the basis has mean 0 and variance 1, and a factor's columns are orthogonal. Were the factors
independent, all columns would be, and a term's variance would be the sum of its squared coefficients. That sum is
what `Basis.explain` reports, so it describes the function and not the factors' correlation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri, stdtrit

from disent.metrics.solvers.columns import ranks, standardize

SIGNIFICANCE = 0.005  # chance that any of a family of unrelated variables gets a term
WAVES = 24  # cosines for a continuous factor
CURVE_COLUMNS, PAIR_COLUMNS = 1500, 600  # budgets for all factors, and for all pairs, together
NOISE_FLOOR = 0.02  # ranks jitter, so a fit that leaves less than this is not more certain for it
COLLINEAR = 0.004  # a column needs this much variance of its own, or its coefficient is noise


def quantiles(columns: np.ndarray) -> np.ndarray:
    """Each value's place in its column, between 0 and 1. Ties share one."""
    return (ranks(columns).astype(np.float64) - 0.5) / len(columns)


def normal_scores(columns: np.ndarray) -> np.ndarray:
    """The same for every monotone change of a column, and the identity for a Gaussian one."""
    return standardize(ndtri(quantiles(columns)))


@dataclass(frozen=True)
class Terms:
    """How one variable depends on d factors. All zeros if it does not."""

    explained: float  # the share of its variance that the terms account for
    alone: np.ndarray  # (d,) each factor's own term, as a share of all terms
    shares: np.ndarray  # (d,) the same, with half of each pair's term added; sums to 1


class Basis:
    """Curves in each factor and products of them for each pair, with their covariances."""

    def __init__(self, factors: np.ndarray, discrete: Sequence[bool]) -> None:
        self.rows, self.d = factors.shape
        self.curves = [_curves(factors[:, j], discrete[j], CURVE_COLUMNS // self.d) for j in range(self.d)]
        self.orders = np.argsort(factors.T, kind="stable")  # (d, rows)
        blocks = list(self.curves)
        owners = [(j, j) for j, block in enumerate(blocks) for _ in block.T]
        pairs = list(combinations(range(self.d), 2))
        degree = min(3, int(np.sqrt(PAIR_COLUMNS / max(len(pairs), 1))))
        for j, k in pairs:
            products = self.curves[j][:, :degree, None] * self.curves[k][:, None, :degree]
            blocks.append(products.reshape(self.rows, -1))
            owners += [(j, k)] * blocks[-1].shape[1]
        self.owners = np.array(owners)  # (p, 2); twice the same factor for a curve
        self.single = self.owners[:, 0] == self.owners[:, 1]
        self.columns = np.hstack(blocks)  # (rows, p)
        self.columns -= self.columns.mean(axis=0)
        self.gram = self.columns.T @ self.columns / self.rows

    def explain(self, variables: np.ndarray, allowed: np.ndarray, family: int) -> list[Terms]:
        """Fit each of the standardised (rows, k) variables from the `allowed` factors, a (d,) mask.

        `family` is the number of variables among which one false alarm is as bad as any.
        """
        usable = allowed[self.owners].all(axis=1)
        tests = max(int(usable.sum()), 1)
        # A variable's first column has to stand out among all the family's tests; later ones among its own.
        first, later = stdtrit(max(self.rows - 2, 1), SIGNIFICANCE / 2 / np.array([tests * family, tests])) ** 2
        covariances = variables.T @ self.columns / self.rows
        fits = []
        for variable, covariance in zip(variables.T, covariances, strict=True):
            terms = self._terms(covariance, self._select(covariance, usable, first, later))
            fits.append(self._simplest(terms, variable, covariance))
        return fits

    def _fit_alone(self, covariance: np.ndarray) -> np.ndarray:
        """(d,) the R² of each factor's curves on their own."""
        return np.bincount(self.owners[:, 0], covariance**2 * self.single)

    def _select(self, covariance: np.ndarray, usable: np.ndarray, first: float, later: float) -> list[int]:
        """Forward selection by t², as a pivoted Cholesky factorisation of the Gram matrix."""
        single, leader = usable & self.single, self._fit_alone(covariance * usable).argmax()
        own_variance, covariance, left = self.gram.diagonal().copy(), covariance.copy(), 1.0
        factor = np.empty((min(len(covariance), self.rows // 3), len(covariance)))
        chosen: list[int] = []
        # The simplest story goes first, so that a correlated factor cannot take a pure code's credit.
        for stage in (single & (self.owners[:, 0] == leader), single, usable):
            while len(chosen) < len(factor):
                free = stage & (own_variance > COLLINEAR)
                gains = np.divide(covariance**2, own_variance, out=np.zeros(len(free)), where=free)
                best, step = int(gains.argmax()), len(chosen)
                t_squared = gains[best] * (self.rows - step - 2) / max(left - gains[best], NOISE_FLOOR)
                if t_squared <= (later if chosen else first):
                    break
                length = np.sqrt(own_variance[best])
                factor[step] = (self.gram[best] - factor[:step, best] @ factor[:step]) / length
                covariance -= factor[step] * covariance[best] / length
                own_variance -= factor[step] ** 2
                left -= gains[best]
                chosen.append(best)
        return chosen

    def _terms(self, covariance: np.ndarray, chosen: list[int]) -> Terms:
        if not chosen:
            return Terms(0.0, np.zeros(self.d), np.zeros(self.d))
        coefficients = np.linalg.solve(self.gram[np.ix_(chosen, chosen)], covariance[chosen])
        weights = coefficients**2 / (coefficients**2).sum()
        one, other = self.owners[chosen].T
        return Terms(
            explained=min(float(coefficients @ covariance[chosen]), 1.0),
            alone=np.bincount(one, weights * (one == other), self.d),
            shares=(np.bincount(one, weights, self.d) + np.bincount(other, weights, self.d)) / 2,
        )

    def _simplest(self, terms: Terms, variable: np.ndarray, covariance: np.ndarray) -> Terms:
        """Smooth curves miss a jump or a spike, and other factors' terms then fit what is left by luck.

        So sort by each factor: a function of it alone is close to a neighbour on one side or the other.
        """
        if np.count_nonzero(terms.shares) < 2:
            return terms
        candidates = np.flatnonzero(terms.shares)
        steps = np.diff(variable[self.orders[candidates]]) ** 2
        roughness = np.minimum(steps[:, 1:], steps[:, :-1]).mean(axis=1)
        best = candidates[roughness.argmin()]
        # If the other terms were real, they would leave a roughness of about 0.7 times what they explain.
        if roughness.min() > 0.3 * (terms.explained - self._fit_alone(covariance)[best]):
            return terms
        only = np.eye(self.d)[best]
        return Terms(1 - float(roughness.min()), only, only)


def _curves(factor: np.ndarray, discrete: bool, most: int) -> np.ndarray:
    """(rows, k) orthonormal functions of one factor: its normal score, then ever faster cosines."""
    _, level, counts = np.unique(factor, return_inverse=True, return_counts=True)
    weights = counts / len(factor)
    place = np.cumsum(weights) - weights / 2
    every_effect = discrete and len(counts) <= min(most, len(factor) // 4)
    size = len(counts) - 1 if every_effect else min(WAVES, most, len(counts) - 1, max(len(factor) // 8, 1))
    # Evenly spaced classes keep a full set of cosines well conditioned, however rare some classes are.
    position = (np.arange(len(counts)) + 0.5) / len(counts) if every_effect else place
    # The slowest cosine is nearly the normal score, so it comes third, after the first even one.
    waves = [2, 1, *range(3, size)][: max(size - 1, 0)] if size < len(counts) - 1 else list(range(2, size + 1))
    table = np.column_stack([np.ones(len(counts)), ndtri(place), np.cos(np.pi * np.outer(position, waves))])
    root = np.sqrt(weights)[:, None]
    return (np.linalg.qr(table * root)[0] / root)[level, 1:]
