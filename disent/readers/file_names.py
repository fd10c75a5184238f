"""The names of a folder's images: matching a table's rows to them, and reading their sub-folders as factors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pandas import DataFrame

from disent.errors import DisentError
from disent.readers.formats import IMAGE_SUFFIXES
from disent.readers.identifiers import UNNAMED, counts_rows, is_text, is_whole
from disent.readers.names import as_list, select, some
from disent.utils.terminal import say
from disent.utils.text import count


def match_table(
    table: DataFrame, source: Path, folder: Path, names: Sequence[str], column: str | None
) -> tuple[list[int], DataFrame]:
    """For each row the number of its image among `names`, and the table without the column that names them."""
    index, cells = FileIndex(folder, names), {name: table[name] for name in table.columns}
    if table.index.name is not None:  # a column that only identifies rows, which may be by naming their images
        cells[str(table.index.name)] = table.index.to_series()
    column = index.column(cells, source) if column is None else select("column", [str(column)], list(cells))[0]
    if cells[column].dtype.kind in "iuf":
        say(f"The numbers in column {column!r} of {source.name} name the images; data.file_column changes that")
    for note in table.attrs.get("notes", []):
        if f"{column!r} identifies" not in note:
            say(note)
    return index.match(cells[column].tolist(), source), table.drop(columns=column, errors="ignore")


def with_sub_folders(table: DataFrame | None, files: Sequence[str], names: Any) -> DataFrame | None:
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
    levels = DataFrame([path[:depth] for path in paths], dtype=object)
    if not listed:
        levels = levels.loc[:, levels.nunique() > 1]
        listed = ["folder"] if levels.shape[1] == 1 else [f"folder_{level + 1}" for level in levels]
    if not listed:
        say("All the images are in one sub-folder, so its name is no factor")
        return table
    if len({*listed, *([] if table is None else table)}) < len(listed) + (0 if table is None else table.shape[1]):
        raise DisentError(f"data.folder_factors needs a name of its own for each level, not {', '.join(listed)}")
    levels = levels.set_axis(listed, axis=1)
    return levels if table is None else table.reset_index(drop=True).join(levels)


class FileIndex:
    """Looks up a folder's images by any tail of their path, with or without the suffix.

    >>> index = FileIndex(Path("/data"), ["a/001.png", "b/002.png"])
    >>> [index.find(cell) for cell in ("001.png", "C:\\\\old\\\\b\\\\002.png", 2, "b/001.png")]
    [[0], [1], [1], []]
    """

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.folder, self.names = folder, names
        self._whole = {_clean(name): image for image, name in enumerate(names)}
        self._tails: dict[str | int, list[int]] = defaultdict(list)
        for name, image in self._whole.items():
            stem = name.rpartition(".")[0]
            for tail in _tails(name.casefold()) + _tails(stem.casefold()):
                self._tails[tail].append(image)
            if (number := stem.rpartition("/")[2]).isdecimal():  # a table reads 001 as 1
                self._tails[int(number)].append(image)

    def find(self, cell: Any) -> list[int]:
        """The images that a cell could mean."""
        if not isinstance(cell, str):
            return self._tails.get(cell, [])
        tails = _tails(_clean(cell))
        if tails[0] not in self._whole and (found := self._tails.get(tails[0].casefold())):
            return found
        # The table may give paths from further up, or from another machine.
        return next(([self._whole[tail]] for tail in tails if tail in self._whole), [])

    def column(self, columns: Mapping[str, Any], source: Path) -> str:
        """The column that names most images. Numbers can match by chance, so they count only if no text is for that."""
        text = {name: cells for name, cells in columns.items() if cells.dtype.kind not in "biuf"}
        files = [name for name, cells in text.items() if 2 * cells.map(_is_image_name).sum() > len(cells)]
        best = self.best(text)
        if not best and not files:
            best = self.best({name: cells for name, cells in columns.items() if name not in text})
            # A saved index numbers the rows, not the images, wherever another column tells the rows apart.
            others = [cells for name, cells in columns.items() if not name.startswith(UNNAMED) and cells.is_unique]
            if any(is_text(cells) or is_whole(cells) for cells in others):
                best = [name for name in best if not (name.startswith(UNNAMED) and counts_rows(columns[name]))]
        if len(best) == 1:
            return best[0]
        problem = f"the columns {', '.join(best)} all name" if best else "no column names"
        absent = [cell for name in files for cell in text[name] if not self.find(cell)] if not best else []
        example = f" (there is no image for {absent[0]!r})" if absent else ""
        raise DisentError(
            f"{source}: {problem} the images in {self.folder}, such as {self.names[0]}{example}; "
            f"correct the names, or set data.file_column to one of: {', '.join(files or columns)}"
        )

    def best(self, columns: Mapping[Any, Any]) -> list[Any]:
        """Those of the columns that name the most images, if that is over half of what they could."""
        counts = {name: len({i for cell in cells.unique() for i in self.find(cell)}) for name, cells in columns.items()}
        enough = [name for name, count in counts.items() if 2 * count > min(len(columns[name]), len(self.names))]
        return [name for name in enough if counts[name] == max(counts.values())]

    def match(self, cells: Iterable[Any], source: Path) -> list[int]:
        """The image of each row."""
        rows: dict[int, int] = {}
        missing = []
        for row, cell in enumerate(cells, 1):
            if not (found := self.find(cell)):
                missing.append(f"{cell!r} (data row {row})")
            elif len(found) > 1:
                options = " or ".join(self.names[image] for image in found[:5])
                raise DisentError(f"{source}: {cell!r} (data row {row}) could be {options}; give the whole path")
            elif rows.setdefault(found[0], row) != row:
                raise DisentError(f"{source}: data rows {rows[found[0]]} and {row} both name {self.names[found[0]]}")
        if missing:
            raise DisentError(f"{source}: {self.folder} has no image for {some(missing, 5)}")
        return list(rows)


def _is_image_name(cell: Any) -> bool:
    return str(cell).lower().endswith(IMAGE_SUFFIXES)


def _clean(path: str) -> str:
    return normalize("NFC", path.strip().replace("\\", "/").removeprefix("./"))  # macOS decomposes accents


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
