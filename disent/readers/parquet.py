"""Parquet tables, whose columns may hold a vector in each row, as embeddings are saved."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from disent.errors import DisentError
from disent.metrics.inputs.arrays import check_size
from disent.readers.arrays import LazyArray


def read_flat_columns(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The columns of single values, after the saved index if that is not the rows' numbers; and the others' names."""
    about = parquet.read_metadata(path)
    check_size(str(path), (about.num_rows, about.num_columns))
    nested = {field.name: _storage(field.type).num_fields > 0 for field in about.schema.to_arrow_schema()}
    table = parquet.read_pandas(path, columns=[name for name in nested if not nested[name]])
    if saved := table.schema.pandas_metadata:  # keep the index, but give NumPy's types whichever the frame had
        saved["columns"] = [column | {"numpy_type": "object"} for column in saved["columns"]]
        table = table.replace_schema_metadata({"pandas": json.dumps(saved)})
    frame = table.to_pandas()
    frame = frame if frame.shape[1] or len(frame) else pd.DataFrame(index=range(about.num_rows))
    counts = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return frame.reset_index(drop=counts), [name for name in nested if nested[name]]


def list_columns(path: Path) -> dict[str, LazyArray]:
    """The columns that hold lists of numbers. Each is (rows, columns) if its lists are of one length."""
    about, found = parquet.read_metadata(path), {}
    for field in about.schema.to_arrow_schema():
        if str(getattr(_storage(field.type), "value_type", "")).startswith(
            ("float", "double", "halffloat", "int", "uint")
        ):
            chunks = (
                about.row_group(g).column(c) for g in range(about.num_row_groups) for c in range(about.num_columns)
            )
            values = sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(f"{field.name}."))
            shape = about.num_rows, values // max(1, about.num_rows)
            found[field.name] = LazyArray(f"{field.name!r} in {path}", shape, partial(_load, path, field.name))
    return found


def _load(path: Path, name: str) -> np.ndarray:
    column = parquet.read_table(path, columns=[name])[name]
    column = column.cast(_storage(column.type))
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    if (odd := lengths != lengths[0]).any():
        found = f"{lengths[0]} numbers in row 0 and {lengths[odd][0]} in row {odd.argmax()}"
        raise DisentError(f"{name!r} in {path} has {found}, but every row needs as many")
    return compute.list_flatten(column).to_numpy().reshape(len(lengths), -1)


def _storage(arrow_type: pa.DataType) -> pa.DataType:
    """A tensor, say, is stored as a list."""
    return getattr(arrow_type, "storage_type", arrow_type)
