"""Working out how a delimited text file is laid out, from its first lines: separator, decimal mark, title, header."""

import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from disent.errors import DisentError

SPACES = r"\s+"
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # a comma may be a decimal mark, and a space may be part of a name
_FAILED_FORMULAS = ("#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!")
BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NA_VALUES = (*BLANKS, *_FAILED_FORMULAS)

_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} \u00a0\u202f'’]\d{{3}})+"
_NUMERAL = r"[-+−]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"
NUMERAL = {  # decimal mark -> a number written with it, perhaps in groups of thousands
    mark: re.compile(_NUMERAL.format(mark=mark, grouped=_GROUPED.format(other)))
    for mark, other in [(".", ","), (",", ".")]
}
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])')  # a whole cell, unlike a stray quote in a title
_RECORD = re.compile(rf'(?:[^"\n]++|{_QUOTED.pattern}|")++')  # a line, or several if a quoted cell spans them
_SET_HEADER = "pass --header or --no-header (in training, data.header=true or data.header=false)"
_SET_DECIMAL = "pass --decimal , or --decimal . (in training, \"data.decimal=','\" or data.decimal=.)"

Row = list[str]


class Layout(NamedTuple):
    separator: str
    decimal: str
    names: Row | None
    start: int  # the offset of the first row of data
    gap: list[str]  # the empty lines between the header and that


def find_layout(text: str, header: bool | None, decimal: str | None) -> Layout:
    records = [record for record in islice(_RECORD.finditer(text), 200) if record[0].strip(' \t,;|"')]
    if len(records) < 2:
        raise DisentError("it has only one row" if records else "it is empty")
    separator = _separator([_QUOTED.sub("0", record[0]) for record in records[len(records) // 2 :]], decimal)
    whole = [_cells(record[0], separator) for record in records]
    # A table may start further right than its title, and have empty columns inside it.
    used = {column for row in whole[len(whole) // 2 :] for column, cell in enumerate(row) if cell}
    margin = min(used, default=0)
    rows = [row[margin:] or [""] for row in whole]
    width = _width([row[: max(i + 1 for i, cell in enumerate(row) if cell or not i)] for row in rows])
    width = sum(column - margin < width for column in used)
    start = next((i for i in range(len(rows) - 1) if not _is_title(rows[i], rows[i + 1], rows[-1], width)), None)
    if start is None:
        raise DisentError("it has only one row")
    first, body = rows[start], rows[start + 1 :]
    lines = [text.count("\n", 0, record.start()) + 1 for record in records[: start + 1]]
    if separator == "," and decimal is None:
        _refuse_split_decimals(rows, start)
    if header is None:
        header = _is_header(first, body, lines[start])
    if not header or any(map(_is_number, first)):  # with no names below it, a short line may be damaged data
        for line, row in zip(lines, ([cell for cell in row if cell] for row in rows[:start]), strict=False):
            if row and row[0][0] != "#" and (not _is_text(row[0]) or 2 * sum(map(_is_number, row)) > len(row)):
                raise DisentError(f"line {line} has {len(row)} values, but most lines have {width}")
    names = None
    if header:
        names = [first[0].lstrip("# "), *first[1:]]  # NumPy writes a header as a comment
        if separator == SPACES and first[0] == "#":
            names = names[1:]
        ids = {row[0] for row in body if row[0].isdecimal() or _is_text(row[0])}
        if len(names) == _width(body) - 1 and body[0][-1] and len(ids) == len(body):  # R's row names have no heading
            names = ["", *names]
        names = whole[start][:margin] + names
    decimal = decimal or _decimal(body if header else rows[start:], separator)
    offset = records[start + header].start()
    return Layout(separator, decimal, names, offset, text[records[start].end() + 1 : offset].splitlines())


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in NUMERAL.values()) or cell.lower().lstrip("+-") == "inf"


def _is_text(cell: str) -> bool:
    return cell not in NA_VALUES and not _is_number(cell) and cell.lower() not in ("true", "false")


def _cells(line: str, separator: str) -> Row:
    delimiter, line = (" ", line.strip()) if separator == SPACES else (separator, line)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _width(rows: list[Row]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator(lines: list[str], decimal: str | None) -> str:
    for separator in SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        if separator == decimal == "," and all(_is_number(line.strip()) for line in lines):
            break
        if _width(rows) > 1 and (separator != SPACES or any(map(_is_number, rows[-1]))):
            return separator
    return "\t"  # one column


def _is_title(row: Row, below: Row, last: Row, width: int) -> bool:
    """A line that fills too few of the columns, or a comment or an odd line above the header."""
    filled = sum(map(bool, row))
    odd = row[0].startswith("#") or (len(row) != len(below) and any(map(_is_number, last)))
    return (
        filled < max(1, width - 1)
        or (filled == 1 < width and bool(row[0]))
        or (odd and not any(map(_is_number, below)))
    )


def _refuse_split_decimals(rows: list[Row], start: int) -> None:
    """`0,25` on each line is two whole numbers, or one with a decimal comma."""
    body = rows[start + 1 :]
    if all(len(row) <= 2 and re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in body):
        one_name = start > 0 and len(rows[start - 1]) == 1 and _is_number(rows[start][0])
        if one_name or any(re.search(r"^-0,|,0\d", ",".join(row)) for row in body):
            raise DisentError(f"{','.join(body[0])!r} may be one number with a decimal comma, or two; {_SET_DECIMAL}")


def _is_header(first: Row, body: list[Row], line: int) -> bool:
    if first[0].startswith("#") and not any(row[0].startswith("#") for row in body):
        return True
    shift = max(_width(body) - len(first), 0) if body[0][-1] else 0
    below = [[row[index + shift] for row in body if index + shift < len(row)] for index in range(len(first))]
    cells = list(zip(first, below, strict=True))
    words_over_numbers = any(_is_text(cell) and 2 * sum(map(_is_number, rest)) > len(rest) for cell, rest in cells)
    numbers = [cell for cell in first if _is_number(cell)]
    if not numbers:
        return words_over_numbers or not any(cell in rest for cell, rest in cells if cell)
    # pandas names columns 0, 1, 2, ... when they have no names, and starts again in a frame that was joined on.
    counts = [int(cell) if cell.isdecimal() else -1 for cell in numbers]
    counting = all(count in (0, last + 1) for last, count in zip([-1, *counts], counts, strict=False))
    counting = counting and (len(counts) == 1 or counts[1] == 1)
    over_fractions = any(_is_number(c) and not any(x.lstrip("-").isdecimal() for x in rest) for c, rest in cells)
    if counting and (words_over_numbers or over_fractions or not first[0]):
        return True
    if words_over_numbers or (counts == list(range(len(counts))) and len(counts) > 2):
        raise DisentError(f"line {line} may be a header or a row of data; {_SET_HEADER}")
    return False


def _decimal(rows: list[Row], separator: str) -> str:
    marked = [cell for row in rows for cell in row if "," in cell or "." in cell]
    fits = {mark: [cell for cell in marked if pattern.fullmatch(cell)] for mark, pattern in NUMERAL.items()}
    for mark, other in [(".", ","), (",", ".")]:
        if any(not NUMERAL[other].fullmatch(cell) for cell in fits[mark]):
            return mark
    if unclear := [cell for cell in fits["."] if "," in cell or separator == ";"]:
        raise DisentError(f"the mark in {unclear[0]} may be for decimals or thousands; {_SET_DECIMAL}")
    return "."
