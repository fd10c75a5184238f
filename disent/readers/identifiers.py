"""Identifiers of rows: finding them among columns and arrays, checking that two files' agree, and joining on them."""

import re
from collections.abc import Container, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from disent.errors import DisentError
from disent.metrics.inputs.arrays import is_number
from disent.readers.archives import Archive

UNNAMED = ("(column ", "Unnamed: ")  # how disent and pandas label a column with no heading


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
    return [name for name, column in frame.items() if frame.shape[1] > 1 and is_text(column) and column.is_unique]


def id_columns(frame: pd.DataFrame, other: Container[Any] = ()) -> list[Any]:
    """Columns of words or whole numbers with two of three signs: no repeat, an identifier's name, a twin in `other`."""
    signs = {name: names_ids(name) + (name in other) for name in frame if isinstance(name, str)}
    found = [name for name, count in signs.items() if count and count + frame[name].is_unique > 1]
    return [name for name in found if frame.shape[1] > 1 and (is_whole(frame[name]) or frame[name].dtype.kind == "O")]


def id_arrays(arrays: Archive, rows: int, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """An archive's arrays that have an identifier's name, and those `wanted`."""
    named = [name for name in arrays if names_ids(name) or name in ("name", "names", "row", "rows")]
    named = [name for name in named if not arrays[name].dtype.hasobject]
    found = [name for name in [*named, *wanted] if arrays[name].shape in ((rows,), (rows, 1))]
    return pd.DataFrame({name: arrays[name].read().ravel() for name in found})


def names_ids(name: str) -> bool:
    pattern = r"(?i:(^|[\W_])(id|idx|index|file|file_?name|path|image|img)s?)$|[a-z]I[dD]s?$"
    return name.startswith(UNNAMED) or bool(re.search(pattern, name))


def saved_index(ids: pd.DataFrame) -> pd.Series | None:
    """The column of whole numbers that pandas or R wrote for a frame's index, or disent for its images' rows."""
    names = [name for name in ids if str(name).startswith(UNNAMED) or name in ("index", "level_0", "row", "rows")]
    return next((ids[name] for name in names if is_whole(ids[name]) and ids[name].is_unique), None)


def shuffled_index(ids: pd.DataFrame) -> pd.Series | None:
    """The saved index, if it shows that the rows were sorted or shuffled after they were numbered."""
    return None if (index := saved_index(ids)) is None or index.is_monotonic_increasing else index


def check_order(first: pd.DataFrame, second: pd.DataFrame, advice: str) -> bool:
    """Refuse two tables' identifiers unless some two agree on every row. Return whether any could be compared."""
    pairs = list(product(*([column for _, column in frame.items()] for frame in (first, second))))
    pairs = [(a, b) for a, b in pairs if _comparable(a, b)]
    pairs = [(a, b) for a, b in pairs if a.is_unique or b.is_unique] or pairs
    if pairs and all(_first_difference(a, b) is not None for a, b in pairs):
        a, b = pairs[-1]
        found = f"{len(a):,} and {len(b):,} rows"
        if (row := _first_difference(a, b) or 0) < min(len(a), len(b)):
            found = f"{str(a.iloc[row])!r} and {str(b.iloc[row])!r} at row {row}, counting from 0"
        raise DisentError(f"other rows, or rows in different orders: {a.name!r} and {b.name!r} have {found}; {advice}")
    return bool(pairs)


def join(codes: pd.Series, factors: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each with the same identifier, in the codes' order. One of the two may have more."""
    first, second = pd.Index(_keys(codes)), pd.Index(_keys(factors))
    for role, column, keys in [("codes", codes, first), ("factors", factors, second)]:
        if (bad := keys.duplicated() | column.isna().to_numpy()).any():
            raise DisentError(f"the {role}' {column.name!r} is missing or repeated at row {bad.argmax()}, from 0")
    places = second.get_indexer(first)
    if (places >= 0).sum() < min(len(first), len(second)):
        code, factor = first[places < 0][0], second[~second.isin(first)][0]
        raise DisentError(f"the identifiers do not line up: only the codes have {code!r}, only the factors {factor!r}")
    return np.flatnonzero(places >= 0), places[places >= 0]


def _keys(column: pd.Series) -> list[str]:
    return [re.sub(r"^0*(\d+)(\.0)?$", r"\1", str(cell)) for cell in column.tolist()]  # a table reads 007 as 7


def _comparable(a: pd.Series, b: pd.Series) -> bool:
    """Mere row numbers say nothing about another column, unless it has their name or their values."""
    counters = sum(map(counts_rows, (a, b)))
    same_name = a.name == b.name and not str(a.name).startswith(UNNAMED)
    alike = not counters and is_text(a) == is_text(b) and a.is_unique and b.is_unique
    return counters < 2 and (same_name or alike or (a.is_unique and set(_keys(a)) == set(_keys(b))))


def _first_difference(a: pd.Series, b: pd.Series) -> int | None:
    """A path agrees with its own tail, whatever the two suffixes."""
    stems = ([re.sub(r"\.[A-Za-z]\w{1,4}$", "", key).replace("\\", "/") for key in _keys(ids)] for ids in (a, b))
    rows = (row for row, (x, y) in enumerate(zip(*stems, strict=False)) if not (x.endswith(y) or y.endswith(x)))
    return next(rows, None if len(a) == len(b) else min(len(a), len(b)))
