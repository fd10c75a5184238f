"""The user's own images, with or without factors: from a file or from a folder.

The readers of tables are imported where they are used, since pandas would slow the start of every other dataset.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disent.data.base import INFERRED
from disent.data.files.array_file import ArrayFile
from disent.data.files.axes import check_axes
from disent.data.files.cache import CachedImages, as_path
from disent.data.files.image_files import FileImages, find_images, image_names
from disent.data.files.pixels import Conversion, ImageSource
from disent.data.files.stored import StoredDataset
from disent.errors import DisentError
from disent.readers.arrays import LazyArray
from disent.readers.formats import STACK_SUFFIXES, STACKS
from disent.utils.terminal import pasteable, say

if TYPE_CHECKING:
    from pandas import DataFrame

_READER = 4  # raise it when the pixels that a user's file gives change, so that no earlier conversion is reused


class _Contents(NamedTuple):
    convert: Callable[[], CachedImages]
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
        fit: str = "pad",
        pixel_range: Sequence[float] | None = None,
        alpha: bool | None = None,
        background: float = 0.0,
        axes: str | None = None,
        cache_dir: str | Path | None = None,
        pin: Sequence[str] = (),
        pin_labels: int | None = None,
        condition: Sequence[str] = (),
        **options: Any,
    ) -> None:
        from disent.readers.labels import check_labels, read_factor_table, take_groups

        self.conversion, self.axes = Conversion.checked(size, pixel_range, background, fit, alpha), check_axes(axes)
        self.path, self._cache_dir = as_path("path", path), cache_dir
        self.short_name = self.path.name
        source = self.path if factors_path is None else as_path("factors_path", factors_path)
        table = None if factors_path is None else read_factor_table(source, header, decimal)
        convert, table, order, arrays = self._contents(table, source)
        if group_column is not None:  # it stays a factor only if the user lists it
            self.groups, table = take_groups(table, arrays, order, group_column, keep=factor_columns is not None)
        _check_needed(table, factor_columns=factor_columns, kinds=kinds)
        labels = None if table is None else check_labels(table, source, factor_columns, kinds)
        super().__init__(labels and labels._replace(values=labels.values[order]), **options)
        self.use_factors(pin, pin_labels, condition)
        self._divide(convert)
        self.shape = self._cached.shape
        for note in self._cached.header["notes"]:
            say(note)

    def findings(self) -> dict[str, Any]:
        return {INFERRED: self._cached.header["ranges"]}

    @abstractmethod
    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        """The images at `self.path`, and their factors: those of the `table` from `source`, or else their own."""

    def _converter(self, images: ImageSource, files: Sequence[Path], **settings: Any) -> Callable[[], CachedImages]:
        settings |= {"reader": _READER, "axes": self.axes}
        return cache(partial(self.conversion.cache, images, self.path, files, self._cache_dir, **settings))


class ImageFile(OwnImages):
    """Images in one file: an array, or a TIFF or MRC stack.

    Factors are arrays beside them, or a table with its rows in the same order. Every key of `data=file` is a keyword.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        images_key: str | None = None,
        factors_key: str | Sequence[str] | bool | None = None,
        factor_names: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        self.images_key, self._factors_key, self._names = images_key, factors_key, factor_names
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.labels import array_factors

        file, name = ArrayFile(self.path), None
        if file.format in STACKS and self.images_key is None:
            images: ImageSource = FileImages(self.path.parent, [self.path.name], None, self.axes)
        else:
            images = file.images(name := file.image_name(self.images_key), self.axes)
        table = array_factors(file, len(images), table, source, self._factors_key, self._names)
        _check_needed(table, factor_names=self._names)
        labels = self.path.with_name(self.path.name.replace("images", "labels").replace("idx3", "idx1"))
        if table is None and file.format == "idx" and labels != self.path and labels.exists():
            say(f"To score against its labels, set data.factors_path={pasteable(labels)} data.kinds=categorical")
        return _Contents(self._converter(images, [self.path], array=name), table, np.arange(len(images)), file)


class ImageFolder(OwnImages):
    """The images in a folder, at any depth. With a table of factors, those that its rows name.

    With `folder_factors`, the names of the sub-folders are factors. Every key of `data=folder` is a keyword.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        file_column: str | None = None,
        folder_factors: bool | str | Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        self._file_column, self._folder_factors = file_column, folder_factors
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.file_names import match_table, with_sub_folders

        _check_needed(table, file_column=self._file_column)
        names, settings = find_images(self.path), {}
        named = list(range(len(names)))  # for each row of the table, the number of its file
        if table is not None:
            named, table = match_table(table, source, self.path, names, self._file_column)
            if left := sorted(set(range(len(names))) - set(named)):
                say(f"Images with no row in {source.name} are left out: {len(left):,}, such as {names[left[0]]}")
                settings["table"] = str(source)
        elif tables := sorted(self.path.glob("*.[ct]sv")):
            say(f"If {tables[0].name} holds factors, set data.factors_path={pasteable(tables[0])}")
        elif self._folder_factors is None and len({name.rpartition("/")[0] for name in names} - {""}) > 1:
            say("If the names of the sub-folders are labels, set data.folder_factors=true")
        if self._folder_factors:
            table = with_sub_folders(table, [names[file] for file in named], self._folder_factors)

        # The cache holds images in the folder's order, so that editing the table converts nothing again.
        used = [names[file] for file in sorted(named)]
        images = FileImages(self.path, used, self.conversion.size, self.axes)
        convert = self._converter(images, [self.path / name for name in used], **settings)
        # The cache remembers how many images each stack has, which saves opening every file at every start.
        stacks = convert().header["stacks"] if any(name.lower().endswith(STACK_SUFFIXES) for name in used) else {}
        self.file_names = image_names(used, stacks)
        rows = np.repeat(np.arange(len(named)), [stacks.get(names[file], 1) for file in named])
        return _Contents(
            convert, None if table is None else table.iloc[rows], np.take(named, rows).argsort(kind="stable")
        )


def _check_needed(factors: object, **options: object) -> None:
    if factors is None and (given := [name for name, value in options.items() if value is not None]):
        raise DisentError(f"data.{given[0]} is set, but no factors were given or found; see data.factors_path")
