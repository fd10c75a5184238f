"""From the options of `disent score` to the arguments of `disent.score`: the files, their rows and their columns."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disent.errors import DisentError
from disent.metrics.inputs.arrays import column_names
from disent.readers.archives import Archive
from disent.readers.arrays import LazyArray
from disent.readers.formats import TABLES, file_format
from disent.readers.identifiers import check_order, id_arrays, id_columns, index_columns, is_text, join, names_ids
from disent.readers.names import same_names, select
from disent.readers.tables import read_columns

FORMAT = 1  # of the archives that `disent evaluate --export` writes


@dataclass
class Table:
    path: Path
    frame: pd.DataFrame
    notes: list[str]
    ids: list[Any]  # columns that plainly only name rows; positions do not count them
    stored: dict[str, Any] = field(default_factory=dict)  # other arguments; a series has an entry for each column

    def find(self, names: Sequence[str], skip: Sequence[Any] = ()) -> list[Any]:
        labels = {str(label): label for label in self.frame if label not in skip}
        sheet = f", sheet {self.frame.attrs['sheet']!r}" if self.frame.attrs.get("sheet") else ""
        return [labels[name] for name in select(f"column of {self.path}{sheet}:", names, list(labels))]


def read_arguments(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """The arguments, and notes on what was read and left out."""
    codes, factors = _read(args)
    notes = [*codes.notes, *factors.notes]
    _check_finished(codes, notes)
    code_ids, factor_ids = _identifiers(codes, factors), _identifiers(factors, codes)
    if args.id_column:
        code_ids += codes.find(args.id_column[:1])
        factor_ids += factors.find(args.id_column[-1:])
    if args.id_column and codes is not factors:
        code_rows, factor_rows = join(codes.frame[code_ids[-1]], factors.frame[factor_ids[-1]])
        sizes = f"{len(codes.frame):,} rows of codes and {len(factors.frame):,} of factors"
        notes.append(f"{len(code_rows):,} rows were joined on {code_ids[-1]!r}, from {sizes}.")
        codes.frame, factors.frame = codes.frame.iloc[code_rows], factors.frame.iloc[factor_rows]
    elif codes is not factors and not args.by_position:
        advice = "join them with --id-column, or pair them as they are with --by-position"
        ids = [codes.frame[code_ids], factors.frame[factor_ids]]
        if file_format(codes.path) == file_format(factors.path) == "Parquet":  # it stores no index that is in order
            ids = [frame if frame.size else pd.DataFrame({"index": frame.index}) for frame in ids]
        check_order(ids[0], ids[1], advice)
    # An identifier with repeats, such as a subject's, can be a factor.
    factor_ids = [name for name in factor_ids if name in factors.ids or factors.frame[name].is_unique]

    arguments: dict[str, Any] = {}
    for table, left_out in [(codes, code_ids), (factors, factor_ids)] if args.group_column else []:
        if same_names(args.group_column, map(str, table.frame)) or (table is factors and not arguments):
            left_out += table.find([args.group_column])
            arguments["groups"] = table.frame[left_out[-1]].to_numpy()

    if codes is factors and not args.factor_columns:
        names = [name for name in factors.frame if name not in factors.ids]
        raise DisentError(f"say which columns of {factors.path} are factors with --factor-columns: {_some(names)}")
    factor_columns = _columns(factors, args.factor_columns, factor_ids, notes)
    taken = factor_columns if codes is factors else []
    code_columns = _columns(codes, args.code_columns, [name for name in code_ids if name not in taken], notes)
    if not args.code_columns:
        code_columns = _numeric(codes, [name for name in code_columns if name not in taken], notes)
        shared = [name for name in code_columns if name in factor_columns and isinstance(name, str)]
        copies = [name for name in shared if np.array_equal(codes.frame[name], factors.frame[name])]
        if 0 < len(copies) < len(code_columns) and file_format(codes.path) in TABLES:
            notes.append(f"{codes.path.name}: these are the factors themselves, and are left out: {_some(copies)}.")
            code_columns = [name for name in code_columns if name not in copies]
        if taken:  # a factor that was not listed would pass for a perfect code
            notes.append(f"The codes are the other columns: {_some(code_columns)}. Choose them with --code-columns.")
    elif both := [name for name in code_columns if name in taken]:
        raise DisentError(f"column {both[0]!r} is chosen as both a code and a factor")

    for role, table, columns in [("codes", codes, code_columns), ("factors", factors, factor_columns)]:
        arguments[role] = table.frame[columns].reset_index(drop=True)
        for name, value in table.stored.items():
            arguments.setdefault(name, value.loc[columns].tolist() if isinstance(value, pd.Series) else value)
    return arguments, list(dict.fromkeys(notes))


def _read(args: argparse.Namespace) -> tuple[Table, Table]:
    """The codes and the factors, which are one table if they are columns of it."""
    codes, factors = args.codes or args.file, args.factors or args.file
    if not (codes and factors) or (args.file and args.codes and args.factors):
        raise DisentError("give one FILE with both codes and factors, or --codes FILE and --factors FILE")
    if len(args.id_column or ()) > 2 or (args.id_column and args.by_position):
        raise DisentError("--id-column takes one name, or the codes' and the factors'; it excludes --by-position")
    one_file = codes.resolve() == factors.resolve()
    one_table = one_file and args.codes_key == args.factors_key and file_format(codes) in ("npy", *TABLES)
    beside = [name for name in (*(args.id_column or ()), args.group_column) if name]
    options = {"beside": beside, "alone": one_table or not one_file, "header": args.header, "decimal": args.decimal}
    table = read_input("factors", factors, args.factors_key, **options)
    return table if one_table else read_input("codes", codes, args.codes_key, **options), table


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
        return table.find(wanted, skip=table.ids)
    notes += [f"{table.path.name}: column {name!r} identifies rows, and is left out." for name in ids]
    return [name for name in table.frame if name not in ids]


def _numeric(table: Table, names: Sequence[Any], notes: list[str]) -> list[Any]:
    types = table.frame.dtypes
    if text := [name for name in names if types[name].kind == "O" and is_text(table.frame[name])]:
        notes.append(f"{table.path.name}: only numbers can be codes, so these are left out: {_some(text)}.")
    if len(text) == len(names):
        raise DisentError(f"{table.path} has no column of single numbers left to be a code")
    return [name for name in names if name not in text]


def _some(names: Iterable[Any], most: int = 30) -> str:
    shown = list(map(str, names))
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 10], "...", *shown[-9:]])


def read_input(role: str, path: Path, key: str | None, beside: Sequence[str], alone: bool, **options: Any) -> Table:
    """`key` is an array or a sheet. An archive's arrays named in `beside` become columns too."""
    if file_format(path) in TABLES:
        frame = read_columns(path, sheet=key, **options)
        names = [name for name, column in frame.items() if frame.shape[1] > 1 and is_text(column) and column.is_unique]
        return Table(path, frame, frame.attrs["notes"], list(dict.fromkeys(index_columns(frame) + names)))
    arrays = Archive(path)
    if isinstance(version := _scalar(arrays["format"]) if "format" in arrays else None, int) and version > FORMAT:
        raise DisentError(f"{path} has format {version}, and this disent reads up to {FORMAT}; upgrade disent")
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
    return Table(path, frame.join(ids) if ids.size else frame, notes, list(ids), stored)


def _lookup(wanted: str, arrays: Archive) -> list[str]:
    """By whole name, or else in any group. A group's own name stands for none of the arrays that are called like it."""
    whole = same_names(wanted := wanted.lstrip("/"), arrays)
    nested = [name for name in arrays if same_names(wanted, [name.rpartition("/")[2]])]
    groups = [name for name in arrays if name.startswith(f"{wanted}/")]
    return arrays.distinct(whole or [name for name in nested if not groups or name in groups])


def _scalar(array: LazyArray) -> Any:
    value = array.read().squeeze().tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value
