"""The user's own images, with or without factors: from a file or from a folder.

The readers of tables are imported where they are used, since pandas would slow the start of every other dataset.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
from disent.readers.names import as_list, same_names
from disent.utils.terminal import pasteable, say

if TYPE_CHECKING:
    from pandas import DataFrame

_READER = 4  # raise it when the pixels that a user's file gives change, so that no earlier conversion is reused


class _Contents(NamedTuple):
    convert: Callable[[], CachedImages]
    rows: int
    table: "DataFrame | None"  # with a row for each image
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
        as_written: bool = False,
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
        self.short_name, self._as_written = self.path.name, as_written
        source = self.path if factors_path is None else as_path("factors_path", factors_path)
        table = None if factors_path is None else read_factor_table(source, header, decimal, as_written)
        convert, rows, table, arrays = self._contents(table, source)
        used = as_list(pin or []) + as_list(condition or [])
        self.table = table = _with_arrays(table, arrays, rows, used + as_list(group_column or []))
        if group_column is not None:  # it stays a factor only if the user lists it
            keep = factor_columns is not None or bool(same_names(str(group_column), used))
            self.groups, table = take_groups(table, arrays, rows, group_column, keep, as_written)
        _check_needed(table, factor_columns=factor_columns, kinds=kinds)
        labels = None
        if table is not None:
            columns = factor_columns and as_list(factor_columns) + [name for name in used if name in table]
            labels = check_labels(table, source, columns, _kinds_of_nuisances(table, condition, kinds), as_written)
        super().__init__(labels, **options)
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

    Factors are arrays beside them, or a table. Every key of `data=file` is a keyword.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        images_key: str | None = None,
        factors_key: str | Sequence[str] | bool | None = None,
        factor_names: Sequence[str] | None = None,
        pair_by: str | None = None,
        **options: Any,
    ) -> None:
        self.images_key, self._factors_key, self._names, self._pair_by = images_key, factors_key, factor_names, pair_by
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.labels import array_factors

        file, name = ArrayFile(self.path), None
        if file.format in STACKS and self.images_key is None:
            images: ImageSource = FileImages(self.path.parent, [self.path.name], None, self.axes)
        else:
            images = file.images(name := file.image_name(self.images_key), self.axes)
        table = array_factors(file, len(images), table, source, self._factors_key, self._names, self._pair_by)
        _check_needed(table, factor_names=self._names)
        labels = self.path.with_name(self.path.name.replace("images", "labels").replace("idx3", "idx1"))
        if table is None and file.format == "idx" and labels != self.path and labels.exists():
            say(f"To score against its labels, set data.factors_path={pasteable(labels)} data.kinds=categorical")
        return _Contents(self._converter(images, [self.path], array=name), len(images), table, file)


class ImageFolder(OwnImages):
    """The images in a folder, at any depth. One with no row in the table is unlabelled, or with `listed_only` left out.

    With `folder_factors`, the names of the sub-folders are factors. Every key of `data=folder` is a keyword.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        file_column: str | None = None,
        folder_factors: bool | str | Sequence[str] | None = None,
        listed_only: bool = False,
        **options: Any,
    ) -> None:
        self._file_column, self._folder_factors, self._listed_only = file_column, folder_factors, listed_only
        super().__init__(path, **options)

    def _contents(self, table: "DataFrame | None", source: Path) -> _Contents:
        from disent.readers.labels import folder_factors, with_sub_folders

        _check_needed(table, file_column=self._file_column)
        files, settings = find_images(self.path), {}
        if table is None:
            self._suggest_factors(files)
        elif self._listed_only:  # the others are never opened
            table = folder_factors(table, source, self.path, files, self._file_column, self._as_written)
            if not (listed := table.index >= 0).all():
                say("Those images are left out, since data.listed_only is true")
                files, table, settings = list(compress(files, listed)), table[listed], {"table": str(source)}

        # The cache holds images in the folder's order, so that editing the table converts nothing again.
        images = FileImages(self.path, files, self.conversion.size, self.axes)
        convert = self._converter(images, [self.path / name for name in files], **settings)
        # The cache remembers how many images each stack has, which saves opening every file at every start.
        stacks = convert().header["stacks"] if any(name.lower().endswith(STACK_SUFFIXES) for name in files) else {}
        self.file_names = names = image_names(files, stacks)
        if table is not None and self._listed_only:
            table = table.loc[table.index.repeat([stacks.get(name, 1) for name in files])]
        elif table is not None:
            table = folder_factors(table, source, self.path, names, self._file_column, self._as_written)
        if self._folder_factors:
            table = with_sub_folders(table, names, self._folder_factors)
        return _Contents(convert, len(names), table)

    def _suggest_factors(self, files: Sequence[str]) -> None:
        if tables := sorted(self.path.glob("*.[ct]sv")):
            say(f"If {tables[0].name} holds factors, set data.factors_path={pasteable(tables[0])}")
        elif self._folder_factors is None and len({name.rpartition("/")[0] for name in files} - {""}) > 1:
            say("If the names of the sub-folders are labels, set data.folder_factors=true")


def _with_arrays(
    table: "DataFrame | None", arrays: Mapping[str, LazyArray], rows: int, names: Sequence[str]
) -> "DataFrame | None":
    """The table, with a column for each of `names` that it lacks and that is an array beside the images."""
    from pandas import DataFrame

    joined = DataFrame(index=range(rows)) if table is None else table.reset_index(drop=True)
    for name in names:
        if name not in joined and name in arrays and arrays[name].shape == (rows,):
            joined[name] = arrays[name].read()
    return joined if len(joined.columns) else None


def _kinds_of_nuisances(table: "DataFrame", condition: Any, kinds: Any) -> Any:
    """The `kinds`, and unless they say otherwise: in a nuisance, whole numbers name classes, such as subjects."""
    numbers = {name: table[name].dropna() for name in as_list(condition or []) if name in table.select_dtypes("number")}
    if not numbers or not isinstance(kinds, dict | None):
        return kinds
    usual = {name: "continuous" if (cells % 1).any() else "categorical" for name, cells in numbers.items()}
    return usual | (kinds or {})


def _check_needed(factors: object, **options: object) -> None:
    if factors is None and (given := [name for name, value in options.items() if value is not None]):
        raise DisentError(f"data.{given[0]} is set, but no factors were given or found; see data.factors_path")
