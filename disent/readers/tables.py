"""Tables: delimited text as people and spreadsheets save it, xlsx and Parquet."""

import csv
import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from disent.errors import DisentError, unknown
from disent.metrics.inputs.arrays import differ_as_labels
from disent.metrics.inputs.limits import MAX_TEXT_BYTES, check_limit
from disent.readers.formats import TABLES, file_format, reading
from disent.readers.identifiers import index_columns
from disent.readers.layout import NA_VALUES, NUMERAL, Layout, find_layout
from disent.readers.workbooks import read_sheet

__all__ = ["read_table"]

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # for a file with no byte-order mark


def read_table(path: str | Path, *, header: bool | None = None, decimal: str | None = None) -> pd.DataFrame:
    """A frame of numbers and stripped text. Without a header, the columns are numbered from 0.

    Where a text file is ambiguous, the error asks for `header` or `decimal`. Leading columns of row numbers become
    the index. `frame.attrs["notes"]` says what was set aside.
    """
    frame = read_columns(Path(path), header, decimal).reset_index(drop=True)
    for name in index_columns(frame):
        frame.index = pd.Index(frame.pop(name))
        frame.attrs["notes"].append(f"{Path(path).name}: column {name!r} identifies rows, and is left out.")
    return frame


def read_columns(
    path: Path, header: bool | None, decimal: str | None, sheet: str | None = None, gaps: Sequence[str] = NA_VALUES
) -> pd.DataFrame:
    """Empty rows are left out, but the index and `attrs["lines"]` count them, since they may be unlabelled items."""
    if decimal not in (None, *NUMERAL):
        raise unknown("decimal mark", decimal, NUMERAL)
    if (kind := file_format(path)) not in TABLES:
        raise DisentError(f"{path} holds {kind} data, not a table")
    if sheet and kind != "xlsx":
        raise DisentError(f"{path} is a single table: choose from it by columns, not by a key")
    notes: list[str] = []
    with reading(path):
        if kind == "Parquet":
            from disent.readers.parquet import read_flat_columns

            frame, nested = read_flat_columns(path)
            frame.attrs = {"notes": [f"{path.name}: {name!r} is nested, and is left out." for name in nested]}
            return frame
        if kind == "xlsx":
            (text, sheet, sheets), decimal = read_sheet(path, sheet), None
            notes += [f"of its {sheets} sheets, {sheet!r} was read."] * (sheets > 1)
        else:
            check_limit(str(path), path.stat().st_size, MAX_TEXT_BYTES, "bytes of text", "save it as npz or HDF5")
            text = UnicodeDammit(path.read_bytes() or b" ", user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise DisentError(f"{path} is not text, or any other format that disent reads")
    text = re.sub(r"\r\n?", "\n", text)
    try:
        frame = _parse(text, find_layout(text, header, decimal), gaps, notes)
    except (DisentError, csv.Error) as error:
        raise DisentError(f"cannot read {path}: {error}") from error
    frame.attrs |= {"notes": [f"{path.name}: {note}" for note in notes], "sheet": sheet}
    return frame


def _parse(text: str, layout: Layout, gaps: Sequence[str], notes: list[str]) -> pd.DataFrame:
    skipped, body = text.count("\n", 0, layout.start), text[layout.start :].rstrip("\n").encode()
    one_column = layout.separator == "\t" and b"\t" not in body  # then a blank line is an empty cell
    options = {"header": None, "skipinitialspace": True, "skip_blank_lines": not one_column, "low_memory": False}
    read = partial(pd.read_csv, sep=layout.separator, **options)
    try:
        frame = read(io.BytesIO(body), decimal=layout.decimal, keep_default_na=False, na_values=gaps)
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise DisentError(re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + skipped), cause)) from error
    # Labels are read again as they are spelled, since 1.1 and 1.10 may be two.
    labels = [i for i, cells in frame.items() if cells.dtype.kind == "O" or 2 * cells.nunique() <= len(cells)]
    spelled = read(io.BytesIO(body), usecols=labels, dtype=object, na_filter=False) if labels else {}
    frame = pd.DataFrame(
        dict(frame.items()) | {i: _convert(spelled[i], frame[i], layout.decimal, gaps) for i in labels}
    )
    for cells in (set(spelled[i].dropna().unique()) for i in labels if frame[i].dtype.kind != "O"):
        notes += [f"{cell} and {cell}.0 are one value." for cell in sorted(cells) if f"{cell}.0" in cells][:1]
    frame.index += sum(one_column or bool(line) for line in layout.gap)
    frame.attrs["lines"] = int(frame.index[-1]) + 1
    frame = frame.dropna(how="all")
    filled = frame.notna().any()
    if layout.names is None:
        return frame.loc[:, filled].set_axis(range(filled.sum()), axis=1)

    names = layout.names + [""] * (frame.shape[1] - len(layout.names))
    if any(names[frame.shape[1] :]) or filled.iloc[len(layout.names) :].any():
        raise DisentError(f"the header has {len(layout.names)} names, but line {skipped + 1} has {len(filled)}")
    kept = [index for index in frame if names[index] or filled[index]]  # spreadsheets add empty columns
    frame = frame[kept].set_axis([" ".join(names[index].split("\n")) or f"(column {index})" for index in kept], axis=1)
    if frame.columns.has_duplicates:
        raise DisentError(f"more than one column is named {frame.columns[frame.columns.duplicated()][0]!r}")
    return frame


def _convert(column: pd.Series, parsed: pd.Series, decimal: str, gaps: Sequence[str]) -> pd.Series:
    """Strip text, and read the numbers that pandas does not: padded, grouped, or with a typeset minus."""
    cells = {cell: cell.strip() for cell in column.dropna().unique() if cell.strip() not in gaps}
    numbers = {
        cell: re.sub(rf"[^-+\deE{decimal}]", "", stripped.replace("−", "-")).replace(",", ".")
        for cell, stripped in cells.items()
        if NUMERAL[decimal].fullmatch(stripped)
    }
    other = NUMERAL["," if decimal == "." else "."]
    if clash := next((cell for cell in cells if cell not in numbers and other.fullmatch(cells[cell])), None):
        raise DisentError(f"{clash} does not use the decimal mark {decimal!r}: both decimal points and commas are here")
    if (parsed.dtype.kind != "O" or len(numbers) == len(cells)) and not differ_as_labels(numbers.values()):
        return parsed if parsed.dtype.kind != "O" else column.map(numbers).astype(float)
    mostly_numbers = 2 * column.isin(numbers).sum() > column.isin(cells).sum()  # a later error names the odd cell
    return column.map(cells | numbers if mostly_numbers else cells).astype(object).where(column.isin(cells), np.nan)
