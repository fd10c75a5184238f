"""Stored images that cover a grid of factors."""

import math
from collections.abc import Sequence

import numpy as np

from disent.data.distribution import Distribution
from disent.errors import DisentError
from disent.factors import Factor, FactorSpace, Kind

_DRAWS = 5000  # at a time; with most of the grid held out, each costs a hundred


def find_grid(labels: np.ndarray, names: Sequence[str], kinds: Sequence[Kind]) -> tuple[FactorSpace, np.ndarray]:
    """(n, factors) values -> their grid, and the row that holds each of its points. A class is a value's rank."""
    levels = [np.unique(column) for column in labels.T]
    sizes = [len(level) for level in levels]
    if math.prod(sizes) == len(labels):
        space = FactorSpace(*map(Factor, names, sizes, kinds))
        classes = np.stack([level.searchsorted(column) for level, column in zip(levels, labels.T, strict=True)])
        rows = np.full(len(labels), -1)
        rows[space.index(classes.T)] = np.arange(len(labels))
        if rows.min() == 0:
            return space, rows
    grid = " × ".join(f"{name} {size:,}" for name, size in zip(names, sizes, strict=True))
    raise DisentError(f"the {len(labels):,} images are not one for each combination of {grid}")


def distinct_points(distribution: Distribution, count: int, rng: np.random.Generator, independent: bool) -> np.ndarray:
    """Up to `count` different points of the grid, shuffled. An image on both sides of a split would flatter scores."""
    space = distribution.space
    if independent or distribution.independent:
        return rng.choice(space.count, min(count, space.count), replace=False)
    # Merely dropping repeats would weaken a correlation, and on a small grid erase it. Keeping each point with a
    # chance in proportion to how often it was drawn does not.
    rounds = math.ceil(min(30 * count, 1000 * space.count) / _DRAWS)
    times = np.bincount(np.concatenate([space.index(distribution.sample(_DRAWS, rng)) for _ in range(rounds)]))
    return rng.permutation(np.flatnonzero(rng.random(len(times)) * times.max() < times))[:count]
