"""The numbers in identifiers, and what they show of the rows' order."""

import numpy as np
import pandas as pd

from disent.readers.file_names import loosely
from disent.readers.identifiers import as_text, counts_rows, is_whole


def stems_and_numbers(ids: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each name without its last number, and that number or NaN."""
    if is_whole(ids):
        return pd.Series("", ids.index), ids
    names = ids.astype(object).map(lambda name: loosely(str(name)))
    parts = names.str.extract(r"^(.*?)([0-9]+)([^0-9]*)$")
    return (parts[0] + parts[2]).fillna(names), parts[1].astype(float).rename(ids.name)


def step_back(ids: pd.Series, sorted_by_label: bool) -> str | None:
    """Where the identifiers first run backwards, if that suggests that their rows were moved.

    Names that differ in more than a number may always have been in any order. They count only if they are sorted as
    text, as in 1, 10, 2, or if the table is sorted by a label.

    >>> step_back(pd.Series(["a/1.png", "a/10.png", "a/2.png", "b/1.png"]), False)
    'a/2.png follows a/10.png'
    """
    stems, numbers = stems_and_numbers(ids)
    falls = numbers.groupby(stems).diff() < 0
    if stems.nunique() > 1 and not ids.astype(str).is_monotonic_increasing:
        falls = (falls | (stems < stems.shift(fill_value=""))) & sorted_by_label
    rows = np.flatnonzero(falls)
    return "{1} follows {0}".format(*as_text(ids.iloc[rows[0] - 1 : rows[0] + 1])) if len(rows) else None


def is_sorted_label(cells: pd.Series) -> bool:
    cells = cells.dropna()
    in_order = cells.is_monotonic_increasing or cells.is_monotonic_decreasing
    return in_order and cells.nunique() > 1 and not counts_rows(cells)


def shuffles_rows(cells: pd.Series) -> bool:
    """Whether these are the rows' numbers in another order."""
    return is_whole(cells) and counts_rows(cells.sort_values()) and not counts_rows(cells)
