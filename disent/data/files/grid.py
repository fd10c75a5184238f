"""Stored images that cover a grid of factors."""

import math
from collections.abc import Sequence

import numpy as np

from disent.data.distribution import Distribution
from disent.errors import DisentError
from disent.factors import Factor, FactorSpace, Kind

_DRAWS = 5000  # at a time; with most of the grid held out, each costs a hundred


def ranked(labels: np.ndarray, names: Sequence[str], kinds: Sequence[Kind]) -> tuple[FactorSpace, np.ndarray]:
    """(n, factors) values -> the grid that they span, and their classes. A class is a value's rank."""
    classes = np.stack([np.unique(column, return_inverse=True)[1] for column in labels.T], axis=1)
    return FactorSpace(*map(Factor, names, (classes.max(axis=0) + 1).tolist(), kinds)), classes


def find_grid(labels: np.ndarray, names: Sequence[str], kinds: Sequence[Kind]) -> tuple[FactorSpace, np.ndarray]:
    """(n, factors) values -> their grid, and the row that holds each of its points."""
    space, classes = ranked(labels, names, kinds)
    if space.count == len(labels):
        rows = np.full(len(labels), -1)
        rows[space.index(classes)] = np.arange(len(labels))
        if rows.min() == 0:
            return space, rows
    grid = " × ".join(f"{name} {size:,}" for name, size in zip(names, space.sizes, strict=True))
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
