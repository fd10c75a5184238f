"""An analysis of variance: fits of codes to one factor or two, and how much more one fit explains than another."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from disent.metrics.sample import Sample
from disent.metrics.solvers.levels import cross, design_effect, factor_levels, intraclass_correlation

LEVEL = 1e-5  # the p-value that a gain must pass, since many codes are each tested against many factors
SMALLEST = 0.005  # a smaller share of a code's variance can be the misfit of a curve


class Fit(NamedTuple):
    left: np.ndarray  # (n, m) what it leaves of the standardised codes
    degrees: int  # of freedom that it uses, one of them for the mean


class Gain(NamedTuple):
    share: np.ndarray  # (m,) of each code's variance, less what chance would give
    sure: np.ndarray  # (m,) the same where it is significant, and 0 elsewhere


class Design:
    """Fits of standardised (n, m) codes to a sample's factors. It keeps what a fit needs of the factors alone."""

    def __init__(self, sample: Sample) -> None:
        self.levels = sample.cached_for_factors(factor_levels)
        self._inverses: dict[tuple[int, ...], tuple[np.ndarray, int]] = {}
        self._tables: dict[tuple[int, int], tuple[np.ndarray, int]] = {}

    def curves(self, codes: np.ndarray, *factors: int) -> Fit:
        """Least squares on a sum of one curve for each factor."""
        bases = [self.levels[j].basis for j in factors]
        if factors not in self._inverses:
            gram = np.block([[(one.T @ other).toarray() for other in bases] for one in bases])
            spectrum, vectors = np.linalg.eigh(gram)
            kept = spectrum > 1e-10 * spectrum[-1]  # curves share the mean, and more if one factor lies within another
            self._inverses[factors] = vectors[:, kept] / spectrum[kept] @ vectors[:, kept].T, int(kept.sum())
        inverse, degrees = self._inverses[factors]
        weights = np.split(inverse @ np.vstack([basis.T @ codes for basis in bases]), [bases[0].shape[1]])
        return Fit(codes - sum(basis @ part for basis, part in zip(bases, weights, strict=False)), degrees)

    def cells(self, curves: Fit, j: int, k: int) -> Fit:
        """Add to two factors' curves their interaction: a mean for each cell of their table."""
        if (j, k) not in self._tables:
            self._tables[j, k] = cross(self.levels[j], self.levels[k])[2:]
        cells, degrees = self._tables[j, k]
        means = np.column_stack([np.bincount(cells, column) for column in curves.left.T]) / np.bincount(cells)[:, None]
        return Fit(curves.left - means.take(cells, axis=0), curves.degrees + degrees)


class Analysis:
    """Of standardised (n, m) codes, by a main factor and perhaps another."""

    def __init__(self, sample: Sample, codes: np.ndarray, factors: Sequence[int]) -> None:
        self.design, self.groups = sample.cached_for_factors(Design), sample.groups
        self.codes, self.main, self.other = codes, factors[0], factors[-1]
        self.by_main = self.design.curves(codes, self.main)

    @cached_property
    def by_both(self) -> Fit:
        return self.design.curves(self.codes, self.main, self.other)

    def alone(self) -> Gain:
        return self._gain(Fit(self.codes, 1), self.by_main, self.main)

    def second(self) -> tuple[np.ndarray, np.ndarray]:
        """(m,) what the other factor's curve surely adds, and then their interaction."""
        crossed = self.design.cells(self.by_both, self.main, self.other)
        added = self._gain(self.by_main, self.by_both, self.other)
        return added.sure, self._gain(self.by_both, crossed, self.main, self.other).sure

    def inseparable(self) -> np.ndarray | bool:
        """Whether the main factor decides the other, as a subject does its batch, or (m,) adds nothing to it."""
        if self.by_both.degrees == self.by_main.degrees:
            return True
        return np.asarray(self._gain(self.design.curves(self.codes, self.other), self.by_both, self.main).sure == 0)

    def _gain(self, before: Fit, after: Fit, *term: int) -> Gain:
        """Kelley's ε² and its F-test, for the term in these factors that leads from one fit to the next."""
        n, m = self.codes.shape
        degrees, room = after.degrees - before.degrees, n - after.degrees
        if degrees < 1 or room < 1:
            return Gain(np.zeros(m), np.zeros(m))
        squares = np.square(after.left.T, order="C") + 1e-20
        noise = squares.sum(axis=1)
        explained = np.square(before.left.T, order="C").sum(axis=1) - noise
        clumping = math.prod(self.design.levels[j].clumping for j in term)
        inflation = design_effect(self.groups, clumping * intraclass_correlation(self.codes, self.groups))
        chance = noise / room * degrees * inflation
        # As many Gaussian rows would know the noise as well. A sparse code has about as many as are not zero.
        rows = np.minimum(room, 3 * noise**2 / np.einsum("mn,mn->m", squares, squares)) / inflation
        share = np.maximum(explained - chance, 0) / n
        p_value = fdtrc(degrees, np.maximum(rows, 1), np.maximum(explained, 0) / chance)
        return Gain(share, np.where((p_value < LEVEL) & (share > SMALLEST), share, 0))
