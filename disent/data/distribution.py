"""How often each combination of a grid's factors is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from disent.data.regions import Regions
from disent.errors import DisentError, check_number
from disent.factors import FactorSpace

_LEAST_KEPT = 0.01  # below this share of the draws, rejection would dominate a training step


class Distribution:
    """Uniform over the grid, unless factors are correlated or regions held out.

    `correlate` lists [factor, factor, ρ]. It is a Gaussian copula: ρ is the correlation of the Gaussians behind the
    classes, and each factor alone stays uniform. `hold_out` lists regions that are never drawn, each a mapping from
    factor to a class or to [first, last].

    >>> from disent.factors import Factor
    >>> space = FactorSpace(Factor("x", 4), Factor("y", 4))
    >>> classes = Distribution(space, [["x", "y", 1.0]], [{"x": [0, 2]}]).sample(2, np.random.default_rng(0))
    >>> classes.tolist()
    [[3, 3], [3, 3]]
    """

    def __init__(
        self, space: FactorSpace, correlate: Sequence[Any] = (), hold_out: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        self.space = space
        self.mixing = _mixing(space, correlate) if correlate else None
        self.regions = Regions(space, hold_out)
        self.independent = self.mixing is None and not self.regions
        self._kept = self.allows(self._draw(20_000, np.random.default_rng(0))).mean() if self.regions else 1.0
        if self._kept < _LEAST_KEPT:
            raise DisentError(f"hold_out leaves {self._kept:.1%} of the draws; at least {_LEAST_KEPT:.0%} must remain")

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(rows, factors) classes."""
        if not self.regions:
            return self._draw(rows, rng)
        kept = np.empty((0, len(self.space)), dtype=np.int64)
        while len(kept) < rows:
            classes = self._draw(int(1.2 * rows / self._kept) + 8, rng)
            kept = np.concatenate([kept, classes[self.allows(classes)]])
        return kept[:rows]

    def _draw(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        if self.mixing is None:
            return self.space.sample(rows, rng)
        return self.classes(rng.standard_normal((rows, len(self.space))) @ self.mixing)

    def classes(self, gaussians: np.ndarray) -> np.ndarray:
        """(n, factors) standard normal values -> the classes at the same quantiles."""
        sizes = np.array(self.space.sizes)
        return np.minimum((ndtr(gaussians) * sizes).astype(np.int64), sizes - 1)

    def allows(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> (n,) whether each lies outside every held-out region."""
        return np.asarray(~self.regions.holding(classes).any(axis=1))


def _mixing(space: FactorSpace, pairs: Sequence[Any]) -> np.ndarray:
    """The symmetric square root of the correlation matrix. Unlike a Cholesky factor it exists at ρ = ±1."""
    if not isinstance(pairs, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 3 for p in pairs):
        raise DisentError(f"correlate must list [factor, factor, strength], such as [[x, y, 0.9]], not {pairs}")
    matrix = np.eye(len(space))
    for first, second, strength in pairs:
        i, j = space.column(first), space.column(second)
        if i == j or matrix[i, j] or min(space.sizes[i], space.sizes[j]) == 1:
            raise DisentError(f"cannot correlate {first} with {second}: name two factors that vary, and each pair once")
        matrix[i, j] = matrix[j, i] = check_number(f"the correlation of {first} and {second}", strength, -1, 1)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-9:
        raise DisentError(f"no distribution has the correlations {pairs} with all other pairs at 0: weaken or add some")
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T
