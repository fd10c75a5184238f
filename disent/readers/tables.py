"""CSV, TSV and other delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from disent.errors import DisentError, unknown
from disent.metrics.inputs.limits import MAX_TEXT_BYTES, check_limit
from disent.readers.formats import file_format
from disent.readers.layout import MISSING, NUMBER, Layout, find_layout

__all__ = ["read_table"]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_INDEX_NAME = re.compile(r"index|level_0|idx|id|row|#", re.IGNORECASE)


def read_table(path: str | Path, *, header: bool | None = None, decimal: str | None = None) -> pd.DataFrame:
    """A frame of numbers and stripped text. Without a header, the columns are numbered from 0.

    The separator, the decimal mark and the header are detected; where the file is ambiguous, the error asks for
    `header` or `decimal`. Leading columns of row numbers become the index. `frame.attrs["notes"]` says what was
    set aside.
    """
    path = Path(path)
    if decimal not in (None, *NUMBER):
        raise unknown("decimal mark", decimal, NUMBER)
    if (found := file_format(path)) != "table":
        raise DisentError(f"{path} holds {found} data, not a text table")
    check_limit(str(path), path.stat().st_size, MAX_TEXT_BYTES, "bytes of text", "save it as npz or HDF5")
    with io.TextIOWrapper(io.BytesIO(_as_utf8(path)), "utf-8-sig") as stream:  # any line end becomes \n
        try:
            layout = find_layout(list(islice(stream, 200)), header, decimal)
            stream.seek(0)
            frame = _parse(stream, layout)
        except (DisentError, csv.Error) as error:
            raise DisentError(f"cannot read {path}: {error}") from error
    frame.attrs["notes"] = [f"{path.name}: {what} identifies rows, and is left out." for what in _set_index(frame)]
    return frame


def _as_utf8(path: Path) -> bytes:
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0)
    # The first that fits: ranking by how much the text looks like a language goes wrong on numbers.
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise DisentError(f"{path} is not text, npz, npy or HDF5; save it as one of those")
    return str(match).encode()


def _parse(stream: io.TextIOWrapper, layout: Layout) -> pd.DataFrame:
    for _ in range(layout.skip):  # pandas' own `skiprows` trips on a stray quote in a title
        stream.readline()
    try:
        frame = pd.read_csv(
            stream,
            sep=layout.separator,
            decimal=layout.decimal,
            header=None,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=MISSING,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise DisentError(re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + layout.skip), cause)) from error
    frame = pd.DataFrame({index: _tidy(column, layout.decimal) for index, column in frame.items()})
    frame = frame.dropna(how="all").reset_index(drop=True)
    filled = frame.notna().any()
    if layout.names is None:
        frame = frame.loc[:, filled]
        return frame.set_axis(range(frame.shape[1]), axis=1)

    names = layout.names + [""] * (frame.shape[1] - len(layout.names))
    if any(names[frame.shape[1] :]) or filled.iloc[len(layout.names) :].any():
        raise DisentError(f"the header has {len(layout.names)} names, but line {layout.skip + 1} has {len(filled)}")
    kept = [index for index in frame if names[index] or filled[index]]  # spreadsheets add empty columns
    labels = [names[index] or f"(column {index})" for index in kept]
    if repeated := [name for name, times in Counter(labels).items() if times > 1]:
        raise DisentError(f"more than one column is named {repeated[0]!r}")
    return frame[kept].set_axis(labels, axis=1)


def _tidy(column: pd.Series, decimal: str) -> pd.Series:
    """Strip text, and read the numbers that pandas does not: padded, grouped, or with a typeset minus."""
    if column.dtype.kind in "biuf":
        return column
    text = column.astype("string").str.strip()
    text = text.mask(text.isin(MISSING)).astype(object).where(lambda cells: cells.notna(), np.nan)
    cells = text.dropna()
    numeric = cells.map(lambda cell: bool(NUMBER[decimal].fullmatch(cell))).astype(bool)
    other = NUMBER["," if decimal == "." else "."]
    if (clash := next((cell for cell in cells[~numeric] if other.fullmatch(cell)), None)) is not None:
        raise DisentError(f"{clash} does not use the decimal mark {decimal!r} like the rest; save it with one kind")
    plain = cells[numeric].map(
        lambda cell: re.sub(rf"[^-+\deE{decimal}]", "", cell.replace("−", "-")).replace(",", ".")
    )
    if numeric.all():
        return plain.astype(float).reindex(column.index)
    if 2 * numeric.sum() > len(numeric):  # so that a later error names the odd cell, not a decimal comma
        text.loc[plain.index] = plain
    return text


def _set_index(frame: pd.DataFrame) -> list[str]:
    """Move leading columns that only identify rows into the index, and describe each."""
    moved = []
    while frame.shape[1] > 1:
        name, column = frame.columns[0], frame.iloc[:, 0]
        whole = column.dtype.kind in "iuf" and (column % 1 == 0).all()
        counts_rows = whole and len(column) > 2 and column.iloc[0] in (0, 1) and (column.diff().iloc[1:] == 1).all()
        unnamed = str(name).startswith(("(column ", "Unnamed: ")) and (whole or column.dtype.kind == "O")
        if not (counts_rows or unnamed or (whole and column.is_unique and _INDEX_NAME.fullmatch(str(name)))):
            break
        frame.index = pd.Index(frame.pop(name))
        moved.append(f"column {name!r}" if not unnamed else "an unnamed column")
    return moved
