"""Which factors each code follows. Pictures' labels, the board, purity and the audit all read this one answer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import ranks
from disent.metrics.solvers.levels import Levels, factor_levels
from disent.utils.files import plain

TOO_ALIKE = "the factors are so alike that these rows cannot tell which of them the codes follow"
NAMED = 0.2  # the share of a code's variance that puts a factor in its label


@dataclass(eq=False)
class Attribution:
    """Shares of each of m codes' variance, by an analysis of variance that is corrected for chance.

    `alone` is each factor's own term. `joint` is each pair's, keyed by (j, k), and where k is the coarser factor that
    reads "j, by k". `reason` says why there is no answer, if the rows cannot give one. If the factors are `too_alike`
    to tell which of them the codes follow, such a code is given to the one that explains most by itself.
    """

    sample: Sample = field(repr=False)  # the rows that were used
    alone: np.ndarray  # (m, d)
    related: np.ndarray  # (d, d) the information that two factors share
    joint: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # each (m,)
    coarser: frozenset[tuple[int, int]] = frozenset()  # the pairs that read "j, by k"
    parents: dict[int, list[int]] = field(default_factory=dict)  # each redundant factor -> what it is a function of
    too_alike: bool = False
    reason: str = ""

    @cached_property
    def explained(self) -> np.ndarray:
        """(m,) the share that all terms explain. The rest is noise, or terms in three factors or more."""
        return np.asarray(self.alone.sum(axis=1) + sum(self.joint.values()))

    @cached_property
    def by(self) -> dict[int, tuple[int, int]]:
        """The codes that mainly follow a factor j, but differently in each class of a factor k: code -> (j, k)."""
        main, found = self._credit(self.alone).argmax(axis=1), dict[int, tuple[int, int]]()
        for j, k in sorted(self.coarser):
            for code in np.flatnonzero((main == j) & (self.joint[j, k] >= NAMED)).tolist():
                if code not in found or self.joint[j, k][code] > self.joint[found[code]][code]:
                    found[code] = j, k
        return found

    @cached_property
    def centred(self) -> np.ndarray:
        """(m, d) `alone`, without the class means of the codes in `by`: each class has a zero of its own there."""
        alone = self.alone.copy()
        for code, (_, k) in self.by.items():
            alone[code, k] = 0
        return alone

    @cached_property
    def credit(self) -> np.ndarray:
        """(m, d) how much of each code is about each factor, counting "j, by k" as about j."""
        return self._credit(self.centred)

    @cached_property
    def shares(self) -> np.ndarray:
        """(m, d) for a heat map: each factor's own term and half of its pairs'. A row sums to `explained`."""
        shares = self.centred.copy()
        for pair, values in self.joint.items():
            shares[:, pair] += values[:, None] / 2
        for code, (j, k) in self.by.items():
            shares[code, [j, k]] += self.alone[code, k] / 2
        return shares

    @cached_property
    def labels(self) -> list[str | None]:
        """For each code, such as "x", "x + y" or "orientation, by shape"; None if no factor has a fifth of it."""
        names, labels = self.sample.factor_names, []
        for code, credit in enumerate(self.credit):
            parts = [names[j] for j in np.argsort(-credit, kind="stable")[:2] if credit[j] >= NAMED]
            if code in self.by:
                parts = ["{}, by {}".format(*(names[j] for j in self.by[code]))]
            labels.append(" + ".join(parts) or None)
        return labels

    def to_dict(self) -> dict[str, Any]:
        """`latents`, `factors`, `shares` and `labels`, as values that JSON can hold."""
        names = {"latents": self.sample.code_names, "factors": self.sample.factor_names}
        return dict(plain({**names, "shares": self.shares, "labels": self.labels}))

    def _credit(self, alone: np.ndarray) -> np.ndarray:
        credit = alone.copy()
        for pair, values in self.joint.items():
            credit[:, pair] += np.outer(values, [1, 0] if pair in self.coarser else [0.5, 0.5])
        return credit


def attribute(sample: Sample) -> Attribution:
    """Divide each code's variance among the factors. The result is kept with the sample, so asking again is free.

    Rows that were held out from the model are not used, since a factor may not even vary in them.

    >>> from disent.metrics import make_sample
    >>> x, y, noise = np.random.default_rng(0).normal(size=(3, 500))
    >>> sample = make_sample(codes=np.c_[x**3, 4 * x - 3 * y, noise], factors=np.c_[x, y], factor_names=["x", "y"])
    >>> attribute(sample).labels
    ['x', 'x + y', None]
    """
    return sample.cached(_attribute)


def _attribute(whole: Sample) -> Attribution:
    sample = whole.cached(Sample.independent_rows)
    try:
        return _analyse(sample, whole)
    except Undefined as reason:
        m, d = len(sample.code_names), len(sample.kinds)
        return Attribution(sample, np.zeros((m, d)), np.zeros((d, d)), reason=str(reason))


def _analyse(sample: Sample, whole: Sample) -> Attribution:
    from disent.metrics.solvers.dependence import MAX_FACTORS, find_parents, shared_information
    from disent.metrics.solvers.variance import Design

    if (d := len(sample.kinds)) > MAX_FACTORS:
        raise Undefined(f"fitting codes to factors needs at most {MAX_FACTORS} factors, not {d}")
    if not len(sample.train) or not len(sample.test):
        raise Undefined("without repeats and outliers, no row is left on one side of the split")
    levels, related = sample.cached(factor_levels), whole.cached(shared_information)
    parents = find_parents(sample, levels, related)
    needed = [j for j in range(d) if j not in parents and len(levels[j].values) > 1]
    if not needed:
        raise Undefined("no factor varies in the rows that can be used")
    design = Design(sample, levels, needed)
    terms = design.decompose(sample.codes)

    # A few huge values hide a code's shape, and its ranks do not. They are used where they explain clearly more.
    if len(poor := np.flatnonzero((terms.explained < 0.9) & (sample.spread > 0))):
        ranked = design.decompose(ranks(sample.codes[:, poor]))
        better = ranked.explained > terms.explained[poor] + 0.1
        terms.alone[poor[better]], terms.joint[poor[better]] = ranked.alone[better], ranked.joint[better]

    def give(codes: np.ndarray, factor: int, shares: np.ndarray) -> None:
        terms.alone[codes], terms.joint[codes] = 0, 0
        terms.alone[codes, factor] = shares[codes]

    def by_itself(factor: int, codes: np.ndarray) -> np.ndarray:
        return Design(sample, levels, [factor]).decompose(codes).explained

    untold = (terms.explained == 0) & (terms.fitted > 0)
    too_alike = bool(terms.fitted[untold].sum() > max(terms.explained.sum(), NAMED))
    for j in needed if untold.any() else ():
        own = np.zeros(len(untold))
        own[untold] = by_itself(j, sample.codes[:, untold])
        give(own > terms.explained, j, own)
    for j in parents:  # a code for the product of two factors is no mixture, if that product is a factor too
        if levels[j].basis_size <= len(sample) / 2:
            own = by_itself(j, ranks(sample.codes))
            give((own > terms.alone.sum(axis=1) + 0.1) & (own > terms.explained - 0.1), j, own)
    for j in needed:  # within a class, a classifier's logit tells of related attributes, which is their doing
        if levels[j].discrete and related[j].any() and len(levels[j].values) <= 2 + 10 * (not levels[j].categorical):
            others = terms.alone[:, related[j] > 0].sum(axis=1)
            logits = (terms.alone[:, j] > 0) & (others > 0) & (others < 1 - terms.explained)
            logits[logits] = [_are_ranges_of(levels[j], code) for code in sample.codes.T[logits]]
            give(logits, j, terms.explained)

    # A categorical factor is coarser than any other, and otherwise the one with fewer classes is.
    fineness = [(not each.categorical, len(each.values) if each.discrete else np.inf) for each in levels]
    pairs = [(j, k) if fineness[j] >= fineness[k] else (k, j) for j, k in design.pairs]
    joint = {pair: values for pair, values in zip(pairs, terms.joint.T, strict=True) if values.any()}
    coarser = frozenset((j, k) for j, k in joint if fineness[j] > fineness[k])
    return Attribution(sample, terms.alone, related, joint, coarser, parents, too_alike)


def _are_ranges_of(factor: Levels, code: np.ndarray) -> bool:
    """Whether thresholds on a code give the classes, with at most 3% of the mistakes that guessing would make."""
    in_order, wanted = factor.level[np.argsort(code)], np.sort(factor.level)
    mistakes = min(np.mean(in_order != wanted), np.mean(in_order[::-1] != wanted))
    return bool(mistakes <= 0.03 * (1 - factor.weights @ factor.weights))
