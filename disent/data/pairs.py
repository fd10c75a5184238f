"""Pairs of images that share something, for weak supervision. Both members come from the training distribution."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from disent.data.base import Dataset
from disent.data.grid import FactorGrid
from disent.data.torch_dataset import TorchDataset
from disent.errors import DisentError, check_integer
from disent.factors import FactorSpace

Changed = int | Sequence[int] | None
Sampler = Callable[[int, np.random.Generator], np.ndarray]  # n -> 2n items: the first members, then their partners

_TRIES = 20  # at a partner outside the held-out regions


def pair_sampler(dataset: Dataset, changed: Changed = None) -> Sampler:
    """Pairs that differ in `changed` factors. Without a number: from the data's groups, or else with one changed."""
    grid = dataset.factor_grid
    if changed is None and dataset.groups is not None:
        if grid is not None and grid.mixing is not None:
            raise DisentError("pairs from groups cannot follow data.correlate: set model.changed, or leave one out")
        return GroupPairs(dataset.groups, dataset.training_rows())
    if grid is not None:
        return FactorPairs(grid, 1 if changed is None else changed)
    if dataset.groups is not None:
        raise DisentError("model.changed needs a full grid of factors: leave it out, to draw pairs from the groups")
    groups = "TorchDataset(dataset, groups=...)" if isinstance(dataset, TorchDataset) else "data.group_column"
    raise DisentError(f"pairs need a full grid of factors or groups of images, and this data has neither: see {groups}")


class FactorPairs:
    """Points of a grid that differ in `changed` factors: a number, or [least, most] to draw one evenly for each pair.

    >>> from disent.factors import Factor
    >>> pairs = FactorPairs(FactorGrid(FactorSpace(Factor("a", 2), Factor("b", 9), Factor("c", 9))), changed=2)
    >>> first, second = np.split(pairs(4, np.random.default_rng(0)), 2)
    >>> (first != second).sum(axis=1).tolist()
    [2, 2, 2, 2]
    """

    def __init__(self, grid: FactorGrid, changed: Any) -> None:
        self.grid, self.sizes = grid, np.array(grid.space.sizes)
        self.least, self.most = _checked(changed, grid.space)

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        ranks = (rng.random((count, len(self.sizes))) + (self.sizes == 1)).argsort(axis=1).argsort(axis=1)
        chosen = ranks < rng.integers(self.least, self.most + 1, (count, 1))
        if not self.grid.independent:
            return self.grid.items(self._redrawn(chosen, rng))
        first = self.grid.space.sample(count, rng)
        steps = rng.integers(1, np.maximum(self.sizes, 2), first.shape)
        return self.grid.items(np.concatenate([first, (first + chosen * steps) % self.sizes]))

    def _redrawn(self, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A Gibbs step: the chosen factors are drawn again given the others, and so may keep their classes.

        Forcing a change would show rare combinations more often than the distribution does.
        """
        grid, factors = self.grid, len(self.sizes)
        mixing = np.eye(factors) if grid.mixing is None else grid.mixing
        first = np.empty((0, factors))  # the Gaussians behind the classes
        while len(first) < len(chosen):
            drawn = rng.standard_normal((4 * len(chosen), factors)) @ mixing
            first = np.concatenate([first, drawn[grid.allows(grid.quantize(drawn))]])[: len(chosen)]

        # Matheron's rule: a fresh draw, moved by its regression on the kept factors until it agrees in those.
        correlation, kept = mixing @ mixing, ~chosen[:, :, None]
        regression = np.linalg.pinv(correlation * kept * kept.swapaxes(1, 2), 1e-9, hermitian=True) @ correlation
        fresh = rng.standard_normal((len(chosen), _TRIES, factors)) @ mixing
        tries = np.where(chosen[:, None], fresh + (first[:, None] - fresh) @ regression, first[:, None])
        classes = grid.quantize(np.concatenate([tries, first[:, None]], axis=1))  # the last resort is no change
        allowed = grid.allows(classes.reshape(-1, factors)).reshape(len(chosen), -1)
        return np.concatenate([classes[:, -1], classes[np.arange(len(chosen)), allowed.argmax(axis=1)]])


class GroupPairs:
    """Items are row numbers: one of `rows`, and another in its group. A row alone in its group is never drawn."""

    def __init__(self, groups: np.ndarray, rows: np.ndarray) -> None:
        rows = rows[np.bincount(groups[rows])[groups[rows]] > 1]
        if not len(rows):
            raise DisentError("no two training images share a group, so there are no pairs")
        self.rows = rows[np.argsort(groups[rows], kind="stable")]
        _, starts, sizes = np.unique(groups[self.rows], return_index=True, return_counts=True)
        self.starts, self.sizes = starts.repeat(sizes), sizes.repeat(sizes)  # of each row's group

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        first = rng.integers(len(self.rows), size=count)
        start, size = self.starts[first], self.sizes[first]
        return self.rows[np.concatenate([first, start + (first - start + rng.integers(1, size)) % size])]


def _checked(changed: Any, space: FactorSpace) -> tuple[int, int]:
    ends = [check_integer("changed", end) for end in (changed if isinstance(changed, list | tuple) else [changed])]
    varying = sum(size > 1 for size in space.sizes)
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise DisentError(f"changed must be a number of factors or [least, most], not {changed}")
    if ends[-1] >= varying:
        raise DisentError(f"a pair must share a factor, but changed is {changed} and the data varies in {varying}")
    return ends[0], ends[-1]
