"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from disent.utils.files import write_text

FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a frame without its index. Text that could start a formula gets a leading apostrophe."""
    cells = [[_as_text(cell) for cell in row] for row in table.itertuples(index=False, name=None)]
    safe = pd.DataFrame(cells, columns=[_as_text(name) for name in table.columns], dtype=object)
    # Quoting all text keeps a semicolon or tab in it from starting a cell where that is the separator.
    write_text(path, safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


def _as_text(cell: Any) -> Any:
    """
    >>> [_as_text(cell) for cell in ("=1+1", " @x", "-0.5", -0.5, "beta")]
    ["'=1+1", "' @x", '-0.5', -0.5, 'beta']
    """
    if cell is None or cell is pd.NA or pd.api.types.is_number(cell):
        return cell
    text = str(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text
