"""The user's own images, with or without factors: from an array file or from a folder."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disent.data.files.array_file import ArrayFile
from disent.data.files.cache import as_path, cached
from disent.data.files.image_files import convert_folder, find_images
from disent.data.files.labels import (
    array_table,
    as_list,
    check_labels,
    check_same_order,
    factor_keys,
    read_factor_table,
    take_groups,
)
from disent.data.files.matching import match_table
from disent.data.files.pixels import Conversion
from disent.data.files.stored import StoredDataset
from disent.errors import DisentError
from disent.metrics.inputs.splitting import as_groups
from disent.utils.terminal import pasteable, say

if TYPE_CHECKING:
    from pandas import DataFrame


class ImageFile(StoredDataset):
    """Images in a file of arrays. Factors are arrays in it, or a table with its rows in the same order."""

    def __init__(
        self,
        path: str | Path,
        *,
        images_key: str | None = None,
        factors_key: str | Sequence[str] | bool | None = None,
        factors_path: str | Path | None = None,
        factor_names: Sequence[str] | None = None,
        factor_columns: Sequence[str] | None = None,
        group_column: str | None = None,
        kinds: Any = None,
        header: bool | None = None,
        decimal: str | None = None,
        size: int | Sequence[int] | None = 64,
        pixel_range: Sequence[float] | None = None,
        background: float = 0.0,
        cache_dir: str | Path | None = None,
        **options: Any,
    ) -> None:
        conversion = Conversion.checked(size, pixel_range, background)
        file = ArrayFile(as_path("path", path))
        images = file.image_name(images_key)
        rows, source, table = file.shapes[images][0], file.path, None
        if factors_path is not None and factors_key:
            raise DisentError("give the factors by data.factors_key or by data.factors_path, not both")
        if factors_path is not None:
            source = as_path("factors_path", factors_path)
            table = read_factor_table(source, header, decimal, factor_names)
            check_same_order(file, rows, table)
            for note in table.attrs.get("notes", []):
                say(note)
        elif factors_key is not False:
            if keys := as_list(factors_key) if factors_key else factor_keys(file):
                table = array_table(file, keys, factor_names)
            elif unused := [key for key, shape in file.shapes.items() if shape[:1] == (rows,) and len(shape) <= 2]:
                say(f"If these arrays are factors, set 'data.factors_key=[{','.join(unused)}]'")
        if table is not None and len(table) != rows:
            raise DisentError(f"{file.path} has {rows:,} images, but the factors in {source} have {len(table):,} rows")
        if group_column is not None:
            self.groups, table = take_groups(table, source, group_column, factor_columns, file, rows)
        _check_needed(table, factor_names=factor_names, factor_columns=factor_columns, kinds=kinds)
        super().__init__(None if table is None else check_labels(table, source, factor_columns, kinds), **options)
        self._divide(rows)
        self._cached = file.cache(images, conversion, cache_dir)
        self.shape = self._cached.shape


class ImageFolder(StoredDataset):
    """The images in a folder, at any depth. With a table of factors, those that its rows name."""

    def __init__(
        self,
        path: str | Path,
        *,
        factors_path: str | Path | None = None,
        file_column: str | None = None,
        factor_columns: Sequence[str] | None = None,
        group_column: str | None = None,
        kinds: Any = None,
        header: bool | None = None,
        decimal: str | None = None,
        size: int | Sequence[int] | None = 64,
        pixel_range: Sequence[float] | None = None,
        background: float = 0.0,
        cache_dir: str | Path | None = None,
        **options: Any,
    ) -> None:
        conversion, folder = Conversion.checked(size, pixel_range, background), as_path("path", path)
        names, labels, self.conversion = find_images(folder), None, conversion
        settings = {**asdict(conversion), "decoder": 2}  # raise it when the pixels that an image file gives change
        columns = {"file_column": file_column, "factor_columns": factor_columns, "group_column": group_column}
        _check_needed(factors_path, **columns, kinds=kinds)
        if factors_path is not None:
            source = as_path("factors_path", factors_path)
            images, table = match_table(read_factor_table(source, header, decimal), source, folder, names, file_column)
            # The cache holds images in the folder's order, so that editing the table converts nothing again.
            order = np.argsort(images)
            factors: DataFrame | None = table
            if group_column is not None:
                groups, factors = take_groups(table, source, group_column, factor_columns)
                self.groups = as_groups(groups[order], len(order))
            if factors is not None:
                labels = check_labels(factors, source, factor_columns, kinds)
                labels = labels._replace(values=labels.values[order])
            if left := sorted(set(range(len(names))) - set(images)):
                say(f"Images with no row in {source.name} are left out: {len(left):,}, such as {names[left[0]]}")
                names, settings["table"] = [names[image] for image in sorted(images)], str(source)
        elif tables := sorted(folder.glob("*.[ct]sv")):
            say(f"If {tables[0].name} holds factors, set data.factors_path={pasteable(tables[0])}")
        super().__init__(labels, **options)
        self._divide(len(names))
        self.files = files = [folder / name for name in names]
        self._cached = cached(folder, files, settings, partial(convert_folder, folder, files, conversion), cache_dir)
        self.shape = self._cached.shape


def _check_needed(factors: object, **options: object) -> None:
    if factors is None and (given := [name for name, value in options.items() if value is not None]):
        raise DisentError(f"data.{given[0]} is set, but no factors were given or found; see data.factors_path")
