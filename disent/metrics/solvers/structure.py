"""How the codes depend on the factors. Purity × coverage and the audit both read it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.sample import MIN_DISTINCT, Sample
from disent.metrics.solvers.columns import divide, standardize
from disent.metrics.solvers.decoding import Decoder
from disent.metrics.solvers.dependence import Dependence
from disent.metrics.solvers.terms import Basis, Terms, normal_scores
from disent.metrics.udr import MIN_KL

MAX_FACTORS = 100
COLLAPSED_SCALE = 0.1  # of the widest code's standard deviation
PURE_SHARE = 0.9
TRACE = 0.002  # a smaller share of a code does not count as depending on a factor
ALIKE = 0.1  # codes whose shares differ by less than this count partly as copies


@dataclass(frozen=True)
class FactorScores:
    """What one choice of active codes says about the d factors."""

    active: np.ndarray  # (m,) mask
    coverage: np.ndarray  # (d,)
    pure_coverage: np.ndarray  # (d,) from the codes of each factor alone
    purity: np.ndarray  # (d,) of the codes that depend on each factor
    errors: np.ndarray  # (d,) the least held-out error, with no allowance for dependence


class Structure:
    """Every fit is made when first asked for, on at most 15,000 rows, without repeats or outliers."""

    def __init__(self, sample: Sample) -> None:
        self.d = len(sample.factor_names)
        if self.d > MAX_FACTORS:
            raise Undefined(f"fitting codes to factors needs at most {MAX_FACTORS} factors, not {self.d}")
        discrete = tuple((np.array(sample.discrete) & ~sample.measurements()).tolist())
        self.sample = sample = replace(_distinct_rows(sample), discrete=discrete)
        self.codes = sample.codes
        self.basis, self.decoder = Basis(sample.values, sample.discrete, sample.groups), Decoder(sample)
        self.dependence = Dependence(sample, self.basis, self.decoder)
        self.parents, self.needed = self.dependence.parents, self.dependence.needed

    @cached_property
    def terms(self) -> list[Terms]:
        """Each code as a function of the factors, fitted in its values, in its ranks, or as a logit."""
        sample, ranked = self.sample, normal_scores(self.codes)
        # A function of one factor adds nothing to that factor's curves, and would only split its credit.
        allowed = np.array([len(self.parents.get(j, ())) != 1 for j in range(self.d)])
        family = 2 * self.codes.shape[1]
        by_value = self.basis.explain(standardize(self.codes), allowed, family)
        by_rank = by_probit = self.basis.explain(ranked, allowed, family)
        if scores := self.dependence.probit_scores:
            by_probit = Basis(sample.values, sample.discrete, sample.groups, scores).explain(ranked, allowed, family)
        return list(map(self._choose_form, ranked.T, by_value, by_probit, by_rank))

    def _choose_form(self, code: np.ndarray, by_value: Terms, by_probit: Terms, by_rank: Terms) -> Terms:
        # Ranks undo any monotone curve, but they stretch the noise around a one-hot code's zero over the whole range.
        if _signal_to_noise(by_value) > 2 * _signal_to_noise(by_rank):
            return by_value
        # Within a class, a logit still tells of correlated attributes. That is their doing, and not the encoder's.
        for j in self.dependence.probit_scores:
            if by_rank.shares[j] and _are_ranges_of(self.sample.labels[:, j], code):
                return Terms(by_rank.explained, np.eye(self.d)[j], np.eye(self.d)[j])
        simpler = np.sqrt(by_probit.shares).sum() < np.sqrt(by_rank.shares).sum()
        return by_probit if simpler and by_probit.explained > 0.97 * by_rank.explained else by_rank

    @cached_property
    def explained(self) -> np.ndarray:
        return np.array([terms.explained for terms in self.terms])

    @cached_property
    def shares(self) -> np.ndarray:
        """(m, d)"""
        return np.array([terms.shares for terms in self.terms])

    @cached_property
    def alone(self) -> np.ndarray:
        """(m, d) the shares without the terms of pairs."""
        return np.array([terms.alone for terms in self.terms])

    @cached_property
    def main_share(self) -> np.ndarray:
        """(m,) how much of each code is a function of its main factor alone."""
        return np.asarray(self.alone.max(axis=1))

    @cached_property
    def scores(self) -> FactorScores:
        """Judge the active codes.

        A collapsed latent is a faint but exact function of the image, so only its KL tells it from a real code in
        small units. Without the KL, faint codes are left out unless the score is better with them.
        """
        informative = self.explained > 0
        if self.sample.kl is not None:
            return self._score(informative & (self.sample.kl > MIN_KL))
        scale = self.sample.spread * informative
        large = informative & (scale >= COLLAPSED_SCALE * scale.max())
        choices = [large] if np.array_equal(large, informative) else [large, informative]
        return max(map(self._score, choices), key=lambda each: (each.coverage * each.purity)[self.needed].sum())

    def _score(self, active: np.ndarray) -> FactorScores:
        reach = self.shares * active[:, None]  # (m, d)
        margins = np.maximum(2 * self.alone - 1, 0) * active[:, None]  # a code's purity, under its main factor
        pure = active[:, None] & (self.alone >= PURE_SHARE)
        best_mixed = (margins * ~pure).max(axis=0)
        for child, sources in self.parents.items():  # a code for a redundant factor also speaks of its parents
            reach[:, sources] += reach[:, [child]] / len(sources)
            best_mixed[sources] = np.maximum(best_mixed[sources], margins[:, child].max())
        coverage, pure_coverage, errors = self._coverage(active, pure, reach)

        # However many copies of a code there are, they have one vote.
        shares = self.shares[active]
        copies = np.array([np.maximum(1 - np.abs(shares - row).sum(axis=1) / 2 / ALIKE, 0).sum() for row in shares])
        votes = reach[active] * (self.explained[active] / copies)[:, None]
        mean = divide(margins[active].max(axis=1) @ votes, votes.sum(axis=0))
        # A factor that is read from a trace in another's code has no pure code, however pure that code is.
        ceiling = divide(pure_coverage + (coverage - pure_coverage) * best_mixed, coverage)
        return FactorScores(active, coverage, pure_coverage, np.minimum(mean, ceiling), errors)

    def _coverage(self, active: np.ndarray, pure: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
        best_first = np.argsort(-self.explained, kind="stable")
        reached = [j for j in self.needed if reach[:, j].max() > TRACE]
        coverage, errors = np.zeros(self.d), np.ones(self.d)
        # Codes of one factor alone cannot borrow from the others, so their R² needs no correction.
        for j in reached:
            errors[j] = self.decoder.errors(self.codes[:, best_first[pure[best_first, j]]], [j])[0]
            coverage[j] = 1 - errors[j]
        pure_coverage, own_variance = coverage.copy(), self.dependence.own_variance
        unsolved = [j for j in reached if errors[j] > 0.02]
        for columns, wanted in self._code_sets(active, reach, unsolved):
            joint = self.decoder.errors(self.codes[:, best_first[columns[best_first]]], wanted)
            # Precisions add. What the codes give beyond the other factors is what they would give an independent one.
            gain = np.maximum(1 / np.maximum(joint, 1e-9) - 1 / np.maximum(own_variance[wanted], 1e-9), 0)
            coverage[wanted] = np.maximum(coverage[wanted], gain / (1 + gain))
            errors[wanted] = np.minimum(errors[wanted], joint)
        return coverage, pure_coverage, errors

    def _code_sets(
        self, active: np.ndarray, reach: np.ndarray, wanted: list[int]
    ) -> list[tuple[np.ndarray, list[int]]]:
        """Sets of codes worth decoding together: all of them, and those of each redundant factor and its parents."""
        groups = [(active, wanted)]
        for sources in self.parents.values():
            groups.append((reach[:, sources].sum(axis=1) > 0.5, [j for j in wanted if j in sources]))
        return [(columns, factors) for columns, factors in groups if factors]


def _distinct_rows(sample: Sample) -> Sample:
    """One row of each set of repeats, chosen at random and left on its side of the split."""
    train, test = (rows[~sample.outliers[rows]] for rows in sample.capped_split())
    if sample.repeats is not None:
        rows = np.random.default_rng(sample.seed).permutation(np.concatenate([train, test]))
        kept = rows[np.unique(sample.repeats[rows], return_index=True)[1]]
        if len(kept) < min(MIN_DISTINCT, len(sample)):
            raise Undefined(f"telling a code from a lookup table takes {MIN_DISTINCT} distinct rows, not {len(kept)}")
        train, test = train[np.isin(train, kept)], test[np.isin(test, kept)]
    if not len(train) or not len(test):
        raise Undefined("without repeats and outliers, no row is left on one side of the split")
    return sample.with_rows(train, test)


def _are_ranges_of(labels: np.ndarray, code: np.ndarray) -> bool:
    """Whether thresholds on a code give the classes, with at most 3% of the mistakes that guessing would make."""
    in_order, wanted, shares = labels[np.argsort(code)], np.sort(labels), np.bincount(labels) / len(labels)
    return bool(min(np.mean(in_order != wanted), np.mean(in_order[::-1] != wanted)) <= 0.03 * (1 - shares @ shares))


def _signal_to_noise(terms: Terms) -> float:
    return terms.explained / (1.001 - terms.explained)
