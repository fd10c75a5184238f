"""A sheet of an xlsx workbook as tab-separated text, so that it is read as any other table is."""

import csv
import io
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from disent.errors import DisentError, unknown
from disent.metrics.inputs.limits import MAX_TEXT_BYTES, MIN_ROWS, check_limit

MAX_CELLS = 50_000_000  # from A1 to the last row and the last column that hold anything


def read_sheet(path: Path, sheet: str | None) -> tuple[str, str, int]:
    """The text, the sheet's name, and the number of sheets. By default it is the first visible one with a table."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        check_limit(str(path), sum(part.file_size for part in archive.filelist), MAX_TEXT_BYTES, "bytes")
    with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=True)) as book:
        sheets = {one.title: one for one in book.worksheets}
        if sheet and sheet not in sheets:
            raise unknown(f"sheet of {path}:", sheet, sheets)
        found = {}
        for name in [sheet] if sheet else [name for name in sheets if sheets[name].sheet_state == "visible"] or sheets:
            found[name] = _filled_rows(sheets[name], f"sheet {name!r} of {path}")
            if len(found[name]) >= MIN_ROWS:  # a shorter one, such as a sheet of notes, could not be scored
                break
    sheet, rows = max(found.items(), key=lambda item: len(item[1]))
    columns, text = sorted({column for row in rows.values() for column in row}), io.StringIO()
    writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\n")
    for number in range(1, max(rows, default=0) + 1):  # empty ones too, so that an error's line is the sheet's row
        writer.writerow(rows.get(number, {}).get(column, "") for column in columns)
    return text.getvalue(), sheet, len(sheets)


def _filled_rows(sheet: Any, what: str) -> dict[int, dict[int, Any]]:
    """The cells that hold something, by row and column from 1. Empty ones take no memory, however far they reach."""
    from openpyxl.utils import get_column_letter

    sheet.reset_dimensions()  # or every row would be padded to the extent that the file claims
    rows, width, widest = {}, 0, ""
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if row := {column: _plain(cell) for column, cell in enumerate(cells, 1) if cell not in (None, "")}:
            rows[number], last = row, f"{get_column_letter(max(row))}{number}"
            width, widest = (max(row), last) if max(row) > width else (width, widest)
            if number * width > MAX_CELLS:
                far = " and ".join(dict.fromkeys([widest, last]))
                raise DisentError(
                    f"{what} reaches {far}, and {number * width:,} cells is past the limit of {MAX_CELLS:,}; "
                    "delete any stray cell, or save the table as Parquet"
                )
    return rows


def _plain(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
