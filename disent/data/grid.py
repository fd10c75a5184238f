"""A full grid of factors: which item shows each combination, and how often training draws it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from disent.errors import DisentError, check_integer, check_number
from disent.factors import Factor, FactorSpace, Kind

_LEAST_KEPT = 0.01  # below this share of the draws, rejection would dominate a training step
_DRAWS = 5000  # at a time; with most of the grid held out, each costs a hundred


class FactorGrid:
    """Drawn uniformly, unless factors are correlated or regions held out.

    `correlate` lists [factor, factor, ρ]. It is a Gaussian copula: ρ is the correlation of the Gaussians behind the
    classes, and each factor alone stays uniform. `hold_out` lists regions that are never drawn, each a mapping from
    factor to a class or to [first, last]. A dataset's items are the classes, or if given, the `rows` that hold them.

    >>> space = FactorSpace(Factor("x", 4), Factor("y", 4))
    >>> FactorGrid(space, [["x", "y", 1.0]], [{"x": [0, 2]}]).sample(2, np.random.default_rng(0)).tolist()
    [[3, 3], [3, 3]]
    """

    def __init__(
        self,
        space: FactorSpace,
        correlate: Sequence[Any] = (),
        hold_out: Sequence[Mapping[str, Any]] = (),
        rows: np.ndarray | None = None,
    ) -> None:
        self.space, self._rows = space, rows
        self.mixing = _mixing(space, correlate) if correlate else None
        self.regions = Regions(space, hold_out)
        self.independent = self.mixing is None and not self.regions
        self._kept = self.allows(self._anywhere(20_000, np.random.default_rng(0))).mean() if self.regions else 1.0
        if self._kept < _LEAST_KEPT:
            raise DisentError(f"hold_out leaves {self._kept:.1%} of the draws; at least {_LEAST_KEPT:.0%} must remain")

    def items(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> the dataset's items."""
        return classes if self._rows is None else self._rows[self.space.index(classes)]

    def classes(self, items: np.ndarray) -> np.ndarray:
        """The inverse of `items`."""
        return items if self._rows is None else self.space.classes(self._rows.argsort()[items])

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Items for training."""
        return self.items(self._allowed(count, rng))

    def distinct(self, count: int, rng: np.random.Generator, independent: bool) -> np.ndarray:
        """Up to `count` different items, shuffled. An image on both sides of a split would flatter scores."""
        space = self.space
        if independent or self.independent:
            return self.items(space.classes(rng.choice(space.count, min(count, space.count), replace=False)))
        # Merely dropping repeats would weaken a correlation, and on a small grid erase it. Keeping each point with a
        # chance in proportion to how often it was drawn does not.
        rounds = math.ceil(min(30 * count, 1000 * space.count) / _DRAWS)
        times = np.bincount(np.concatenate([space.index(self._allowed(_DRAWS, rng)) for _ in range(rounds)]))
        kept = np.flatnonzero(rng.random(len(times)) * times.max() < times)
        return self.items(space.classes(rng.permutation(kept)[:count]))

    def quantize(self, gaussians: np.ndarray) -> np.ndarray:
        """(n, factors) standard normal values -> the classes at the same quantiles."""
        sizes = np.array(self.space.sizes)
        return np.minimum((ndtr(gaussians) * sizes).astype(np.int64), sizes - 1)

    def allows(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> (n,) whether each lies outside every held-out region."""
        return np.asarray(~self.regions.holding(classes).any(axis=1))

    def _allowed(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not self.regions:
            return self._anywhere(count, rng)
        kept = np.empty((0, len(self.space)), dtype=np.int64)
        while len(kept) < count:
            classes = self._anywhere(int(1.2 * count / self._kept) + 8, rng)
            kept = np.concatenate([kept, classes[self.allows(classes)]])
        return kept[:count]

    def _anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.mixing is None:
            return self.space.sample(count, rng)
        return self.quantize(rng.standard_normal((count, len(self.space))) @ self.mixing)


class Regions:
    """What training never sees. Each region maps some factors to a class or to [first, last]. They may overlap.

    >>> regions = Regions(FactorSpace(Factor("x", 3), Factor("y", 2)), [{"x": 0}, {"x": [0, 1], "y": 1}])
    >>> sorted(regions.distinct(100, np.random.default_rng(0)).tolist())
    [[0, 0], [0, 1], [1, 1]]
    """

    def __init__(self, space: FactorSpace, hold_out: Sequence[Mapping[str, Any]]) -> None:
        corners = [_corners(space, region) for region in check_regions(hold_out)]
        self.first, self.last = np.array(corners, np.int64).reshape(-1, 2, len(space)).swapaxes(0, 1)

    def __len__(self) -> int:
        return len(self.first)

    def holding(self, classes: np.ndarray) -> np.ndarray:
        """(n, factors) classes -> (n, regions) whether each lies in each."""
        return np.asarray(((classes[:, None] >= self.first) & (classes[:, None] <= self.last)).all(axis=2))

    def distinct(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` different points, each as likely as any other, in random order."""
        sides = self.last - self.first + 1
        starts = np.concatenate([[0], np.cumsum(sides.prod(axis=1))])
        numbers = rng.choice(starts[-1], min(starts[-1], 2 * count * len(self)), replace=False)
        regions = starts.searchsorted(numbers, side="right") - 1
        classes = self.first[regions]
        for region, shape in enumerate(sides):
            own = regions == region
            classes[own] += np.stack(np.unravel_index(numbers[own] - starts[region], shape), axis=1)
        # A point in several regions counts in the first only.
        return classes[self.holding(classes).argmax(axis=1) == regions][:count]


def ranked(labels: np.ndarray, names: Sequence[str], kinds: Sequence[Kind]) -> tuple[FactorSpace, np.ndarray]:
    """(n, factors) values -> the grid that they span, and their classes. A class is a value's rank, and 0 in a gap."""
    classes = np.stack([np.unique(column, return_inverse=True)[1] for column in labels.T], axis=1) * ~np.isnan(labels)
    return FactorSpace(*map(Factor, names, (classes.max(axis=0) + 1).tolist(), kinds)), classes


def find_grid(labels: np.ndarray, names: Sequence[str], kinds: Sequence[Kind]) -> tuple[FactorSpace, np.ndarray]:
    """(n, factors) values -> their grid, and the row that holds each of its points."""
    if np.isnan(labels).any():
        raise DisentError("some images are unlabelled")
    space, classes = ranked(labels, names, kinds)
    if space.count == len(labels):
        rows = np.full(len(labels), -1)
        rows[space.index(classes)] = np.arange(len(labels))
        if rows.min() == 0:
            return space, rows
    grid = " × ".join(f"{name} {size:,}" for name, size in zip(names, space.sizes, strict=True))
    raise DisentError(f"the {len(labels):,} images are not one for each combination of {grid}")


def _mixing(space: FactorSpace, listed: Sequence[Any]) -> np.ndarray:
    """The symmetric square root of the correlation matrix. Unlike a Cholesky factor it exists at ρ = ±1."""
    if not isinstance(listed, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 3 for p in listed):
        raise DisentError(f"correlate must list [factor, factor, strength], such as [[x, y, 0.9]], not {listed}")
    matrix = np.eye(len(space))
    for first, second, strength in listed:
        i, j = space.column(first), space.column(second)
        if i == j or matrix[i, j] or min(space.sizes[i], space.sizes[j]) == 1:
            raise DisentError(f"cannot correlate {first} with {second}: name two factors that vary, and each pair once")
        matrix[i, j] = matrix[j, i] = check_number(f"the correlation of {first} and {second}", strength, -1, 1)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-9:
        raise DisentError(f"no distribution has the correlations {listed} with all others at 0: weaken or add some")
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T


def check_regions(hold_out: Any) -> Sequence[Mapping[str, Any]]:
    if not isinstance(hold_out, list | tuple):
        raise DisentError(f"hold_out must be a list of regions such as [{{x: [0, 7], y: [0, 7]}}], not {hold_out}")
    for region in hold_out:
        if not isinstance(region, Mapping):
            raise DisentError(
                f"a held-out region maps factors to classes, such as {{x: [0, 7], shape: 2}}, not {region}"
            )
    return hold_out


def _corners(space: FactorSpace, region: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last class of the region along every factor."""
    first, last = np.zeros(len(space), dtype=np.int64), np.array(space.sizes) - 1
    for name, span in region.items():
        column = space.column(name)
        ends = [check_integer(f"a held-out class of {name}", end, 0) for end in np.ravel(span).tolist()]
        if len(ends) not in (1, 2) or not ends[0] <= ends[-1] <= last[column]:
            raise DisentError(f"hold out a class of {name} or [first, last], from 0 to {last[column]}, not {span}")
        first[column], last[column] = ends[0], ends[-1]
    return first, last
