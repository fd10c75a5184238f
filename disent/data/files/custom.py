"""The user's own images, with or without factors: from an array file or from a folder.

The readers of tables are imported where they are used, since pandas would slow the start of every other dataset.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disent.data.files.array_file import ArrayFile
from disent.data.files.cache import as_path
from disent.data.files.image_files import file_images, find_images
from disent.data.files.pixels import Conversion, ImageSource
from disent.data.files.stored import StoredDataset
from disent.errors import DisentError
from disent.readers.archives import LazyArray
from disent.utils.terminal import pasteable, say

if TYPE_CHECKING:
    from pandas import DataFrame


class _Contents(NamedTuple):
    images: ImageSource
    table: "DataFrame | None"
    order: np.ndarray  # (images,) each one's row in the table
    arrays: Mapping[str, LazyArray] = {}  # beside the images


class OwnImages(StoredDataset):
    """What a file and a folder share: a table of factors, groups, and how pixels are converted."""

    def __init__(
        self,
        path: str | Path,
        *,
        factors_path: str | Path | None = None,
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
        from disent.readers.labels import check_labels, read_factor_table, take_groups

        self.conversion, self.path = Conversion.checked(size, pixel_range, background), as_path("path", path)
        source = self.path if factors_path is None else as_path("factors_path", factors_path)
        table = None if factors_path is None else read_factor_table(source, header, decimal)
        images, table, order, arrays = self._contents(table, source)
        if group_column is not None:  # it stays a factor only if the user lists it
            self.groups, table = take_groups(table, arrays, order, group_column, keep=factor_columns is not None)
        _check_needed(table, factor_columns=factor_columns, kinds=kinds)
        labels = None if table is None else check_labels(table, source, factor_columns, kinds)
        super().__init__(labels and labels._replace(values=labels.values[order]), **options)
        self._divide(len(order))
        self._cached = self.conversion.cache(images, cache_dir)
        self.shape = self._cached.shape

    @abstractmethod
    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        """The images at `self.path`, and their factors: those of the `table` from `source`, or else their own."""


class ImageFile(OwnImages):
    """Images in a file of arrays. Factors are arrays in it, or a table with its rows in the same order."""

    def __init__(
        self,
        path: str | Path,
        *,
        images_key: str | None = None,
        factors_key: str | Sequence[str] | bool | None = None,
        factor_names: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        self._images_key, self._factors_key, self._names = images_key, factors_key, factor_names
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.labels import array_factors

        file = ArrayFile(self.path)
        images = file.images(file.image_name(self._images_key))
        table = array_factors(file, images.rows, table, source, self._factors_key, self._names)
        _check_needed(table, factor_names=self._names)
        return _Contents(images, table, np.arange(images.rows), file)


class ImageFolder(OwnImages):
    """The images in a folder, at any depth. With a table of factors, those that its rows name."""

    def __init__(self, path: str | Path, *, file_column: str | None = None, **options: Any) -> None:
        self._file_column = file_column
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.file_names import match_table

        _check_needed(table, file_column=self._file_column)
        names, settings = find_images(self.path), {}
        named = list(range(len(names)))
        if table is not None:
            named, table = match_table(table, source, self.path, names, self._file_column)
            if left := sorted(set(range(len(names))) - set(named)):
                say(f"Images with no row in {source.name} are left out: {len(left):,}, such as {names[left[0]]}")
                settings["table"] = str(source)
        elif tables := sorted(self.path.glob("*.[ct]sv")):
            say(f"If {tables[0].name} holds factors, set data.factors_path={pasteable(tables[0])}")
        # The cache holds images in the folder's order, so that editing the table converts nothing again.
        self.files = [self.path / names[image] for image in sorted(named)]
        return _Contents(file_images(self.path, self.files, self.conversion.size, **settings), table, np.argsort(named))


def _check_needed(factors: object, **options: object) -> None:
    if factors is None and (given := [name for name, value in options.items() if value is not None]):
        raise DisentError(f"data.{given[0]} is set, but no factors were given or found; see data.factors_path")
