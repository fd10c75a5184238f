"""From files to the arguments of `disent.score`: their rows and their columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from disent.errors import DisentError
from disent.readers.formats import TABLES, file_format
from disent.readers.identifiers import id_columns, is_text, unique_columns
from disent.readers.inputs import Table, read_input
from disent.readers.joining import Side, Wording, join
from disent.readers.names import same_names, some

_WORDING = Wording("row", "--id-column", "--by-index", "--by-position")


class Source(NamedTuple):
    """Where the codes, or the factors, are."""

    path: Path
    key: str | None = None  # an array or a sheet
    columns: Sequence[str] | None = None
    id_column: str | None = None


def read_arguments(
    first: Source, second: Source, pair_by: str | None = None, group_column: str | None = None, **options: Any
) -> tuple[dict[str, Any], list[str]]:
    """The arguments for codes from `first` and factors from `second`, and notes on what was read and left out."""
    codes, factors = _read(first, second, group_column, **options)
    notes: list[str] = []
    _check_finished(codes, notes)
    sides = [
        Side(table.path, table.frame, _identifiers(table, other), table.find([chosen])[0] if chosen else None)
        for table, other, chosen in [(codes, factors, first.id_column), (factors, codes, second.id_column)]
    ]
    if file_format(codes.path) not in TABLES and codes.path.samefile(factors.path) and not first.id_column:
        pair_by = "position"  # the arrays of one file share their identifiers
    if codes is not factors:
        pairing = join(sides[0], sides[1], pair_by, _WORDING, spare_rows=True)
        factors.frame, joined_on = pairing.take(factors.frame), (pairing.item_column, pairing.table_column)
        sides = [side._replace(chosen=name) for side, name in zip(sides, joined_on, strict=True)]
        if names := [name for name in joined_on if name is not None]:
            sizes = f"{len(codes.frame):,} rows of codes and {len(sides[1].frame):,} of factors"
            notes.append(f"{(pairing.rows >= 0).sum():,} rows were joined on {names[-1]!r}, from {sizes}.")
    code_ids, factor_ids = ([name for name in side.frame if name in (*side.ids, side.chosen)] for side in sides)
    # An identifier with repeats, such as a subject's, can be a factor.
    factor_ids = [name for name in factor_ids if name in factors.ids or sides[1].frame[name].is_unique]

    arguments: dict[str, Any] = {}
    for table, left_out in [(codes, code_ids), (factors, factor_ids)] if group_column else []:
        if same_names(str(group_column), map(str, table.frame)) or (table is factors and not arguments):
            left_out += table.find([str(group_column)])
            arguments["groups"] = table.frame[left_out[-1]].to_numpy()

    if codes is factors and not second.columns:
        names = [name for name in factors.frame if name not in factors.ids]
        raise DisentError(f"say which columns of {factors.path} are factors with --factor-columns: {some(names)}")
    factor_columns = _columns(factors, second.columns, factor_ids, notes)
    code_columns = _code_columns(codes, first.columns, code_ids, factors, factor_columns, notes)
    for role, table, columns in [("codes", codes, code_columns), ("factors", factors, factor_columns)]:
        arguments[role] = table.frame[columns].reset_index(drop=True)
        for name, value in table.stored.items():
            arguments.setdefault(name, value.loc[columns].tolist() if isinstance(value, pd.Series) else value)
    return arguments, list(dict.fromkeys([*codes.notes, *factors.notes, *notes]))


def _code_columns(
    codes: Table, wanted: Sequence[str] | None, ids: list[Any], factors: Table, scored: list[Any], notes: list[str]
) -> list[Any]:
    """Those `wanted`, or else all that could be codes. `scored` are the columns of the factors."""
    taken = scored if codes is factors else []
    if wanted := wanted or _embedding(codes, [*ids, *scored], notes):
        columns = _columns(codes, wanted, ids, notes)
        if both := [name for name in columns if name in taken]:
            raise DisentError(f"column {both[0]!r} is chosen as both a code and a factor")
        return columns
    if extras := [name for name in codes.extras if name not in taken]:
        notes.append(f"{codes.path.name}: these are not codes, and are left out: {some(extras)}.")
    columns = _columns(codes, None, [name for name in ids if name not in (*taken, *extras)], notes)
    columns = _numeric(codes, [name for name in columns if name not in (*taken, *extras)], notes)
    shared = [name for name in columns if name in scored and isinstance(name, str)]
    copies = [name for name in shared if _is_copy(codes.frame[name], factors.frame[name])]
    if 0 < len(copies) < len(columns) and file_format(codes.path) in TABLES:
        notes.append(f"{codes.path.name}: these are the factors themselves, and are left out: {some(copies)}.")
        columns = [name for name in columns if name not in copies]
    if taken:  # a factor that was not listed would pass for a perfect code
        notes.append(f"The codes are the other columns: {some(columns)}. Choose them with --code-columns.")
    return columns


def _is_copy(code: pd.Series, factor: pd.Series) -> bool:
    known = factor.notna().to_numpy()
    return np.array_equal(code[known], factor[known])


def _read(codes: Source, factors: Source, group_column: str | None, **options: Any) -> tuple[Table, Table]:
    """The codes and the factors, which are one table if they are columns of it."""
    one_file = codes.path.resolve() == factors.path.resolve()
    one_table = one_file and codes.key == factors.key and file_format(codes.path) in ("npy", *TABLES)
    beside = [name for name in (codes.id_column, factors.id_column, group_column) if name]
    options |= {"beside": beside, "alone": one_table or not one_file}
    table = read_input("factors", factors.path, factors.key, **options)
    if one_table:
        return table, table
    twins = [] if one_file else unique_columns(table.frame)
    return read_input("codes", codes.path, codes.key, twins=twins, **options), table


def _identifiers(table: Table, other: Table) -> list[Any]:
    if file_format(table.path) not in TABLES:
        return list(table.ids)
    twins = [name for name in other.ids if name in table.frame and isinstance(name, str)]
    others = [] if other is table else [name for name in other.frame if name not in other.extras]
    return list(dict.fromkeys(table.ids + twins + id_columns(table.frame.drop(columns=table.extras), others)))


def _check_finished(codes: Table, notes: list[str]) -> None:
    """An array that was allocated whole and filled in part ends in zeros, which its file does not mark."""
    if file_format(codes.path) in TABLES or not (values := codes.frame.select_dtypes("floating").to_numpy()).size:
        return
    blank = ~values.any(axis=1)
    tail = int(np.cumprod(blank[::-1]).sum())
    if 1 + blank.sum() - tail < tail < len(values):
        problem = f"last {tail:,} rows of codes in {codes.path} are all zero, as if they were never written"
        if values[:-tail].all() and len(np.unique(values[:-tail, 0])) > len(values[:-tail]) / 2:
            raise DisentError(f"the {problem}; finish the file, or cut those rows")
        notes.append(f"The {problem}.")  # sparse or discrete codes can be zero in earnest


def _columns(table: Table, wanted: Sequence[str] | None, ids: Sequence[Any], notes: list[str]) -> list[Any]:
    if wanted:
        return table.find(table.spread(wanted), skip=table.ids)
    notes += [f"{table.path.name}: column {name!r} identifies rows, and is left out." for name in ids]
    return [name for name in table.frame if name not in ids]


def _embedding(codes: Table, taken: Sequence[Any], notes: list[str]) -> list[str]:
    """The list column that holds the codes, if no column of single numbers could."""
    names = list(codes.lists)
    if names and codes.frame.drop(columns=taken, errors="ignore").select_dtypes("number").shape[1]:
        notes.append(f"To score a column of lists instead, pass --code-columns {names[0]}.")
        return []
    if len(names) > 1:
        raise DisentError(f"say which column of {codes.path} holds the codes with --code-columns: {some(names)}")
    notes += [f"The codes are the lists in column {name!r} of {codes.path.name}." for name in names]
    return names


def _numeric(table: Table, names: Sequence[Any], notes: list[str]) -> list[Any]:
    types = table.frame.dtypes
    if text := [name for name in names if types[name].kind == "O" and is_text(table.frame[name])]:
        notes.append(f"{table.path.name}: only numbers can be codes, so these are left out: {some(text)}.")
    if len(text) == len(names):
        raise DisentError(f"{table.path} has no column of single numbers left to be a code")
    return [name for name in names if name not in text]
