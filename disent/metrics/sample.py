"""Validated codes and factors, with the statistics that metrics share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from disent.factors import Kind
from disent.metrics.solvers.columns import BINS, deviations, entropy, equal_width_bins, outlying

MAX_TRAIN, MAX_TEST = 10_000, 5_000  # the published sizes
MIN_DISTINCT = 30  # with fewer distinct rows, there is nothing to hold out
MIN_KL = 0.01  # nats; a latent with no more has collapsed to the prior

T = TypeVar("T")

# (rows, a factor, donor rows) -> the codes that each row would have with its donor's value of that factor
Intervene = Callable[[np.ndarray, int, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """n rows of m codes and d factors. Build one with `make_sample`, and never write to its arrays.

    All is finite, but that a gap in the factors is NaN. Only a metric that declares `gaps` is given any.
    """

    codes: np.ndarray  # (n, m) float64
    factors: np.ndarray  # (n, d) float64: class numbers from 0 for a discrete factor, else its values
    values: np.ndarray  # (n, d) float64: the numbers as given (sizes 1, 2, 4 stay so); class numbers for text labels
    kinds: tuple[Kind, ...]
    discrete: tuple[bool, ...]  # whether each factor has classes; a periodic one may or may not
    code_names: tuple[str, ...]
    factor_names: tuple[str, ...]
    seed: int
    train: np.ndarray  # row indexes
    test: np.ndarray
    row_numbers: np.ndarray  # (n,) each row's place in what was given
    kl: np.ndarray | None = None  # (m,) each code's posterior KL, where the model has one
    notes: tuple[str, ...] = ()  # what validation guessed or left out
    warnings: tuple[str, ...] = ()  # those of the notes that cast doubt on every score
    groups: np.ndarray | None = None  # (n,) numbers of groups or of blocks that drift; the split parts none
    repeats: np.ndarray | None = None  # (n,) a number that each row shares with its repeats, if many have one
    intervene: Intervene | None = None  # if an encoder was given; it does not follow other codes or rows
    unlabelled: int = 0  # rows that were left out for having no label
    held_out: bool = False  # the model saw rows like the training ones, and none like the test rows
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)
    _factor_cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return f"Sample({len(self)} rows, {len(self.code_names)} codes, factors {', '.join(self.factor_names)})"

    def cached(self, fit: Callable[["Sample"], T]) -> T:
        """`fit(self)`, worked out once, so that scores, labels and the audit can share it."""
        if fit not in self._cache:
            self._cache[fit] = fit(self)
        result: T = self._cache[fit]
        return result

    def cached_for_factors(self, fit: Callable[["Sample"], T]) -> T:
        """The same for what does not depend on the codes, which samples with other codes can then share."""
        if fit not in self._factor_cache:
            self._factor_cache[fit] = fit(self)
        result: T = self._factor_cache[fit]
        return result

    def share_factor_work(self, other: "Sample") -> None:
        """With a sample of the same factors and seed, unless its rows or its split are others."""
        if np.array_equal(self.train, other.train) and np.array_equal(self.row_numbers, other.row_numbers):
            object.__setattr__(self, "_factor_cache", other._factor_cache)

    def with_codes(self, codes: np.ndarray) -> "Sample":
        """The same factors and split with other (n, m') codes, unchecked. Names and KL are kept only if m' = m."""
        changed = replace(self, codes=codes, intervene=None)
        if codes.shape[1] != len(self.code_names):
            changed = replace(changed, code_names=numbered("z", codes.shape[1]), kl=None)
        changed.share_factor_work(self)
        return changed

    def with_rows(self, train: np.ndarray, test: np.ndarray) -> "Sample":
        """The rows `train` followed by the rows `test`, split there. Rows may repeat."""
        rows = np.concatenate([train, test])
        first, rest = np.split(np.arange(len(rows)), [len(train)])
        names = "codes", "factors", "values", "row_numbers", "groups", "repeats"
        by_row = {name: getattr(self, name) for name in names}
        chosen = {name: array[rows] for name, array in by_row.items() if array is not None}
        return replace(self, train=first, test=rest, intervene=None, **chosen)

    def with_factors(self, chosen: np.ndarray | Sequence[int]) -> "Sample":
        """The same rows with only some of the factors, chosen by a (d,) mask or by their numbers."""
        columns = np.arange(len(self.kinds))[chosen]
        return replace(
            self,
            factors=self.factors[:, columns],
            values=self.values[:, columns],
            kinds=tuple(self.kinds[j] for j in columns),
            discrete=tuple(self.discrete[j] for j in columns),
            factor_names=tuple(self.factor_names[j] for j in columns),
            intervene=None,
        )

    def without_gaps(self) -> "Sample":
        """The rows that have every label."""
        if not self.has_gaps:
            return self
        whole = np.asarray(self.known.all(axis=1))
        return self.with_rows(self.train[whole[self.train]], self.test[whole[self.test]])

    def by_factor(self, compute: Callable[["Sample"], np.ndarray]) -> np.ndarray:
        """(..., d) what `compute` finds of each factor, on the rows that have it.

        `compute` takes a sample with no gaps, and returns an array whose last axis is that sample's factors.
        """
        if not self.has_gaps:
            return compute(self)
        parts = [compute(self.with_factors([j]).without_gaps()) for j in range(len(self.kinds))]
        return np.concatenate(parts, axis=-1)

    def independent_rows(self) -> "Sample":
        """At most the published sizes, with no outlier, one row of each set of repeats, and none that was held out."""
        train, test = (rows[~self.outliers[rows]] for rows in self.capped_split())
        if self.held_out:
            train, test = np.split(train, [2 * len(train) // 3])
        chosen = self.with_rows(train, test).without_repeats()
        chosen.share_factor_work(self._factor_cache.setdefault(Sample.independent_rows, chosen))
        return chosen

    def without_repeats(self) -> "Sample":
        """One row of each set of repeats."""
        if self.repeats is None:
            return self
        rows = np.random.default_rng(self.seed).permutation(len(self))
        kept = rows[np.unique(self.repeats[rows], return_index=True)[1]]
        return self.with_rows(*(side[np.isin(side, kept)] for side in (self.train, self.test)))

    def measurements(self) -> np.ndarray:
        """(d,) mask of factors with many irregular values that each name one subject, however often it recurs."""
        rows, found = self.values[:MAX_TRAIN], np.zeros(len(self.kinds), bool)
        for j, gaps in enumerate(np.diff(np.unique(column)) for column in rows.T):
            if self.kinds[j] != "categorical" and len(gaps) >= (12 if len(found) > 1 else MIN_DISTINCT):
                found[j] = gaps.max() > 3 * gaps.min() and len(gaps) + 1 >= 0.9 * len(np.unique(rows, axis=0))
        return found

    def capped_split(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows in a seeded order, no more than the published sizes."""
        rng = np.random.default_rng(self.seed)
        return rng.permutation(self.train)[:MAX_TRAIN], rng.permutation(self.test)[:MAX_TEST]

    def names(self, chosen: np.ndarray) -> str:
        """The names of the factors in a (d,) mask, for a message."""
        return ", ".join(name for name, keep in zip(self.factor_names, chosen, strict=True) if keep)

    @cached_property
    def distinct(self) -> int:
        """The number of rows, with a row and its repeats counted once."""
        return len(self) if self.repeats is None else len(np.unique(self.repeats))

    @cached_property
    def known(self) -> np.ndarray:
        """(n, d) mask of the cells that have a label."""
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def labelled(self) -> np.ndarray:
        """(d,) the number of rows that have each factor."""
        return np.asarray(self.known.sum(axis=0))

    @property
    def has_gaps(self) -> bool:
        return bool(self.labelled.min() < len(self))

    @property
    def repeats_cross(self) -> bool:
        """Whether a test row repeats a training row."""
        return self.repeats is not None and bool(np.isin(self.repeats[self.test], self.repeats[self.train]).any())

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """(n,) numbers from 0 of the sets of rows that are not independent: the groups, or else the repeats."""
        sets = self.repeats if self.groups is None else self.groups
        return None if sets is None else np.unique(sets, return_inverse=True)[1]

    @cached_property
    def outliers(self) -> np.ndarray:
        """(n,) mask of the rows with an extreme code or continuous factor. Past one row in twenty, they are usual."""
        discrete = np.array(self.discrete)
        found, labels = np.zeros(len(self), bool), self.labels[:, discrete] + 1  # the gaps are a class here
        for column in self.codes.T:
            found |= outlying(column, labels)
        for column, rows in zip(self.values.T[~discrete], self.known.T[~discrete], strict=True):
            found[rows] |= outlying(column[rows], labels[rows])
        return found & (found.sum() <= max(len(self) / 20, 1))

    @cached_property
    def spread(self) -> np.ndarray:
        """(m,) each code's standard deviation: exactly 0 for a constant one."""
        return deviations(self.codes)

    @cached_property
    def in_use(self) -> np.ndarray:
        """(m,) mask of the codes that vary, and have not collapsed by their KL if they have one."""
        return np.asarray((self.spread > 0) & (self.kl is None or self.kl > MIN_KL))

    @cached_property
    def labels(self) -> np.ndarray:
        """(n, d) integers: a discrete factor's classes, or 20 equal-width bins of any other. A gap is −1."""
        labels = np.full(self.factors.shape, -1, np.intp, order="F")
        for j, rows in enumerate(self.known.T):
            column = self.factors[:, j][rows]
            labels[:, j][rows] = column if self.discrete[j] or not len(column) else equal_width_bins(column)
        return labels

    @cached_property
    def entropies(self) -> np.ndarray:
        """(d,) the entropy of each factor's labels, in nats."""
        return np.array([entropy(np.bincount(column[column >= 0])) for column in self.labels.T])

    @cached_property
    def mutual_information(self) -> np.ndarray:
        """(m, d) the plug-in estimate in nats, between 20 equal-width bins of each code and the labels."""
        if self.has_gaps:
            return self.by_factor(lambda part: part.mutual_information)
        matrix = np.zeros((len(self.code_names), len(self.factor_names)))
        offsets = [column * BINS for column in self.labels.T]
        for code in np.flatnonzero(self.spread):
            bins = equal_width_bins(self.codes[:, code])
            joint = [entropy(np.bincount(offset + bins)) for offset in offsets]
            matrix[code] = entropy(np.bincount(bins)) + self.entropies - joint
        return np.where(matrix > 1e-12, matrix, 0.0)  # exact independence leaves rounding error of either sign


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{index}" for index in range(count))
