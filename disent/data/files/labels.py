"""The factors that come with a user's images: from a table or an array to checked numbers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

import numpy as np

from disent.data.files.array_file import ArrayFile
from disent.errors import DisentError, unknown
from disent.factors import Kind
from disent.metrics.inputs.arrays import as_table, column_names, is_number
from disent.metrics.inputs.splitting import as_groups
from disent.metrics.inputs.validation import make_sample
from disent.readers.formats import ARCHIVES, file_format
from disent.readers.names import same_names, select
from disent.utils.terminal import say

if TYPE_CHECKING:
    from pandas import DataFrame

_FACTOR_NAMES = ("factors", "latents_classes", "latents/classes", "latents", "labels", "targets", "arr_1")
_SETTINGS = {  # the table reader's advice names the flags of `disent score`
    "--header or --no-header": "data.header=true or data.header=false",
    "--decimal , or --decimal .": "\"data.decimal=','\" or data.decimal=.",
}


class Labels(NamedTuple):
    values: np.ndarray  # (images, factors); text labels are numbered in sorted order
    names: Sequence[str]
    kinds: Sequence[Kind]
    text: Mapping[str, Sequence[str]]  # for a factor of text, the label of each class

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]


def check_labels(table: "DataFrame", source: Path, columns: Any, kinds: Any) -> Labels:
    """Read the factors just as scoring will, so that what it would refuse is refused before training."""
    try:
        if columns is not None:
            table = table[select("factor column", as_list(columns), list(table.columns))]
        if isinstance(kinds, dict):
            kinds = {(same_names(str(name), table.columns) or [name])[0]: kind for name, kind in kinds.items()}
        sample = make_sample(codes=np.zeros(len(table)), factors=table.reset_index(drop=True), kinds=kinds)
        for name in table.columns:
            if table[name].dtype.kind == "O" and (name not in kinds if isinstance(kinds, dict) else kinds is None):
                _refuse_respellings(name, table[name].unique())
    except DisentError as error:
        raise DisentError(f"{source}: {error}. See data.factor_columns and data.kinds") from error
    for note in sample.notes:
        say(note.replace("Declare the kinds", "Set data.kinds"))
    text = {}
    for name, column in table.items():
        if str(name) in sample.factor_names and column.dtype.kind == "O":
            rows = np.unique(sample.values[:, sample.factor_names.index(str(name))], return_index=True)[1]
            if not all(map(is_number, spelt := [str(label).strip() for label in column.iloc[rows]])):
                text[str(name)] = spelt
    return Labels(sample.values, sample.factor_names, sample.kinds, text)


def take_groups(
    table: "DataFrame | None", source: Path, column: Any, factors: Any, file: ArrayFile | None = None, rows: int = 0
) -> tuple[np.ndarray, "DataFrame | None"]:
    """Each row's group, from a column or one of the file's arrays; and what is left of the table, if anything is.

    The column stays a factor only if the user lists it among the `factors`.
    """
    columns, arrays = [] if table is None else list(table.columns), list(file.shapes) if file else []
    found = same_names(str(column), columns) or same_names(str(column), arrays)
    if not found:
        raise unknown("data.group_column", column, [*columns, *arrays])
    try:
        if table is None or found[0] not in columns:
            assert file is not None
            return as_groups(file.read(found[0]), rows), table
        groups = as_groups(table[[found[0]]].reset_index(drop=True), len(table))
    except DisentError as error:
        raise DisentError(f"{source}: {error}. See data.group_column") from error
    rest = table.drop(columns=found[0]) if factors is None else table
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


def read_factor_table(path: Path, header: bool | None, decimal: str | None, names: Any = None) -> "DataFrame":
    """A table, or the factors of an array file. Its columns have names, and its index may hold file names."""
    if file_format(path) in ARCHIVES:
        file = ArrayFile(path)
        keys = factor_keys(file) or list(file.shapes)
        return array_table(file, keys, names)
    from disent.readers.tables import read_table

    try:
        table = read_table(path, header=header, decimal=decimal)
    except DisentError as error:
        message = str(error)
        for flags, settings in _SETTINGS.items():
            message = message.replace(flags, settings)
        raise DisentError(message) from error
    return table.set_axis(column_names(str(path), table, names and as_list(names), "f"), axis=1)


def check_same_order(file: ArrayFile, rows: int, table: "DataFrame") -> None:
    """Where both the images and the table have identifiers."""
    from disent.metrics.inputs.alignment import check_order
    from disent.readers.identifiers import id_arrays, id_columns

    if table.index.name is not None:
        table = table.reset_index()
        names = [table.columns[0], *id_columns(table.iloc[:, 1:])]
    else:
        names = id_columns(table)
    check_order(id_arrays(file.arrays, rows), table[names], f"sort the table as the images in {file.path} are")


def factor_keys(file: ArrayFile) -> list[str]:
    """The array that has a usual name for factors, if there is one."""
    return [key for name in _FACTOR_NAMES for key in same_names(name, file.shapes)][:1]


def array_table(file: ArrayFile, keys: Sequence[str], names: Any) -> "DataFrame":
    """Arrays side by side. Columns are named by `names`, or else by the file's `factor_names`, fields or keys."""
    import pandas as pd

    parts = []
    for key in keys:
        array = file.read(key)
        if array.dtype.names:
            parts.append(pd.DataFrame(array.ravel()))
        else:
            part = pd.DataFrame(as_table(f"{key!r} in {file.path}", array))
            parts.append(part.set_axis([key], axis=1) if part.shape[1] == 1 else part.add_prefix(f"{key}_"))
    if len({len(part) for part in parts}) != 1:
        raise DisentError(f"the factors in {file.path} need one array, or several of one length, not {file.shapes}")
    table = pd.concat(parts, axis=1)
    say(f"The factors are {', '.join(map(repr, keys))} in {file.path}")
    if names is None and len(keys) == 1 and file.shapes.get("factor_names") == table.shape[1:]:
        names = file.read("factor_names").tolist()
    return table.set_axis(
        column_names(f"{', '.join(keys)} in {file.path}", table, names and as_list(names), ""), axis=1
    )


def as_list(value: Any) -> list[str]:
    return list(map(str, value if isinstance(value, list | tuple) else [value]))
