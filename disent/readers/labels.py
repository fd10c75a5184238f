"""The factors that come with a user's images: from a table or an array to checked numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from disent.errors import DisentError, unknown
from disent.factors import Kind
from disent.metrics.inputs.arrays import column_names, is_number
from disent.metrics.inputs.factors import read_factors
from disent.metrics.inputs.splitting import as_groups
from disent.readers.archives import Archive
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, file_format
from disent.readers.identifiers import id_arrays, id_columns, index_columns, is_whole, name_columns, unique_columns
from disent.readers.joining import Side, Wording, join
from disent.readers.layout import BLANKS, NA_VALUES
from disent.readers.names import as_list, same_names, select
from disent.readers.tables import read_columns
from disent.utils.terminal import say
from disent.utils.text import count, tidy

_FACTOR_NAMES = ("factors", "latents_classes", "latents/classes", "latents", "labels", "targets", "arr_1")


class Labels(NamedTuple):
    values: np.ndarray  # (images, factors); text labels are numbered in sorted order, and a gap is NaN
    names: Sequence[str]
    kinds: Sequence[Kind]
    text: Mapping[str, Sequence[str]]  # for a factor of text, the label of each class

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]


def read_factor_table(path: Path, header: bool | None, decimal: str | None, as_written: bool) -> pd.DataFrame:
    """A table, or the factors of an array file. `attrs["ids"]` are the columns that only identify its rows."""
    if file_format(path) in ARCHIVES:
        file = Archive(path)
        table = _side_by_side(file, _usual_keys(file) or file.distinct(file))
        ids = {name: cells for name, cells in id_arrays(file, len(table)).items() if name not in table}
    else:
        table = read_columns(path, header, decimal, gaps=BLANKS if as_written else NA_VALUES)
        ids = {str(name): table.pop(name) for name in index_columns(table)}
        table = _named(table, None, str(path))
    table = table.assign(**ids)
    table.attrs["ids"] = list(ids)
    return table


def folder_factors(
    table: pd.DataFrame, source: Path, folder: Path, names: Sequence[str], column: str | None, as_written: bool
) -> pd.DataFrame:
    """A row of the `table` from `source` for each of a folder's images. The index is −1 for one that has none."""
    images = Side(folder, pd.DataFrame({"": names}), [""])
    numbers = [name for name, cells in table.items() if is_whole(cells)]
    side = Side(source, table, numbers, _chosen(column, table), as_written)
    return _joined(images, side, None, Wording("image", "data.file_column"))


def with_sub_folders(table: pd.DataFrame | None, files: Sequence[str], names: Any) -> pd.DataFrame | None:
    """The table, with a column for each level of the sub-folders that hold its rows' `files`.

    `names` are those of the top levels. If it is True, every level at which the files differ is a factor.

    >>> with_sub_folders(None, ["all/cat/1.png", "all/dog/2.png"], True).to_dict("list")
    {'folder': ['cat', 'dog']}
    """
    paths = [normalize("NFC", file).split("/")[:-1] for file in files]
    listed = [] if names is True else as_list(names)
    depth = len(listed) or max(1, *map(len, paths))
    for file, path in zip(files, paths, strict=True):
        if len(path) < depth:
            advice = "move it" + ("" if depth == 1 else ", or name only the top levels: 'data.folder_factors=[label]'")
            raise DisentError(
                f"data.folder_factors needs every image {count(depth, 'folder')} down, but {file} is not; {advice}"
            )
    levels = pd.DataFrame([path[:depth] for path in paths], dtype=object)
    if not listed:
        levels = levels.loc[:, levels.nunique() > 1]
        listed = ["folder"] if levels.shape[1] == 1 else [f"folder_{level + 1}" for level in levels]
    if not listed:
        say("All the images are in one sub-folder, so its name is no factor")
        return table
    if len({*listed, *([] if table is None else table)}) < len(listed) + (0 if table is None else table.shape[1]):
        raise DisentError(f"data.folder_factors needs a name of its own for each level, not {', '.join(listed)}")
    levels = levels.set_axis(listed, axis=1)
    return levels if table is None else table.assign(**levels.to_dict("list"))


def array_factors(
    file: Archive, rows: int, table: pd.DataFrame | None, source: Path, keys: Any, names: Any, pair_by: Any = None
) -> pd.DataFrame | None:
    """A row of factors for each image of an array: from the `table` from `source`, or from arrays beside it."""
    if table is not None and keys:
        raise DisentError("give the factors by data.factors_key or by data.factors_path, not both")
    if table is not None:
        column = None if pair_by in ("index", "position") else _chosen(pair_by, table)
        ids = id_arrays(file, rows, same_names(column, file) if column else [], unique_columns(table)).reindex(
            range(rows)
        )
        side = Side(source, table, [*table.attrs["ids"], *id_columns(table, ids), *name_columns(table)], column)
        wording = Wording("image", *(f"data.pair_by={how}" for how in ("COLUMN", "index", "position")))
        table = _joined(Side(file.path, ids, list(ids)), side, pair_by, wording)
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


def check_labels(table: pd.DataFrame, source: Path, columns: Any, kinds: Any, as_written: bool) -> Labels:
    """Read the factors just as scoring will, so that what it would refuse is refused before training."""
    try:
        if columns is not None:
            table = table[select("factor column", as_list(columns), list(table.columns))]
        elif (names := name_columns(table)) and len(names) < table.shape[1]:
            say(f"{source.name}: these columns only name the rows, and are left out: {', '.join(names)}")
            table = table.drop(columns=names)
        if isinstance(kinds, dict):
            kinds = {(same_names(str(name), table.columns) or [name])[0]: kind for name, kind in kinds.items()}
        factors = read_factors(table, kinds, as_written=as_written)
    except DisentError as error:
        raise DisentError(f"{source}: {error}. See data.factor_columns and data.kinds") from error
    for note in factors.notes:
        advice = "If numbers only name classes, set 'data.kinds={NAME:categorical}'"
        say(note.replace("Declare the kinds to change that", advice))
    text: dict[str, list[str]] = {}
    for name, values in zip(factors.names, factors.values.T, strict=True):
        if table[name].dtype.kind == "O":
            classes, first = np.unique(values, return_index=True)
            spell = str.strip if as_written else tidy
            spelt = [spell(str(label)) for label in table[name].iloc[first[~np.isnan(classes)]]]
            text |= {} if all(map(is_number, spelt)) else {name: spelt}
    return Labels(factors.values, factors.names, factors.kinds, text)


def take_groups(
    table: pd.DataFrame | None, arrays: Mapping[str, LazyArray], rows: int, column: Any, keep: bool, as_written: bool
) -> tuple[np.ndarray, pd.DataFrame | None]:
    """The images' groups, from a column or an array; and what is left of the table, if anything is."""
    columns = [] if table is None else list(table.columns)
    if not (found := same_names(str(column), columns) or same_names(str(column), arrays)):
        raise unknown("data.group_column", column, [*columns, *arrays])
    try:
        if table is None or found[0] not in columns:
            return as_groups(arrays[found[0]].read(), rows, as_written), table
        groups = as_groups(table[found[0]], rows, as_written)
    except DisentError as error:
        raise DisentError(f"{found[0]!r}: {error}. See data.group_column") from error
    rest = table if keep else table.drop(columns=found[0])
    return groups, rest if len(rest.columns) else None


def _chosen(column: Any, table: pd.DataFrame) -> str | None:
    return None if column is None else select("column", [str(column)], list(table))[0]


def _joined(images: Side, table: Side, by: str | None, wording: Wording) -> pd.DataFrame:
    """A row for each image, without the columns that only identify it."""
    pairing, name = join(images, table, by, wording), table.path.name
    column, ids = pairing.table_column, table.frame.attrs["ids"]
    notes = [f"{name}: column {other!r} identifies rows, and is left out." for other in ids if other != column]
    if column is not None and is_whole(table.frame[column]):
        notes.append(f"The numbers in column {column!r} of {name} name the images; {wording.column} changes that")
    if unlabelled := (pairing.rows < 0).sum():
        notes.append(f"{unlabelled:,} of the {len(pairing.rows):,} images have no row in {name}, and so no labels")
    for note in table.frame.attrs.get("notes", []) + notes:
        say(note)
    return pairing.take(table.frame.drop(columns=[*ids, column], errors="ignore"))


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
