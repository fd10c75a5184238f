"""Which factors each code follows. Pictures' labels, the heat map, the board and the audit all read this one answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize
from disent.utils.files import plain

if TYPE_CHECKING:
    from disent.metrics.solvers.variance import Analysis

NAMED = 0.2  # the share of a code's variance that puts a factor in its label
MOST_PAIRED = 12  # factors; only those with the largest shares are tried as a code's second
FEWEST_ROWS = 3  # a line through fewer explains anything
AT_ONCE = 32  # codes, so that memory stays flat


@dataclass(eq=False)
class Attribution:
    """How m codes depend on d factors. Every number is a share of a code's variance, less what chance would give.

    `shares` is what each factor explains by itself. Related factors explain the same variance, so a row can sum to
    more than 1. Each code is then fitted to its `main` factor together with each of the others.
    """

    sample: Sample = field(repr=False)  # the rows that were used
    shares: np.ndarray  # (m, d)
    sure: np.ndarray  # (m, d) the shares that are significant, and otherwise 0; so are the next two
    added: np.ndarray  # (m, d) what a factor's own curve adds to the main factor's
    joint: np.ndarray  # (m, d) what their interaction adds to both curves
    alike: np.ndarray  # (m, d) mask of the factors whose share the data cannot part from the main factor's

    @property
    def main(self) -> np.ndarray:
        """(m,) the factor that explains most of each code."""
        return np.where(self.sure.any(axis=1), self.sure.argmax(axis=1), self.shares.argmax(axis=1))

    @property
    def second(self) -> np.ndarray:
        """(m,) the factor that adds most to the main one, and `gain` is how much."""
        return np.asarray((self.added + self.joint).argmax(axis=1))

    @property
    def gain(self) -> np.ndarray:
        return np.asarray((self.added + self.joint).max(axis=1))

    @property
    def explained(self) -> np.ndarray:
        """(m,) by the two together."""
        return np.asarray(self.sure.max(axis=1) + self.gain)

    @cached_property
    def by(self) -> dict[int, tuple[int, int]]:
        """The codes that follow a factor j differently in each class of a coarser factor k: code -> (j, k)."""
        sample, found = self.sample, {}
        classes = np.where(sample.discrete, sample.labels.max(axis=0), np.inf)
        fineness = [(kind != "categorical", count) for kind, count in zip(sample.kinds, classes, strict=True)]
        for code, (j, k) in enumerate(zip(self.main.tolist(), self.second.tolist(), strict=True)):
            if self.joint[code, k] >= NAMED and fineness[j] != fineness[k]:
                found[code] = (j, k) if fineness[j] > fineness[k] else (k, j)
        return found

    @cached_property
    def labels(self) -> list[str | None]:
        """For each code, such as "x", "x + y", "subject or batch" or "orientation, by shape"; or else None."""
        names, labels = self.sample.factor_names, list[str | None]()
        for code, (j, k, gain) in enumerate(zip(self.main, self.second, self.gain, strict=True)):
            alike = [other for other in np.argsort(-self.shares[code], kind="stable") if self.alike[code, other]]
            either = " or ".join(names[factor] for factor in [j, *alike[:2]])
            if code in self.by:
                labels.append("{}, by {}".format(*(names[factor] for factor in self.by[code])))
            elif gain >= NAMED:
                labels.append(f"({either}) + {names[k]}" if alike else f"{either} + {names[k]}")
            else:
                labels.append(either if self.sure[code, j] >= NAMED else None)
        return labels

    def to_dict(self) -> dict[str, Any]:
        """`latents`, `factors`, `shares`, `labels` and each factor's `rows`, as values that JSON can hold."""
        names = {"latents": self.sample.code_names, "factors": self.sample.factor_names}
        return dict(plain({**names, "shares": self.shares, "labels": self.labels, "rows": self.sample.labelled}))


def attribute(sample: Sample) -> Attribution:
    """Find how much of each code each factor explains. The result is kept with the sample, so asking again is free.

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
    m, d = len(sample.code_names), len(sample.kinds)
    shares, sure, added, joint = np.zeros((4, m, d))
    found = Attribution(sample, shares, sure, added, joint, alike=np.zeros((m, d), bool))
    for codes in _in_parts(np.arange(m)):
        for j, analysis in _analyses(sample, codes, [[j] for j in range(d)]):
            shares[codes, j], sure[codes, j] = analysis.alone()
    for j in range(d):
        for codes in _in_parts(np.flatnonzero(found.main == j)):
            others = [k for k in np.argsort(-shares[codes].max(axis=0), kind="stable")[:MOST_PAIRED].tolist() if k != j]
            found.alike[np.ix_(codes, others)] = shares[np.ix_(codes, others)] >= NAMED
            for k, analysis in _analyses(sample, codes, [[j, k] for k in others]):
                added[codes, k], joint[codes, k] = analysis.second()
                if found.alike[codes, k].any():
                    found.alike[codes, k] &= analysis.inseparable()
    return found


def _analyses(sample: Sample, codes: np.ndarray, chosen: list[list[int]]) -> Iterator[tuple[int, "Analysis"]]:
    """For each list of factors that enough rows have: the last of them, and an analysis of the codes on those rows."""
    from disent.metrics.solvers.variance import Analysis

    if len(sample) < FEWEST_ROWS:
        return
    values = np.ascontiguousarray(standardize(sample.codes[:, codes]))
    for factors in chosen:
        if not sample.has_gaps:
            yield factors[-1], Analysis(sample, values, factors)
        elif len(part := sample.with_factors(factors).without_gaps()) >= FEWEST_ROWS:
            yield factors[-1], Analysis(part, standardize(part.codes[:, codes]), range(len(factors)))


def _in_parts(codes: np.ndarray) -> list[np.ndarray]:
    return [codes[start : start + AT_ONCE] for start in range(0, len(codes), AT_ONCE)]
