"""An analysis of variance: fits of codes to one factor or two, and how much more one fit explains than another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from disent.metrics.solvers.levels import Levels, cross, design_effect

LEVEL = 1e-5  # the p-value that a gain must pass, since many codes are each tested against many factors
SMALLEST = 0.005  # a smaller share of a code's variance can be the misfit of a curve


class Fit(NamedTuple):
    left: np.ndarray  # (n, m) what it leaves of the standardised codes
    degrees: int  # of freedom that it uses, one of them for the mean


class Gain(NamedTuple):
    share: np.ndarray  # (m,) of each code's variance, less what chance would give
    sure: np.ndarray  # (m,) the same where it is significant, and 0 elsewhere


def fit_curves(codes: np.ndarray, factors: Sequence[Levels]) -> Fit:
    """Least squares of standardised codes on a sum of one curve for each factor."""
    design = sparse.hstack([factor.basis for factor in factors], format="csr")
    spectrum, vectors = np.linalg.eigh((design.T @ design).toarray())
    kept = spectrum > 1e-10 * spectrum[-1]  # the curves share the mean, and more if one factor lies within the other
    weights = vectors[:, kept] @ (vectors[:, kept].T @ (design.T @ codes) / spectrum[kept, None])
    return Fit(codes - design @ weights, int(kept.sum()))


def fit_cells(curves: Fit, first: Levels, second: Levels) -> Fit:
    """Add the two factors' interaction: a mean for each cell of their table."""
    _, _, cells, degrees = cross(first, second)
    sizes = np.bincount(cells)
    means = np.column_stack([np.bincount(cells, column) / sizes for column in curves.left.T])
    return Fit(curves.left - means[cells], curves.degrees + degrees)


def gain(before: Fit, after: Fit, groups: np.ndarray | None, clumping: np.ndarray) -> Gain:
    """Kelley's ε² and its F-test. (m,) `clumping` is how alike both a code and the added term are within a group."""
    n, m = after.left.shape
    degrees, room = after.degrees - before.degrees, n - after.degrees
    if degrees < 1 or room < 1:
        return Gain(np.zeros(m), np.zeros(m))
    squares = after.left**2 + 1e-20
    noise = np.einsum("nm->m", squares)
    explained = np.einsum("nm,nm->m", before.left, before.left) - noise
    inflation = design_effect(groups, clumping)
    chance = noise / room * degrees * inflation
    # As many Gaussian rows would know the noise as well. A sparse code has about as many as are not zero.
    rows = np.minimum(room, 3 * noise**2 / np.einsum("nm,nm->m", squares, squares)) / inflation
    share = np.maximum(explained - chance, 0) / n
    p_value = fdtrc(degrees, np.maximum(rows, 1), np.maximum(explained, 0) / chance)
    return Gain(share, np.where((p_value < LEVEL) & (share > SMALLEST), share, 0))
