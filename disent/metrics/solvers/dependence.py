"""How the factors depend on each other."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from disent.metrics.caveats import unordered_factors
from disent.metrics.sample import Sample
from disent.metrics.solvers.decoding import Decoder
from disent.metrics.solvers.terms import Basis, Terms

COARSE_CLASSES = 12  # with more, a class leaves too little of the quantity behind it unknown to matter


class Dependence:
    def __init__(self, sample: Sample, basis: Basis, decoder: Decoder) -> None:
        self.sample, self.basis, self.decoder, self.d = sample, basis, decoder, basis.d

    @cached_property
    def parents(self) -> dict[int, list[int]]:
        """Each redundant factor, and the factors of which it is a function. Later columns go first."""
        parents: dict[int, list[int]] = {}
        for j in reversed(range(self.d)):
            terms = self._relation(j, without=list(parents))
            related = [int(k) for k in np.argsort(-terms.shares) if terms.shares[k] > 0]
            for size in sorted({1, 2, len(related)}):
                if terms.explained > 0.3 and size <= len(related) and self.decoder.determines(related[:size], j):
                    inputs = set(related[:size])
                    for child, sources in parents.items():
                        parents[child] = sorted({*sources, *inputs} - {j}) if j in sources else sources
                    parents[j] = sorted(inputs)
                    break
        return parents

    @cached_property
    def needed(self) -> list[int]:
        return [j for j in range(self.d) if j not in self.parents]

    @cached_property
    def dependent(self) -> list[int]:
        """The needed factors that the other needed ones predict at all."""
        return [j for j in self.needed if self._relation(j, without=list(self.parents)).explained > 0]

    @cached_property
    def own_variance(self) -> np.ndarray:
        """(d,) the share of each needed factor that the other needed ones cannot predict."""
        own = np.ones(self.d)
        for j in self.dependent:
            own[j] = self.decoder.errors(self.sample.values[:, [k for k in self.needed if k != j]], [j])[0]
        return own

    @cached_property
    def probit_scores(self) -> dict[int, np.ndarray]:
        """For each dependent factor with a few ordered classes, each row's expected value of the quantity behind it."""
        sample, scores = self.sample, {}
        for j in self.dependent:
            if sample.discrete[j] and not unordered_factors(sample)[j] and sample.factors[:, j].max() < COARSE_CLASSES:
                others = np.hstack([self._main_curves(k) for k in self.needed if k != j])
                scores[j] = probit_score(sample.labels[:, j], others)
        return scores

    def _main_curves(self, j: int) -> np.ndarray:
        """An unordered factor has no first curve to prefer."""
        return self.basis.curves[j][:, : 8 if self.sample.kinds[j] in ("categorical", "periodic") else 1]

    def _relation(self, j: int, without: Sequence[int]) -> Terms:
        """The strongest way in which factor j follows the others."""
        curves, others = self._main_curves(j), ~np.isin(np.arange(self.d), [j, *without])
        fits = self.basis.explain(curves, others, family=self.d * max(curves.shape[1], 1))
        return max(fits, key=lambda terms: terms.explained, default=Terms.none(self.d))


def probit_score(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """E[u | class, others] by an ordered probit model: the classes are ranges of u = others · weights + noise.

    It is scaled as the class's normal score, which it equals if the others tell nothing.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    edges = np.clip(ndtri(np.append(0, np.cumsum(np.bincount(labels))) / len(labels)), -30, 30)
    ends, inputs = np.array([edges[labels], edges[labels + 1]]), np.column_stack([others, np.ones(len(labels))])

    def truncated(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of each row's class, and (2, n) densities at its ends over that."""
        low, high = limits = np.exp(parameters[0]) * ends - inputs @ parameters[1:]
        mass = np.maximum(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)), 1e-300)
        return mass, np.exp(-(limits**2) / 2) / np.sqrt(2 * np.pi) / mass

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        mass, (low, high) = truncated(parameters)
        slopes = np.append(np.exp(parameters[0]) * (ends[0] @ low - ends[1] @ high), (high - low) @ inputs)
        # A standard normal prior keeps the weights finite for attributes that exclude each other.
        return (parameters @ parameters / 2 - np.log(mass).sum()) / len(labels), (slopes + parameters) / len(labels)

    start = np.zeros(inputs.shape[1] + 1)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-3, 3)] * len(start), tol=1e-7).x
    mean = inputs @ best[1:]
    noise, alone = (-np.diff(truncated(parameters)[1], axis=0)[0] for parameters in (best, start))
    return np.asarray((mean + noise - np.mean(mean + noise)) / np.sqrt(1 + mean.var()) / alone.std())
