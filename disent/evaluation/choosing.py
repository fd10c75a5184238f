"""Which of a dataset's images are scored, and on which side of the metrics' split each lies."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from disent.data import Dataset
from disent.data.pins import without_pinned
from disent.errors import DisentError
from disent.metrics.inputs.drift import drift_blocks, drift_note
from disent.metrics.inputs.factors import read_factors
from disent.metrics.inputs.splitting import as_groups, split_groups
from disent.metrics.solvers.columns import varies


class Chosen(NamedTuple):
    items: np.ndarray
    train_rows: int  # the first so many are for training, and the rest for testing
    groups: np.ndarray | None = None  # none is on both sides
    notes: Sequence[str] = ()


def choose_held_out(dataset: Dataset, train_rows: int, test_rows: int, seed: int) -> Chosen:
    """Images like training's, and then some that were kept from it. That fixes the sides, and may cut groups."""
    rng = np.random.default_rng(seed)
    seen, unseen = without_pinned(dataset, dataset.pool(train_rows, rng)), dataset.held_out(test_rows, rng)
    if min(len(seen), len(unseen)) < 2:
        raise DisentError(f"scoring needs 2 or more seen and held-out images, not {len(seen)} and {len(unseen)}")
    items = np.concatenate([seen, unseen])
    if dataset.groups is None:
        return Chosen(items, len(seen))
    groups = as_groups(dataset.groups[items], len(items))
    return Chosen(items, len(seen), None if np.isin(groups[len(seen) :], groups[: len(seen)]).any() else groups)


def choose_pool(
    dataset: Dataset, train_rows: int, test_rows: int, seed: int, independent: bool, factors: Sequence[str]
) -> Chosen:
    """Random images, with related ones on one side. `factors` are the ones that will be scored, if any are."""
    rng, rows = np.random.default_rng(seed), train_rows + test_rows
    items, columns = dataset.pool(rows, rng, independent), np.isin(dataset.factor_names, factors)
    listed = isinstance(dataset, Sized) and dataset.factor_grid is None  # its images come in an order of their own
    if factors and listed and np.isnan(dataset.factors(items)[:, columns]).any():
        items = _with_more_labels(dataset, columns, rows, rng)
    items = without_pinned(dataset, items)
    chosen = Chosen(items, train_rows * len(items) // rows)  # a pool of another size keeps the proportion
    if factors and dataset.groups is not None:
        return _keep_apart(chosen, dataset.groups[items], seed)
    if factors and listed and (blocks := _drift_blocks(dataset, items, columns)) is not None:
        return _keep_apart(chosen, blocks, seed)._replace(notes=[drift_note(blocks)])
    return chosen


def _with_more_labels(dataset: Any, columns: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """So many items, with as many more as give each factor that many labels, or all that it has."""
    items = dataset.pool(len(dataset), rng)
    known = ~np.isnan(dataset.factors(items)[:, columns])
    wanted = (known & (known.cumsum(axis=0) <= rows)).any(axis=1)
    wanted[:rows] = True
    return rng.permutation(items[wanted])


def _drift_blocks(dataset: Dataset, items: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
    """Each item's block, if the factors drift in the data's own order, as they do in the frames of a video."""
    order = np.argsort(dataset.rows_of(items))
    factors = dataset.factors(items[order])
    if not varies(factors[:, columns]).any():
        return None
    blocks = drift_blocks(read_factors(factors, dataset.kinds, dataset.factor_names, np.flatnonzero(~columns)))
    return None if blocks is None else blocks[np.argsort(order)]


def _keep_apart(chosen: Chosen, labels: np.ndarray, seed: int) -> Chosen:
    groups = as_groups(labels, len(labels))
    train, test = split_groups(groups, seed, chosen.train_rows)
    order = np.concatenate([train, test])
    return Chosen(chosen.items[order], len(train), groups[order])
