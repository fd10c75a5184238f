"""Dividing the rows into training and test rows, with no group on both sides."""

from typing import Any

import numpy as np

from disent.errors import DisentError, check_integer
from disent.metrics.inputs.arrays import Column, as_table
from disent.metrics.inputs.labels import fold


def as_groups(groups: Any, rows: int, as_written: bool = False) -> np.ndarray:
    """(rows,) group numbers, in order of first appearance, so that the groups' names do not change the split.

    Names that differ only in case or spaces are one group, and a row with no name is a group of its own.
    """
    table = as_table("groups", groups)
    if table.shape != (rows, 1):
        raise DisentError(f"groups must hold one label for each of the {rows} rows, not shape {tuple(table.shape)}")
    column = Column("groups", table, 0, "group")
    named, first = column.filled_rows(), np.arange(rows)  # for each row, the first of its group
    labels = np.asarray(column.data)[named]
    if labels.dtype.kind in "OSUT":
        spellings, numbers = np.unique(labels.astype(str), return_inverse=True)
        labels = np.array([spelling if as_written else fold(spelling) for spelling in spellings])[numbers]
    _, starts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    first[named] = named[starts][numbers]
    return np.asarray(np.unique(first, return_inverse=True)[1])


def split(rows: int, seed: int, train_rows: int | None, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The first `train_rows` and the rest, or else a seeded two thirds and one third."""
    if train_rows is not None:
        if check_integer("train_rows", train_rows, minimum=2) > rows - 2:
            raise DisentError(f"train_rows={train_rows} must leave at least 2 of the {rows} rows to test on")
        if groups is not None and (crossing := np.isin(groups[train_rows:], groups[:train_rows])).any():
            raise DisentError(
                f"train_rows={train_rows} puts the group of row {train_rows + crossing.argmax()} on both sides of "
                "the split; leave train_rows out to split by group, or if those rows were held out, leave groups out"
            )
        return np.arange(train_rows), np.arange(train_rows, rows)

    return split_groups(np.arange(rows) if groups is None else groups, seed, 2 * rows // 3)


def split_groups(groups: np.ndarray, seed: int, train_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole groups at random, with as nearly `train_rows` rows as can be; and the rest."""
    rows = len(groups)
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    ends = np.cumsum(np.bincount(groups)[order])
    possible = np.flatnonzero((ends >= 2) & (ends <= rows - 2))
    if not len(possible):
        raise DisentError(f"{len(order)} group(s) cannot be split so that 2 rows or more are left on each side")
    training = np.isin(groups, order[: possible[np.abs(ends[possible] - train_rows).argmin()] + 1])
    return np.flatnonzero(training), np.flatnonzero(~training)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(rows,) numbers from 0 of the smallest sets that part no set of either numbering."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_matrix((np.ones(len(first)), (first, offset + second)), (size, size))
    return np.asarray(np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1])
