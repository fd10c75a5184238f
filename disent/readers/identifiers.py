"""Finding the columns and arrays that identify rows."""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

import pandas as pd

from disent.metrics.inputs.alignment import UNNAMED, counts_rows, is_whole
from disent.readers.archives import LazyArray


def index_columns(frame: pd.DataFrame) -> list[Any]:
    """The leading columns that a saved index or row numbers leave."""
    for place, (name, column) in enumerate(frame.items()):
        unnamed = str(name).startswith(UNNAMED) and (is_whole(column) or column.dtype.kind == "O")
        named = re.fullmatch(r"(?i)index|level_0|idx|id|row|#", str(name)) and is_whole(column) and column.is_unique
        if place == frame.shape[1] - 1 or not (unnamed or named or counts_rows(column)):
            return list(frame.columns[:place])
    return []


def id_columns(frame: pd.DataFrame, other: Container[Any] = ()) -> list[Any]:
    """Columns of words or whole numbers with two of three signs: no repeat, an identifier's name, a twin in `other`."""
    signs = {name: names_ids(name) + (name in other) for name in frame if isinstance(name, str)}
    found = [name for name, count in signs.items() if count and count + frame[name].is_unique > 1]
    return [name for name in found if frame.shape[1] > 1 and (is_whole(frame[name]) or frame[name].dtype.kind == "O")]


def id_arrays(arrays: Mapping[str, LazyArray], rows: int, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """An archive's arrays that have an identifier's name, and those `wanted`."""
    named = [name for name in arrays if names_ids(name) or name in ("name", "names")]
    named = [name for name in named if not arrays[name].dtype.hasobject]
    found = [name for name in [*named, *wanted] if arrays[name].shape in ((rows,), (rows, 1))]
    return pd.DataFrame({name: arrays[name].read().ravel() for name in found})


def names_ids(name: str) -> bool:
    pattern = r"(?i:(^|[\W_])(id|idx|index|file|file_?name|path|image|img)s?)$|[a-z]I[dD]s?$"
    return name.startswith(UNNAMED) or bool(re.search(pattern, name))
