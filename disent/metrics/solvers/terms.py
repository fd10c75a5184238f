"""Write a variable as a sum of terms, each in one factor or in a pair.

Every column of the basis has mean 0 and variance 1, and a factor's columns are orthogonal. Were the factors
independent, all columns would be, and a term's variance would be the sum of its squared coefficients. That sum is
what `Basis.explain` reports, so it describes the function and not the factors' correlation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from disent.metrics.solvers import significance
from disent.metrics.solvers.columns import divide, ranks, standardize

WAVES = 24  # cosines for a continuous factor
CURVE_COLUMNS, PAIR_COLUMNS = 1500, 600  # budgets for all factors, and for all pairs, together
MAX_PAIRED = 35  # more factors have more pairs than that
MANY_CLASSES = 8  # with more, an effect in one class is spread too thinly over the curves for each to be significant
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

    @classmethod
    def none(cls, d: int) -> "Terms":
        return cls(0.0, np.zeros(d), np.zeros(d))


class Basis:
    """Curves in each factor and products of them for each pair, with their covariances."""

    def __init__(
        self,
        factors: np.ndarray,
        discrete: Sequence[bool],
        groups: np.ndarray | None = None,
        first_curves: Mapping[int, np.ndarray] | None = None,
    ) -> None:
        """`first_curves` replaces the normal scores of some factors."""
        (self.rows, self.d), self.groups = factors.shape, groups
        self.curves = [_curves(factors[:, j], discrete[j], CURVE_COLUMNS // self.d) for j in range(self.d)]
        for j, curve in (first_curves or {}).items():
            self.curves[j][:, 0] = curve
        self.orders = list(np.argsort(factors.T, kind="stable"))
        if groups is not None:  # two rows of one group are alike whatever the factor does
            self.orders = [order[np.diff(groups[order], prepend=-1) != 0] for order in self.orders]
        classes = {j: np.unique(factors[:, j], return_inverse=True)[1] for j in range(self.d) if discrete[j]}
        self.class_means = {
            j: _ClassMeans(labels, groups) for j, labels in classes.items() if labels.max() >= MANY_CLASSES
        }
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
        self.columns = np.asfortranarray(np.hstack(blocks))  # (rows, p)
        self.columns -= self.columns.mean(axis=0)
        self.gram = self.columns.T @ self.columns / self.rows
        self.sparseness = significance.sparseness(self.columns)
        if groups is not None:
            self.clustering = significance.companions(groups) * significance.intraclass_correlation(
                self.columns, groups
            )

    def explain(self, variables: np.ndarray, allowed: np.ndarray, family: int) -> list[Terms]:
        """Fit each of the standardised (rows, k) variables from the `allowed` factors, a (d,) mask.

        `family` is the number of variables among which one false alarm is as bad as any.
        """
        usable = allowed[self.owners].all(axis=1)
        covariances, fits = variables.T @ self.columns / self.rows, []
        for variable, covariance in zip(variables.T, covariances, strict=True):
            rows, fewest = self._effective_rows(variable)
            chosen = self._select(covariance, usable, family, rows, significance.sparseness(variable[:, None])[0])
            coefficients = np.linalg.solve(self.gram[np.ix_(chosen, chosen)], covariance[chosen])
            missed, residual = np.zeros(self.d), variable - self.columns[:, chosen] @ coefficients
            for j, means in self.class_means.items():
                # Chance gives about (χ² − 2 · classes) / rows, which is far below this for any number of classes.
                if allowed[j] and (gain := means.gain(residual)) > 0.01 + 30 / fewest * residual.var():
                    missed[j], residual = gain, residual - means.predict(residual)
            terms = self._terms(chosen, coefficients, float(coefficients @ covariance[chosen]), missed)
            fits.append(self._simplest(terms, variable, covariance))
        return fits

    def _effective_rows(self, variable: np.ndarray) -> tuple[np.ndarray | float, float]:
        """The independent rows that each column's test is worth (Moulton, 1990), and the fewest that any could be."""
        if self.groups is None:
            return self.rows, self.rows
        own = significance.intraclass_correlation(variable[:, None], self.groups)[0]
        return self.rows / (1 + own * self.clustering), self.rows / (1 + own * significance.companions(self.groups))

    def _fit_alone(self, covariance: np.ndarray) -> np.ndarray:
        """(d,) the R² of each factor's curves on their own."""
        return np.bincount(self.owners[:, 0], divide(covariance**2 * self.single, self.gram.diagonal()))

    def _select(
        self, covariance: np.ndarray, usable: np.ndarray, family: int, rows: np.ndarray | float, sparseness: float
    ) -> list[int]:
        """Forward selection by t², as a pivoted Cholesky factorisation of the Gram matrix."""
        # A variable's first column has to stand out among all the family's tests; later ones among its own.
        first, later = (significance.critical_value(rows, max(int(usable.sum()), 1) * times) for times in (family, 1))
        single, leader = usable & self.single, self._fit_alone(covariance * usable).argmax()
        own_variance, covariance, left = self.gram.diagonal().copy(), covariance.copy(), 1.0
        factor = np.empty((min(len(covariance), self.rows // 3), len(covariance)))
        chosen: list[int] = []
        # The simplest story goes first, so that a correlated factor cannot take a pure code's credit.
        for stage in (single & (self.owners[:, 0] == leader), single, usable):
            while len(chosen) < len(factor):
                free = stage & (own_variance > COLLINEAR)
                gains = np.divide(covariance**2, own_variance, out=np.zeros(len(free)), where=free)
                step = len(chosen)
                evidence = significance.t_squared(gains, left, rows - step - 2, sparseness * self.sparseness)
                passed = evidence > (later if chosen else first)
                if not passed.any():
                    break
                best = int((gains * passed).argmax())
                length = np.sqrt(own_variance[best])
                factor[step] = (self.gram[best] - factor[:step, best] @ factor[:step]) / length
                covariance -= factor[step] * covariance[best] / length
                own_variance -= factor[step] ** 2
                left -= gains[best]
                chosen.append(best)
        return chosen

    def _terms(self, chosen: list[int], coefficients: np.ndarray, explained: float, missed: np.ndarray) -> Terms:
        """`missed` is the variance of each factor's class means beyond the chosen columns."""
        if not (total := (coefficients**2).sum() + missed.sum()):
            return Terms.none(self.d)
        (one, other), weights = self.owners[chosen].T, coefficients**2
        halves = np.bincount(one, weights, self.d) + np.bincount(other, weights, self.d)
        return Terms(
            explained=min(explained + missed.sum(), 1.0),
            alone=(np.bincount(one, weights * (one == other), self.d) + missed) / total,
            shares=(halves / 2 + missed) / total,
        )

    def _simplest(self, terms: Terms, variable: np.ndarray, covariance: np.ndarray) -> Terms:
        """Smooth curves miss a jump or a spike, and other factors' terms then fit what is left by luck.

        So sort by each factor: a function of it alone is close to a neighbour on one side or the other.
        """
        if np.count_nonzero(terms.shares) < 2:
            return terms
        candidates = np.flatnonzero(terms.shares)
        steps = [np.diff(variable[self.orders[j]]) ** 2 for j in candidates]
        roughness = np.array([np.minimum(each[1:], each[:-1]).mean() if len(each) > 1 else 1.0 for each in steps])
        best = candidates[roughness.argmin()]
        # If the other terms were real, they would leave a roughness of about 0.7 times what they explain.
        if roughness.min() > 0.3 * (terms.explained - self._fit_alone(covariance)[best]):
            return terms
        only = np.eye(self.d)[best]
        return Terms(1 - float(roughness.min()), only, only)


class _ClassMeans:
    """Predicts each row by the mean of its class without it, or without its group."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray | None) -> None:
        self.labels, self.left_out = labels, np.arange(len(labels))
        if groups is not None:
            self.left_out = np.unique(groups * len(labels) + labels, return_inverse=True)[1]
        self.others = np.maximum(np.bincount(labels)[labels] - np.bincount(self.left_out)[self.left_out], 1)

    def predict(self, variable: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.labels, variable)[self.labels] - np.bincount(self.left_out, variable)[self.left_out]
        return np.asarray(sums / self.others)

    def gain(self, variable: np.ndarray) -> float:
        return float(np.mean(variable**2 - (variable - self.predict(variable)) ** 2))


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
