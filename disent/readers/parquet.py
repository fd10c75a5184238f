"""Parquet tables, whose columns may hold a vector in each row, as embeddings are saved."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import compute, parquet

from disent.errors import DisentError
from disent.metrics.inputs.arrays import check_size
from disent.readers.arrays import LazyArray


def read_flat_columns(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The columns of single values, after the saved index if that is not the rows' numbers; and the others' names."""
    about = parquet.read_metadata(path)
    check_size(str(path), (about.num_rows, about.num_columns))
    nested = {field.name: field.type.num_fields > 0 for field in about.schema.to_arrow_schema()}
    frame = pd.read_parquet(path, columns=[name for name in nested if not nested[name]])
    frame = frame if frame.shape[1] or len(frame) else pd.DataFrame(index=range(about.num_rows))
    counts = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return frame.reset_index(drop=counts), [name for name in nested if nested[name]]


def list_columns(path: Path) -> dict[str, LazyArray]:
    """The columns that hold lists of numbers. Each is (rows, columns) if its lists are of one length."""
    about, found = parquet.read_metadata(path), {}
    for field in about.schema.to_arrow_schema():
        if str(getattr(field.type, "value_type", "")).startswith(("float", "double", "halffloat", "int", "uint")):
            chunks = (
                about.row_group(g).column(c) for g in range(about.num_row_groups) for c in range(about.num_columns)
            )
            values = sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(f"{field.name}."))
            shape = about.num_rows, values // max(1, about.num_rows)
            found[field.name] = LazyArray(f"{field.name!r} in {path}", shape, partial(_load, path, field.name))
    return found


def _load(path: Path, name: str) -> np.ndarray:
    column = parquet.read_table(path, columns=[name])[name]
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    if (odd := lengths != lengths[0]).any():
        found = f"{lengths[0]} numbers in row 0 and {lengths[odd][0]} in row {odd.argmax()}"
        raise DisentError(f"{name!r} in {path} has {found}, but every row needs as many")
    return compute.list_flatten(column).to_numpy().reshape(len(lengths), -1)
