"""The codes or the factors in a file of any format, as a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from disent.errors import DisentError
from disent.metrics.inputs.alignment import is_text
from disent.metrics.inputs.arrays import as_table, column_names
from disent.readers.archives import LazyArray, open_archive
from disent.readers.formats import TABLES, file_format
from disent.readers.identifiers import id_arrays, index_columns, names_ids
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


def read_input(role: str, path: Path, key: str | None, beside: Sequence[str], alone: bool, **options: Any) -> Table:
    """`key` is an array or a sheet. An archive's arrays named in `beside` become columns too."""
    if (kind := file_format(path)) in TABLES:
        frame = read_columns(path, sheet=key, **options)
        names = [name for name, column in frame.items() if frame.shape[1] > 1 and is_text(column) and column.is_unique]
        return Table(path, frame, frame.attrs["notes"], list(dict.fromkeys(index_columns(frame) + names)))
    arrays = open_archive(path, kind)
    if isinstance(version := _scalar(arrays["format"]) if "format" in arrays else None, int) and version > FORMAT:
        raise DisentError(f"{path} has format {version}, and this disent reads up to {FORMAT}; upgrade disent")
    found = _lookup(key or role, arrays) or (list(arrays) if len(arrays) == 1 and alone and not key else [])
    if len(found) != 1:
        raise DisentError(
            f"{path} has {'more than one' if found else 'no'} array named {key or role!r}; "
            f"choose with --{role}-key from: {', '.join(arrays) or '(it holds no arrays)'}"
        )
    data, (group, slash, name) = arrays[found[0]].read(), found[0].rpartition("/")
    frame = pd.DataFrame(data.ravel() if data.dtype.names else as_table(arrays[found[0]].what, data), copy=False)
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
    notes = [f"The {role} are the array {arrays[found[0]].what}, of shape {data.shape}."]
    notes += [
        f"{array.what} holds Python objects, so the rows' order was not checked by it; save it with .astype(str)."
        for other, array in arrays.items()
        if alone and array.dtype.hasobject and array.shape == (len(frame),) and names_ids(other)
    ]
    return Table(path, frame.join(ids) if ids.size else frame, notes, list(ids), stored)


def _lookup(wanted: str, arrays: dict[str, LazyArray]) -> list[str]:
    """By whole name, or else in any group. The codes beside categories are a column of labels, as in AnnData."""
    nested = [name for name in arrays if name.removesuffix("codes") + "categories" not in arrays]
    return same_names(wanted.lstrip("/"), arrays) or [n for n in nested if same_names(wanted, [n.rpartition("/")[2]])]


def _scalar(array: LazyArray) -> Any:
    value = array.read().squeeze().tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value
