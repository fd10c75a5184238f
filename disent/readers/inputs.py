"""From files to the arguments of `disent.score`: their rows and their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from disent.errors import DisentError, check_format
from disent.metrics.inputs.arrays import column_names
from disent.readers.archives import Archive
from disent.readers.arrays import LazyArray
from disent.readers.file_names import FileIndex
from disent.readers.formats import TABLES, file_format
from disent.readers.identifiers import (
    UNNAMED,
    check_order,
    counts_rows,
    id_arrays,
    id_columns,
    index_columns,
    is_text,
    join,
    name_columns,
    names_ids,
    saved_index,
    shuffled_index,
)
from disent.readers.names import same_names, select, some
from disent.readers.tables import read_columns

FORMAT = 1  # of the archives that `disent evaluate --export` writes
_ERROR = "reconstruction_error"  # `disent encode` writes it beside the codes


class Source(NamedTuple):
    """Where the codes, or the factors, are."""

    path: Path
    key: str | None = None  # an array or a sheet
    columns: Sequence[str] | None = None
    id_column: str | None = None


@dataclass
class Table:
    path: Path
    frame: pd.DataFrame
    notes: list[str]
    ids: list[Any]  # columns that plainly only name rows; positions do not count them
    stored: dict[str, Any] = field(default_factory=dict)  # other arguments; a series has an entry for each column
    lists: dict[str, LazyArray] = field(default_factory=dict)  # columns with a vector in each row, read on request
    own: bool = False  # whether disent wrote it, so that its `file` or `files` are paths within a folder of images

    def spread(self, wanted: Sequence[str]) -> list[str]:
        """These names, but each of a list column's is replaced by new columns for its entries."""
        names = []
        for name in wanted:
            if found := same_names(name, self.lists):
                entries = self.lists.pop(found[0]).table().add_prefix(f"{found[0]}_")
                self.frame = self.frame.join(entries)  # by row number, which survives a join of two tables
                self.notes = [note for note in self.notes if f"{found[0]!r} is nested" not in note]
            names += list(entries) if found else [name]
        return names

    def find(self, names: Sequence[str], skip: Sequence[Any] = ()) -> list[Any]:
        labels = {str(label): label for label in self.frame if label not in skip}
        sheet = f", sheet {self.frame.attrs['sheet']!r}" if self.frame.attrs.get("sheet") else ""
        return [labels[name] for name in select(f"column of {self.path}{sheet}:", names, list(labels))]


def read_arguments(
    first: Source, second: Source, pair_by: str | None = None, group_column: str | None = None, **options: Any
) -> tuple[dict[str, Any], list[str]]:
    """The arguments, and notes on what was read and left out."""
    codes, factors = _read(first, second, group_column, **options)
    notes: list[str] = []
    _check_finished(codes, notes)
    code_ids, factor_ids = _identifiers(codes, factors), _identifiers(factors, codes)
    if first.id_column and second.id_column:
        code_ids += codes.find([first.id_column])
        factor_ids += factors.find([second.id_column])
        pair_by = "column"
    if codes is not factors and pair_by != "position":
        _match_rows(pair_by, codes, factors, codes.frame[code_ids], factors.frame[factor_ids], notes)
    # An identifier with repeats, such as a subject's, can be a factor.
    factor_ids = [name for name in factor_ids if name in factors.ids or factors.frame[name].is_unique]

    arguments: dict[str, Any] = {}
    for table, left_out in [(codes, code_ids), (factors, factor_ids)] if group_column else []:
        if same_names(group_column, map(str, table.frame)) or (table is factors and not arguments):
            left_out += table.find([group_column])
            arguments["groups"] = table.frame[left_out[-1]].to_numpy()

    if codes is factors and not second.columns:
        names = [name for name in factors.frame if name not in factors.ids]
        raise DisentError(f"say which columns of {factors.path} are factors with --factor-columns: {some(names)}")
    factor_columns = _columns(factors, second.columns, factor_ids, notes)
    taken = factor_columns if codes is factors else []
    wanted = first.columns or _embedding(codes, [*code_ids, *factor_columns], notes)
    code_columns = _columns(codes, wanted, [name for name in code_ids if name not in taken], notes)
    if not wanted:
        errors = same_names(_ERROR, (str(name) for name in code_columns if name not in taken))
        notes += [f"{codes.path.name}: column {name!r} is not a code, and is left out." for name in errors]
        code_columns = _numeric(codes, [name for name in code_columns if name not in (*taken, *errors)], notes)
        shared = [name for name in code_columns if name in factor_columns and isinstance(name, str)]
        copies = [name for name in shared if np.array_equal(codes.frame[name], factors.frame[name])]
        if 0 < len(copies) < len(code_columns) and file_format(codes.path) in TABLES:
            notes.append(f"{codes.path.name}: these are the factors themselves, and are left out: {some(copies)}.")
            code_columns = [name for name in code_columns if name not in copies]
        if taken:  # a factor that was not listed would pass for a perfect code
            notes.append(f"The codes are the other columns: {some(code_columns)}. Choose them with --code-columns.")
    elif both := [name for name in code_columns if name in taken]:
        raise DisentError(f"column {both[0]!r} is chosen as both a code and a factor")

    for role, table, columns in [("codes", codes, code_columns), ("factors", factors, factor_columns)]:
        arguments[role] = table.frame[columns].reset_index(drop=True)
        for name, value in table.stored.items():
            arguments.setdefault(name, value.loc[columns].tolist() if isinstance(value, pd.Series) else value)
    return arguments, list(dict.fromkeys([*codes.notes, *factors.notes, *notes]))


def _read(codes: Source, factors: Source, group_column: str | None, **options: Any) -> tuple[Table, Table]:
    """The codes and the factors, which are one table if they are columns of it."""
    one_file = codes.path.resolve() == factors.path.resolve()
    one_table = one_file and codes.key == factors.key and file_format(codes.path) in ("npy", *TABLES)
    beside = [name for name in (codes.id_column, factors.id_column, group_column) if name]
    options |= {"beside": beside, "alone": one_table or not one_file}
    table = read_input("factors", factors.path, factors.key, **options)
    return table if one_table else read_input("codes", codes.path, codes.key, **options), table


def _match_rows(
    by: str | None, codes: Table, factors: Table, first: pd.DataFrame, second: pd.DataFrame, notes: list[str]
) -> None:
    """Join the tables if that was asked for. Otherwise check that their identifiers allow them to stay as they are."""
    keys = [first.iloc[:, -1], second.iloc[:, -1]] if by == "column" else []
    if by == "index":
        keys = _row_numbers(first, second)
    elif codes.own and codes.path != factors.path:
        first, second = (key.to_frame() for key in keys) if keys else (first, second)
        keys = _file_names(first, second, notes) or keys
    if keys:
        code_rows, factor_rows = join(*keys)
        sizes = f"{len(codes.frame):,} rows of codes and {len(factors.frame):,} of factors"
        notes.append(f"{len(code_rows):,} rows were joined on {keys[0].name!r}, from {sizes}.")
        codes.frame, factors.frame = codes.frame.iloc[code_rows], factors.frame.iloc[factor_rows]
        return
    if check_order(first, second, "join them with --id-column or --by-index, or keep their order with --by-position"):
        return
    for table, ids, other in [(codes, first, factors), (factors, second, codes)]:
        if (index := shuffled_index(ids)) is not None:
            problem = f"the row numbers in {table.path} are out of order, as if it had been sorted or shuffled"
            if counts_rows(index.sort_values()) or len(other.frame) > len(index):
                raise DisentError(
                    f"{problem}. If they number the rows of {other.path}, pass --by-index; "
                    "if both files have the new order, pass --by-position"
                )
            notes.append(f"Check that the two files have the same order: {problem}.")


def _file_names(first: pd.DataFrame, second: pd.DataFrame, notes: list[str]) -> list[pd.Series]:
    """The file that each row of the codes and of the factors names, matched as training matches a table to a folder."""
    if (files := first.get("file", first.get("files"))) is None:
        return []
    index = FileIndex(Path(), names := files.astype(str).tolist())
    columns = {name: ids for name, ids in second.items() if not (str(name).startswith(UNNAMED) and counts_rows(ids))}
    if len(best := index.best(columns)) != 1:
        notes.append(f"Check that the factors, which name no images, have the codes' order: {some(names, 3)}.")
        return []
    return [files, second[best[0]].map(lambda cell: names[found[0]] if len(found := index.find(cell)) == 1 else cell)]


def _row_numbers(*identifiers: pd.DataFrame) -> list[pd.Series]:
    """Each table's saved index. One that has none counts its rows, from 0, or from 1 if the other's are 1 to n."""
    saved = [saved_index(ids) for ids in identifiers]
    if not (found := [index for index in saved if index is not None]):
        raise DisentError("--by-index needs a saved index, and neither file has one")
    start = int(found[0].max() == min(map(len, identifiers)) and found[0].min() == 1)
    return [
        (pd.Series(ids.index + start) if index is None else index).rename("index")
        for ids, index in zip(identifiers, saved, strict=True)
    ]


def _identifiers(table: Table, other: Table) -> list[Any]:
    if file_format(table.path) not in TABLES:
        return list(table.ids)
    twins = [name for name in other.ids if name in table.frame and isinstance(name, str)]
    return list(dict.fromkeys(table.ids + twins + id_columns(table.frame, () if other is table else other.frame)))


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


def read_input(role: str, path: Path, key: str | None, beside: Sequence[str], alone: bool, **options: Any) -> Table:
    """`key` is an array or a sheet. An archive's arrays named in `beside` become columns too."""
    if file_format(path) in TABLES:
        frame = read_columns(path, sheet=key, **options)
        identifiers = list(dict.fromkeys(index_columns(frame) + name_columns(frame)))
        table = Table(path, frame, frame.attrs["notes"], identifiers, own=_ERROR in frame)
        if file_format(path) == "Parquet":
            from disent.readers.parquet import list_columns

            table.lists = list_columns(path)
        return table
    arrays = Archive(path)
    if isinstance(version := _scalar(arrays["format"]) if "format" in arrays else None, int):
        check_format(path, version, FORMAT)
    every = arrays.distinct(arrays)
    found = _lookup(key or role, arrays) or (every if len(every) == 1 and alone and not key else [])
    if len(found) != 1:
        raise DisentError(
            f"{path} has {'more than one' if found else 'no'} array named {key or role!r}; "
            f"choose with --{role}-key from: {', '.join(arrays) or '(it holds no arrays)'}"
        )
    frame, (group, slash, name) = arrays[found[0]].table(), found[0].rpartition("/")
    near = {other.removeprefix(group + slash): array for other, array in arrays.items() if other.startswith(group)}
    scalars = ("seed", "train_rows", "held_out") if role == "codes" else ()
    stored: dict[str, Any] = {x: _scalar(near[x]) for x in scalars if x in near}
    for extra in ("code_names", "kl") if role == "codes" else ("factor_names", "kinds"):
        if extra in near and (name == role or not key):
            if len(values := near[extra].read().ravel().tolist()) != frame.shape[1]:
                raise DisentError(f"{extra!r} in {path} must have one entry for each of the {frame.shape[1]} {role}")
            if extra.endswith("_names"):
                frame.columns = column_names(role, frame, values, "")
            else:
                stored[extra] = pd.Series(values, frame.columns)
    if role == "codes" and "format" in arrays and "groups" in arrays:  # in an export; elsewhere it could be anything
        stored["groups"] = arrays["groups"].read()
    wanted = {other: wanted for wanted in beside for other in _lookup(wanted, arrays)}
    ids = id_arrays(arrays, len(frame), list(wanted)).drop(columns=[found[0], *frame], errors="ignore")
    ids = ids.rename(columns=wanted)
    notes = [f"The {role} are the array {arrays[found[0]].what}, of shape {arrays[found[0]].shape}."]
    notes += [
        f"{array.what} holds Python objects, so the rows' order was not checked by it; save it with .astype(str)."
        for other, array in arrays.items()
        if alone and array.dtype.hasobject and array.shape == (len(frame),) and names_ids(other)
    ]
    return Table(
        path, frame.join(ids) if ids.size else frame, notes, list(ids), stored, own=_ERROR in near or "format" in near
    )


def _lookup(wanted: str, arrays: Archive) -> list[str]:
    """By whole name, or else in any group. A group's own name stands for none of the arrays that are called like it."""
    whole = same_names(wanted := wanted.lstrip("/"), arrays)
    nested = [name for name in arrays if same_names(wanted, [name.rpartition("/")[2]])]
    groups = [name for name in arrays if name.startswith(f"{wanted}/")]
    return arrays.distinct(whole or [name for name in nested if not groups or name in groups])


def _scalar(array: LazyArray) -> Any:
    value = array.read().squeeze().tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value
