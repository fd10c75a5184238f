"""The one join: which row of a table belongs to each image, or to each row of codes.

Rows go by identity where both sides have one. Otherwise they go in order, unless something speaks against that.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from disent.errors import DisentError
from disent.readers.file_names import file_of, find_names, is_image_name
from disent.readers.identifiers import (
    UNNAMED,
    as_text,
    counts_rows,
    is_saved_index,
    is_whole,
    numbers_files,
    unique_columns,
)
from disent.readers.names import same_names, some
from disent.readers.serial_numbers import is_sorted_label, shuffles_rows, stems_and_numbers, step_back


class Side(NamedTuple):
    """The items that need labels, or the table that has them."""

    path: Path
    frame: pd.DataFrame
    ids: Sequence[Any]  # the columns that identify rows; any column of text may turn out to as well
    chosen: Any = None  # the column that the user said to join on
    as_written: bool = False  # its numbers may name files under any heading, however few they name

    def columns(self) -> list[pd.Series]:
        if self.chosen is not None:
            return [self.frame[self.chosen]]
        return [self.frame[name] for name, dtype in self.frame.dtypes.items() if name in self.ids or dtype.kind == "O"]

    def shuffled_numbers(self) -> list[pd.Series]:
        """Under any heading. They could be a factor, so they cast doubt on the order, but join nothing unasked."""
        return [cells for name, cells in self.frame.items() if isinstance(name, str) and shuffles_rows(cells)]


class Wording(NamedTuple):
    """What an item is called, and how the user asks for each way of pairing. A folder's images have no order."""

    item: str
    column: str
    by_index: str | None = None
    by_position: str | None = None


class Pairing(NamedTuple):
    rows: np.ndarray  # (items,) each one's row of the table, or −1
    item_column: Any = None  # what they were joined on
    table_column: Any = None

    def take(self, table: pd.DataFrame) -> pd.DataFrame:
        """A row for each item, empty where it has none. The index is `rows`."""
        return table.reset_index(drop=True).reindex(self.rows)


class _Link:
    """The items' `names`, and the table's `cells` that may refer to them."""

    def __init__(self, names: pd.Series, cells: pd.Series) -> None:
        self.names, self.cells, self.both = names, cells, (names, cells)
        self.one_heading = bool(same_names(str(names.name).removesuffix("s"), [str(cells.name).removesuffix("s")]))
        self.numeric = sum(map(is_whole, self.both))  # how many of the two

    @cached_property
    def found(self) -> list[list[int]]:
        return find_names(as_text(self.cells), as_text(self.names))

    @cached_property
    def matched(self) -> int:
        return len({place for places in self.found for place in places})

    def agrees(self) -> bool:
        """Whether the two are the same, row for row."""
        if len(self.names) != len(self.cells):
            return False
        same = as_text(self.names) == as_text(self.cells)
        return same or all(places == [row] for row, places in enumerate(self.found))


def join(items: Side, table: Side, by: str | None, wording: Wording, spare_rows: bool = False) -> Pairing:
    """`by` is "index" or "position", if the user said so. A row with no item is refused, unless `spare_rows`."""
    if by == "position":
        return _in_order(items, table, wording)
    by_index = by == "index" or (table.chosen is not None and not items.columns())
    if (link := _row_numbers(items, table, wording) if by_index else _identity(items, table, wording)) is None:
        _check_order(items, table, wording)
        return _in_order(items, table, wording)
    rows = np.arange(len(link.names)) if link.agrees() else _match(link, items, table, wording.item, spare_rows)
    return Pairing(rows, link.names.name, link.cells.name)


def _identity(items: Side, table: Side, wording: Wording) -> _Link | None:
    """The two columns that name the same things: over half of those that they could, unless the user chose."""
    least = -1 if table.chosen is not None else min(len(items.frame), len(table.frame)) / 2
    varied = ([cells for cells in side.columns() if cells.nunique() > least] for side in (items, table))
    every = [_Link(names, cells) for names, cells in product(*varied)]
    for links in [every] if table.chosen is not None else _by_trust(every, table):
        links = sorted(links, key=lambda link: (link.matched, link.one_heading), reverse=True)
        if links and (best := links[0]).matched > least:
            tied = [link for link in links if (link.matched, link.one_heading) == (best.matched, best.one_heading)]
            if any(link.found != best.found for link in tied):
                raise DisentError(
                    f"{table.path}: the columns {some([link.cells.name for link in tied])} all name the "
                    f"{wording.item}s in {items.path}, but differently; choose one with {wording.column}"
                )
            return best
    return None


def _by_trust(links: list[_Link], table: Side) -> Iterator[list[_Link]]:
    """Numbers can match by chance, so they count only where no text does, and a saved index comes last."""
    yield (text := [link for link in links if not link.numeric])
    if any(is_image_name(str(link.cells.iloc[0])) for link in text):  # these were meant to match
        return
    told_apart = len(unique_columns(table.frame)) > 1
    named, indexes = [], []
    for link in (link for link in links if link.numeric and (link.one_heading or not is_whole(link.names))):
        counters, one_length = sum(map(counts_rows, link.both)), len(link.names) == len(link.cells)
        if table.as_written:
            named += [] if counters and told_apart and link.cells.name.startswith(UNNAMED) else [link]
        elif not any(map(is_saved_index, link.both)):
            # A table of subjects 1 to 38 would fit the first files of many.
            meant = link.one_heading or numbers_files(link.cells) or 2 * len(link.cells) > len(link.names)
            named += [link] if meant and not (counters == 2 and one_length) else []
        elif link.numeric == 2:  # any frame gets an index that counts, whatever its rows' order
            indexes += [] if counters else [link]
        elif one_length and all(link.found) and not (counters and told_apart):  # it numbers files such as 7.png
            indexes.append(link)
    yield from (named, indexes)


def _row_numbers(items: Side, table: Side, wording: Wording) -> _Link:
    """Each side's numbers. One that has none counts its rows, from wherever the other's show that they start."""
    found = []
    for columns in (items.columns(), table.columns() + (table.shuffled_numbers() if table.chosen is None else [])):
        parts = map(stems_and_numbers, columns)
        serial = [numbers for stems, numbers in parts if stems.nunique() == 1 and is_whole(numbers)]
        found.append(min(serial, key=lambda ids: (not ids.is_unique, counts_rows(ids)), default=None))
    for side, other in [(0, 1), (1, 0)]:
        if found[side] is None and (numbers := found[other]) is not None:
            length = len((items, table)[side].frame)
            ours = other == 0 and numbers.name in ("row", "rows")  # as disent numbers codes, from 0
            if not ours and 0 < numbers.min() <= numbers.max() < length:
                raise DisentError(
                    f"{(items, table)[other].path}: {numbers.name!r} could count from 0 or from 1. Number the rows in "
                    f"both files, or add a row with only the number 0 if it counts from 0, or {length} if from 1"
                )
            found[side] = pd.Series(np.arange(length) + (numbers.min() > 0 and numbers.max() == length))
    if found[0] is None or found[1] is None:
        raise DisentError(
            f"neither {items.path} nor {table.path} has a saved index; name the column of row numbers with "
            f"{wording.column}"
        )
    return _Link(found[0], found[1])


def _match(link: _Link, items: Side, table: Side, item: str, spare_rows: bool) -> np.ndarray:
    for side, ids in zip((items, table), link.both, strict=True):
        if (bad := ids.isna() | (side is items and ids.duplicated())).any():
            raise DisentError(f"{side.path}: {ids.name!r} is missing or repeated in data row {bad.argmax() + 1}")
    rows, names, spare = np.full(len(link.names), -1), as_text(link.names), []
    for row, (cell, places) in enumerate(zip(as_text(link.cells), link.found, strict=True)):
        if not places:
            spare.append(f"{cell!r} (data row {row + 1})")
        elif len(places) > 1 and len(files := sorted({file_of(names[place]) for place in places})) > 1:
            options = " or ".join(files[:5])
            raise DisentError(f"{table.path}: {cell!r} (data row {row + 1}) could be {options}; give the whole path")
        for place in places:
            if rows[place] >= 0:
                raise DisentError(f"{table.path}: data rows {rows[place] + 1} and {row + 1} both name {names[place]}")
            rows[place] = row
    shifted = link.numeric and (rows < 0).any()  # each has numbers of its own, as when only one counts from 1
    if spare and (not spare_rows or shifted or not link.matched):
        raise DisentError(f"{table.path}: {items.path} has no {item} for {some(spare, 5)}")
    return rows


def _check_order(items: Side, table: Side, wording: Wording) -> None:
    """Refuse to go by position if the identifiers disagree, or show that one side was put in another order."""
    if wording.by_position is None:
        files = [cells.iloc[0] for cells in table.columns() if is_image_name(str(cells.iloc[0]))]
        raise DisentError(
            f"{table.path}: no column names the {wording.item}s in {items.path}, such as {items.frame.iat[0, 0]}"
            f"{f' (the table begins with {files[0]!r})' if files else ''}; correct the names, or set "
            f"{wording.column} to one of: {some(list(table.frame))}"
        )
    ids = [[side.frame[name] for name in side.ids if not counts_rows(side.frame[name])] for side in (items, table)]
    links = [_Link(names, cells) for names, cells in product(*ids)]
    if any(link.names.is_unique and link.agrees() for link in links):
        return
    for link in links:
        comparable = link.one_heading or (link.numeric != 1 and link.names.is_unique and link.cells.is_unique)
        if comparable and not link.agrees():
            names, cells = (some(as_text(column), 3) for column in link.both)
            raise DisentError(
                f"{link.names.name!r} in {items.path} ({names}) and {link.cells.name!r} in {table.path} ({cells}) "
                f"have other rows, or rows in different orders; join them with {wording.column}, or keep their order "
                f"with {wording.by_position}"
            )
    in_order = any(column.is_monotonic_increasing for column in ids[1])
    labels = (cells for name, cells in table.frame.items() if name not in table.ids)
    by_label = bool(ids[1]) and not in_order and any(map(is_sorted_label, labels))
    for side, other, columns in [(table, items, ids[1] + table.shuffled_numbers()), (items, table, ids[0])]:
        for column in columns:
            if column.is_unique and (step := step_back(column, by_label and side is table)):
                raise DisentError(
                    f"{column.name!r} in {side.path} is out of order ({step}), as if the rows had been sorted or "
                    f"shuffled. If it numbers the rows of {other.path}, use {wording.by_index}; if both files "
                    f"have this order, use {wording.by_position}; or else name the rows in both"
                )


def _in_order(items: Side, table: Side, wording: Wording) -> Pairing:
    """A table's empty lines are only layout, unless it takes them to give each item a row."""
    count, rows = len(items.frame), len(table.frame)
    if count == rows:
        return Pairing(np.arange(count))
    if count == table.frame.attrs.get("lines"):
        return Pairing(table.frame.index.get_indexer(pd.RangeIndex(count)))
    raise DisentError(
        f"{items.path} has {count:,} {wording.item}s, but the factors in {table.path} have {rows:,} rows. Unless one "
        f"is transposed, name the rows in both; or if one gives the other's row numbers, use {wording.by_index}"
    )
