"""How the factors depend on each other and the codes on the factors. Purity × coverage and the audit both read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import divide
from disent.metrics.solvers.decoding import Decoder
from disent.metrics.solvers.terms import Basis, Terms, normal_scores
from disent.metrics.udr import MIN_KL

MAX_TRAIN, MAX_TEST, MAX_FACTORS = 10_000, 5_000, 100
COLLAPSED_SCALE = 0.1  # of the widest code's standard deviation
PURE_SHARE = 0.9
TRACE = 0.002  # a smaller share of a code does not count as depending on a factor
ALIKE = 0.1  # codes whose shares differ by less than this count partly as copies


@dataclass(frozen=True)
class Reading:
    """What one choice of active codes says about the d factors."""

    active: np.ndarray  # (m,) mask
    coverage: np.ndarray  # (d,)
    purity: np.ndarray  # (d,) of the codes that depend on each factor
    errors: np.ndarray  # (d,) the least held-out error, with no allowance for dependence


class Structure:
    """Every fit is made when first asked for, on at most 15,000 of the sample's rows."""

    def __init__(self, sample: Sample) -> None:
        self.d = len(sample.factor_names)
        if self.d > MAX_FACTORS:
            raise Undefined(f"fitting codes to factors needs at most {MAX_FACTORS} factors, not {self.d}")
        rng = np.random.default_rng(sample.seed)
        sample = sample.with_rows(rng.permutation(sample.train)[:MAX_TRAIN], rng.permutation(sample.test)[:MAX_TEST])
        self.sample, self.codes = sample, sample.codes
        self.basis, self.decoder = Basis(sample.values, sample.discrete), Decoder(sample)

    @cached_property
    def parents(self) -> dict[int, list[int]]:
        """Each redundant factor, and the factors of which it is a function. Later columns go first."""
        parents: dict[int, list[int]] = {}
        for j in reversed(range(self.d)):
            terms = self.relation(j, without=list(parents))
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

    def relation(self, j: int, without: Sequence[int]) -> Terms:
        """The strongest way in which factor j follows the others. An unordered one has no first curve to prefer."""
        curves = self.basis.curves[j][:, : 8 if self.sample.kinds[j] in ("categorical", "periodic") else 1]
        others = ~np.isin(np.arange(self.d), [j, *without])
        fits = self.basis.explain(curves, others, family=self.d * max(curves.shape[1], 1))
        return max(fits, key=lambda terms: terms.explained, default=Terms(0.0, np.zeros(self.d), np.zeros(self.d)))

    @cached_property
    def own_variance(self) -> np.ndarray:
        """(d,) the share of each needed factor that the other needed ones cannot predict."""
        own = np.ones(self.d)
        for j in self.needed:
            if self.relation(j, without=list(self.parents)).explained > 0:
                own[j] = self.decoder.errors(self.sample.values[:, [k for k in self.needed if k != j]], [j])[0]
        return own

    @cached_property
    def terms(self) -> list[Terms]:
        """Each code as a function of the factors."""
        # A function of one factor adds nothing to that factor's curves, and would only split its credit.
        allowed = np.array([len(self.parents.get(j, ())) != 1 for j in range(self.d)])
        return self.basis.explain(normal_scores(self.codes), allowed, family=self.codes.shape[1])

    @cached_property
    def explained(self) -> np.ndarray:
        return np.array([terms.explained for terms in self.terms])

    @cached_property
    def shares(self) -> np.ndarray:
        """(m, d)"""
        return np.array([terms.shares for terms in self.terms])

    @cached_property
    def main_share(self) -> np.ndarray:
        """(m,) how much of each code is a function of its main factor alone."""
        return np.array([terms.alone.max() for terms in self.terms])

    @cached_property
    def code_purity(self) -> np.ndarray:
        """(m,) by how much each code's main factor outweighs everything else in it."""
        return np.maximum(2 * self.main_share - 1, 0)

    @cached_property
    def reading(self) -> Reading:
        """Judge the active codes.

        A collapsed latent is a faint but exact function of the image, so only its KL tells it from a real code in
        small units. Without the KL, faint codes are left out unless the score is better with them.
        """
        informative = self.explained > 0
        if self.sample.kl is not None:
            return self._read(informative & (self.sample.kl > MIN_KL))
        scale = self.sample.spread * informative
        loud = informative & (scale >= COLLAPSED_SCALE * scale.max())
        choices = [loud] if np.array_equal(loud, informative) else [loud, informative]
        return max(map(self._read, choices), key=lambda reading: (reading.coverage * reading.purity)[self.needed].sum())

    def _read(self, active: np.ndarray) -> Reading:
        reach = self.shares * active[:, None]  # (m, d); a code for a redundant factor also speaks of its parents
        for child, sources in self.parents.items():
            reach[:, sources] += reach[:, [child]] / len(sources)
        coverage, errors = self._coverage(active, reach)
        # However many copies of a code there are, they have one vote.
        shares = self.shares[active]
        copies = np.array([np.maximum(1 - np.abs(shares - row).sum(axis=1) / 2 / ALIKE, 0).sum() for row in shares])
        votes = reach[active] * (self.explained[active] / copies)[:, None]
        purity = divide(self.code_purity[active] @ votes, votes.sum(axis=0))
        return Reading(active, coverage, purity, errors)

    def _coverage(self, active: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best_first = np.argsort(-self.explained, kind="stable")
        reached = [j for j in self.needed if reach[:, j].max() > TRACE]
        coverage, errors = np.zeros(self.d), np.ones(self.d)
        # Codes of one factor alone cannot borrow from the others, so their R² needs no correction.
        for j in reached:
            own = active & (self.main_share >= PURE_SHARE) & (self.shares[:, j] >= PURE_SHARE)
            errors[j] = self.decoder.errors(self.codes[:, best_first[own[best_first]]], [j])[0]
            coverage[j] = 1 - errors[j]
        unsolved = [j for j in reached if errors[j] > 0.02]
        for columns, wanted in self._groups(active, reach, unsolved):
            joint = self.decoder.errors(self.codes[:, best_first[columns[best_first]]], wanted)
            # Precisions add. What the codes give beyond the other factors is what they would give an independent one.
            gain = np.maximum(1 / np.maximum(joint, 1e-9) - 1 / np.maximum(self.own_variance[wanted], 1e-9), 0)
            coverage[wanted] = np.maximum(coverage[wanted], gain / (1 + gain))
            errors[wanted] = np.minimum(errors[wanted], joint)
        return coverage, errors

    def _groups(self, active: np.ndarray, reach: np.ndarray, wanted: list[int]) -> list[tuple[np.ndarray, list[int]]]:
        """Sets of codes worth decoding together: all of them, and those of each redundant factor and its parents."""
        groups = [(active, wanted)]
        for sources in self.parents.values():
            groups.append((reach[:, sources].sum(axis=1) > 0.5, [j for j in wanted if j in sources]))
        return [(columns, factors) for columns, factors in groups if factors]
