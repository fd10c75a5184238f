"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from disent.utils.files import atomic

FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a frame without its index. Text that could start a formula gets a leading apostrophe."""
    safe = table.apply(lambda column: column if column.dtype.kind in "fiub" else _as_texts(column))
    safe.columns = [_as_text(name) for name in table.columns]
    with atomic(path) as partial:
        # Quoting all text keeps a semicolon or tab in it from starting a cell where that is the separator.
        safe.to_csv(partial, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n", errors="backslashreplace")


def _as_texts(column: pd.Series) -> pd.Series:
    return pd.Series([_as_text(cell) for cell in column], column.index, object)  # `map` would turn integers into floats


def _as_text(cell: Any) -> Any:
    """
    >>> [_as_text(cell) for cell in ("=1+1", " @x", "-0.5", -0.5, "beta")]
    ["'=1+1", "' @x", '-0.5', -0.5, 'beta']
    """
    if cell is None or cell is pd.NA or pd.api.types.is_number(cell):
        return cell
    text = str(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text
