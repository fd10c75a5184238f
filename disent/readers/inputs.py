"""The codes or the factors in a file, as a table with the columns and arrays that identify its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from disent.errors import DisentError, check_format
from disent.metrics.inputs.arrays import column_names
from disent.readers.archives import Archive
from disent.readers.arrays import LazyArray
from disent.readers.formats import TABLES, file_format
from disent.readers.identifiers import id_arrays, index_columns, name_columns, names_ids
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
    lists: dict[str, LazyArray] = field(default_factory=dict)  # columns with a vector in each row, read on request
    extras: list[Any] = field(default_factory=list)  # what `disent encode` writes after the codes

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


def read_input(
    role: str,
    path: Path,
    key: str | None,
    beside: Sequence[str],
    alone: bool,
    twins: Sequence[Any] = (),
    **options: Any,
) -> Table:
    """`key` is an array or a sheet. An archive's arrays named in `beside`, or as `twins` are, become columns too."""
    if file_format(path) in TABLES:
        frame = read_columns(path, sheet=key, **options)
        identifiers = list(dict.fromkeys(index_columns(frame) + name_columns(frame)))
        table = Table(path, frame, frame.attrs["notes"], identifiers, extras=_after_codes(frame))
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
    stored: dict[str, Any] = {x: _scalar(near[x]) for x in scalars if x in near and math.prod(near[x].shape) == 1}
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
    ids = id_arrays(arrays, len(frame), list(wanted), twins).drop(columns=[found[0], *frame], errors="ignore")
    ids = ids.rename(columns=wanted)
    notes = [f"The {role} are the array {arrays[found[0]].what}, of shape {arrays[found[0]].shape}."]
    notes += [
        f"{array.what} holds Python objects, so the rows' order was not checked by it; save it with .astype(str)."
        for other, array in arrays.items()
        if alone and array.dtype.hasobject and array.shape == (len(frame),) and names_ids(other)
    ]
    return Table(path, frame.join(ids) if ids.size else frame, notes, list(ids), stored)


def _after_codes(frame: pd.DataFrame) -> list[Any]:
    errors = same_names("reconstruction_error", map(str, frame))
    as_encoded = errors and frame.columns[0] in ("file", "row")
    return list(frame.loc[:, errors[0] :]) if as_encoded else errors


def _lookup(wanted: str, arrays: Archive) -> list[str]:
    """By whole name, or else in any group. A group's own name stands for none of the arrays that are called like it."""
    whole = same_names(wanted := wanted.lstrip("/"), arrays)
    nested = [name for name in arrays if same_names(wanted, [name.rpartition("/")[2]])]
    groups = [name for name in arrays if name.startswith(f"{wanted}/")]
    return arrays.distinct(whole or [name for name in nested if not groups or name in groups])


def _scalar(array: LazyArray) -> Any:
    value = array.read().squeeze().tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value
