"""Finding the columns and arrays that identify rows."""

import re
from collections.abc import Container, Sequence
from typing import Any

import pandas as pd

from disent.metrics.inputs.arrays import is_number
from disent.readers.archives import Archive

UNNAMED = ("(column ", "Unnamed: ")  # how disent and pandas label a column with no heading


def as_text(cells: pd.Series) -> list[str]:
    return [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in cells.tolist()]


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and column.notna().any() and not any(map(is_number, column.dropna()))


def is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.notna().all() and bool((column % 1 == 0).all())


def counts_rows(column: pd.Series) -> bool:
    return is_whole(column) and len(column) > 2 and column.iloc[0] in (0, 1) and (column.diff().iloc[1:] == 1).all()


def index_columns(frame: pd.DataFrame) -> list[Any]:
    """The leading columns that a saved index or row numbers leave."""
    for place, (name, column) in enumerate(frame.items()):
        unnamed = str(name).startswith(UNNAMED) and (is_whole(column) or column.dtype.kind == "O")
        named = re.fullmatch(r"(?i)index|level_0|idx|id|row|#", str(name)) and is_whole(column) and column.is_unique
        if place == frame.shape[1] - 1 or not (unnamed or named or counts_rows(column)):
            return list(frame.columns[:place])
    return []


def name_columns(frame: pd.DataFrame) -> list[Any]:
    """Columns of text with no repeat, which can only name the rows."""
    return [name for name, cells in frame.items() if frame.shape[1] > 1 and is_text(cells) and cells.dropna().is_unique]


def id_columns(frame: pd.DataFrame, other: Container[Any] = ()) -> list[Any]:
    """Columns of words or whole numbers with two of three signs: no repeat, an identifier's name, a twin in `other`."""
    signs = {name: names_ids(name) + (name in other) for name in frame if isinstance(name, str)}
    found = [name for name, count in signs.items() if count and count + frame[name].is_unique > 1]
    return [name for name in found if frame.shape[1] > 1 and (is_whole(frame[name]) or frame[name].dtype.kind == "O")]


def id_arrays(arrays: Archive, rows: int, wanted: Sequence[str] = (), twins: Sequence[Any] = ()) -> pd.DataFrame:
    """An archive's arrays that have an identifier's name or that of a table's column in `twins`, and those `wanted`."""
    named = [name for name in arrays if names_ids(name) or name in ("name", "names", "row", "rows", *twins)]
    named = [name for name in named if not arrays[name].dtype.hasobject]
    found = [name for name in [*named, *wanted] if arrays[name].shape in ((rows,), (rows, 1))]
    return pd.DataFrame({name: arrays[name].read().ravel() for name in found})


def names_ids(name: str) -> bool:
    pattern = r"(?i:(^|[\W_])(id|idx|index|file|file_?name|path|image|img)s?)$|[a-z]I[dD]s?$"
    return name.startswith(UNNAMED) or bool(re.search(pattern, name))


def unique_columns(frame: pd.DataFrame) -> list[Any]:
    """Columns of words or whole numbers that tell all the rows apart."""
    return [name for name, cells in frame.items() if cells.is_unique and (is_text(cells) or is_whole(cells))]


def numbers_files(column: pd.Series) -> bool:
    """Whether its heading says that it identifies images, and not, say, their subjects."""
    return bool(re.fullmatch(r"(?i)(image|img|file|frame|photo)?[\W_]*(id|idx|name|number|no)?\.?", str(column.name)))


def is_saved_index(column: pd.Series) -> bool:
    """Whether it has the heading that pandas or R give a frame's index."""
    return str(column.name).startswith(UNNAMED) or column.name in ("index", "level_0")
