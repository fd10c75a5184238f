"""The factors that come with a user's images: from a table or an array to checked numbers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from disent.errors import DisentError, unknown
from disent.factors import Kind
from disent.metrics import make_sample
from disent.metrics.inputs.arrays import column_names, is_number
from disent.metrics.inputs.splitting import as_groups
from disent.readers.archives import Archive
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, file_format
from disent.readers.identifiers import check_order, id_arrays, id_columns, name_columns, shuffled_index
from disent.readers.names import as_list, same_names, select
from disent.readers.tables import read_table
from disent.utils.terminal import say

_FACTOR_NAMES = ("factors", "latents_classes", "latents/classes", "latents", "labels", "targets", "arr_1")


class Labels(NamedTuple):
    values: np.ndarray  # (images, factors); text labels are numbered in sorted order
    names: Sequence[str]
    kinds: Sequence[Kind]
    text: Mapping[str, Sequence[str]]  # for a factor of text, the label of each class

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]


def read_factor_table(path: Path, header: bool | None, decimal: str | None) -> pd.DataFrame:
    """A table, or the factors of an array file. Its columns have names, and its index may hold file names."""
    if file_format(path) in ARCHIVES:
        return _side_by_side(file := Archive(path), _usual_keys(file) or file.distinct(file))
    return _named(read_table(path, header=header, decimal=decimal), None, str(path))


def array_factors(
    file: Archive, rows: int, table: pd.DataFrame | None, source: Path, keys: Any, names: Any
) -> pd.DataFrame | None:
    """The factors of an array of images: a `table` from `source` with its rows in order, or arrays beside it."""
    if table is not None and keys:
        raise DisentError("give the factors by data.factors_key or by data.factors_path, not both")
    if table is not None:
        ids = table[id_columns(table)].reset_index(drop=table.index.name is None)
        advice = f"sort the table as the images in {file.path} are"
        if not check_order(id_arrays(file, rows), ids, advice) and shuffled_index(ids) is not None:
            say(f"warning: the index in {source} is out of order, but its rows go to the images in turn; {advice}")
        for note in table.attrs.get("notes", []):
            say(note)
    elif keys is not False and (keys := as_list(keys) if keys else _usual_keys(file)):
        table = _side_by_side(file, keys)
    else:
        unused = [key for key, shape in file.shapes.items() if shape[:1] == (rows,) and len(shape) <= 2]
        if unused and keys is not False:
            say(f"If these arrays are factors, set 'data.factors_key=[{','.join(unused)}]'")
        return None
    if len(table) != rows:
        raise DisentError(f"{file.path} has {rows:,} images, but the factors in {source} have {len(table):,} rows")
    return _named(table, names, str(source))


def check_labels(table: pd.DataFrame, source: Path, columns: Any, kinds: Any) -> Labels:
    """Read the factors just as scoring will, so that what it would refuse is refused before training."""
    try:
        if columns is not None:
            table = table[select("factor column", as_list(columns), list(table.columns))]
        elif (names := name_columns(table)) and len(names) < table.shape[1]:
            say(f"{source.name}: these columns only name the rows, and are left out: {', '.join(names)}")
            table = table.drop(columns=names)
        if isinstance(kinds, dict):
            kinds = {(same_names(str(name), table.columns) or [name])[0]: kind for name, kind in kinds.items()}
        sample = make_sample(codes=np.zeros(len(table)), factors=table.reset_index(drop=True), kinds=kinds)
        for name in table.columns:
            if table[name].dtype.kind == "O" and (name not in kinds if isinstance(kinds, dict) else kinds is None):
                _refuse_respellings(name, table[name].unique())
    except DisentError as error:
        raise DisentError(f"{source}: {error}. See data.factor_columns and data.kinds") from error
    for note in sample.notes:
        advice = "If numbers only name classes, set 'data.kinds={NAME:categorical}'"
        say(note.replace("Declare the kinds to change that", advice))
    text: dict[str, list[str]] = {}
    for name, values in zip(sample.factor_names, sample.values.T, strict=True):
        if table[name].dtype.kind == "O":
            spelt = [str(label).strip() for label in table[name].iloc[np.unique(values, return_index=True)[1]]]
            text |= {} if all(map(is_number, spelt)) else {name: spelt}
    return Labels(sample.values, sample.factor_names, sample.kinds, text)


def take_groups(
    table: pd.DataFrame | None, arrays: Mapping[str, LazyArray], order: np.ndarray, column: Any, keep: bool
) -> tuple[np.ndarray, pd.DataFrame | None]:
    """The groups of the rows in `order`, from a column or an array; and what is left of the table, if anything is."""
    columns = [] if table is None else list(table.columns)
    if not (found := same_names(str(column), columns) or same_names(str(column), arrays)):
        raise unknown("data.group_column", column, [*columns, *arrays])
    try:
        if table is None or found[0] not in columns:
            return as_groups(arrays[found[0]].read(), len(order)), table
        groups = as_groups(as_groups(table[found[0]], len(order))[order], len(order))
    except DisentError as error:
        raise DisentError(f"{found[0]!r}: {error}. See data.group_column") from error
    rest = table if keep else table.drop(columns=found[0])
    return groups, rest if len(rest.columns) else None


def _refuse_respellings(name: str, labels: Iterable[Any]) -> None:
    """`Red` among `red` would pass for a class of its own. But `A` and `a` may be two, so the user decides."""
    seen: dict[str, str] = {}
    for label in map(str, labels):
        if (other := seen.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)) != label:
            raise DisentError(
                f"factor {name!r} has both {other!a} and {label!a}; spell them alike, or if they are two classes "
                "declare the factor categorical"
            )


def _usual_keys(file: Archive) -> list[str]:
    """The array that has a usual name for factors, if there is one."""
    return [key for name in _FACTOR_NAMES for key in same_names(name, file)][:1]


def _side_by_side(file: Archive, keys: Sequence[str]) -> pd.DataFrame:
    """Columns are named by the file's `factor_names`, or else by the arrays' fields or keys."""
    parts = []
    for key in keys:
        if isinstance((part := file[file.known(key)].table()).columns, pd.RangeIndex):
            part = part.set_axis([key], axis=1) if part.shape[1] == 1 else part.add_prefix(f"{key}_")
        parts.append(part)
    if len({len(part) for part in parts}) != 1:
        raise DisentError(f"the factors in {file.path} need one array, or several of one length, not {file.shapes}")
    table = pd.concat(parts, axis=1)
    say(f"The factors are {', '.join(map(repr, keys))} in {file.path}")
    stored = len(keys) == 1 and file.shapes.get("factor_names") == table.shape[1:]
    return _named(table, file.read("factor_names").tolist() if stored else None, str(file.path))


def _named(table: pd.DataFrame, names: Any, what: str) -> pd.DataFrame:
    return table.set_axis(column_names(what, table, names and as_list(names), "f"), axis=1)
