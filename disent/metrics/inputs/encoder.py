"""A user's function from factors to codes, through which a metric can intervene on a factor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.arrays import as_codes, as_table
from disent.metrics.sample import numbered

Encode = Callable[[np.ndarray], Any]  # (n, factors) as they were given -> (n, m) codes


def encoded(encode: Encode, factors: np.ndarray) -> np.ndarray:
    """(n, m) finite codes."""
    table = as_table("the encoder's output", encode(factors))
    if len(table) != len(factors):
        raise DisentError(f"the encoder returned {len(table)} rows for {len(factors)}")
    return as_codes("the encoder's output", table, numbered("z", table.shape[1]))


def intervene(
    encode: Encode, table: Any, columns: Sequence[int], width: int, rows: np.ndarray, factor: int, donors: np.ndarray
) -> np.ndarray:
    """The codes that `rows` would have with the donors' values of one factor. `columns` places factors in `table`."""
    given = np.asarray(table)
    wanted = given[rows]
    wanted[:, columns[factor]] = given[donors, columns[factor]]
    codes = encoded(encode, wanted)
    if codes.shape[1] != width:
        raise DisentError(f"the encoder returned {codes.shape[1]} columns, but codes has {width}")
    return codes
