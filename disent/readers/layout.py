"""Working out how a delimited text file is laid out, from its first lines: separator, decimal mark, title, header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from disent.errors import DisentError

SPACES = r"\s+"
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # a comma may be a decimal mark, and a space may be part of a name
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} \u00a0\u202f'’]\d{{3}})+"
_NUMBER = r"[-+−]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"
NUMBER = {  # decimal mark -> a number written with it, perhaps in groups of thousands
    mark: re.compile(_NUMBER.format(mark=mark, grouped=_GROUPED.format(other)))
    for mark, other in [(".", ","), (",", ".")]
}

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    names: Row | None
    skip: int  # lines above the first row of data


def find_layout(lines: list[str], header: bool | None, decimal: str | None) -> Layout:
    numbered = [(number, line) for number, line in enumerate(lines) if line.strip(' \t\r\n,;|"')]
    if not numbered:
        raise DisentError("it is empty")
    texts = [line for _, line in numbered]
    separator = _separator(texts, decimal)
    rows = [_split(line, separator) for line in texts]
    start = _skip_titles(rows, texts, [number + 1 for number, _ in numbered])
    first, body = rows[start], rows[start + 1 :]
    if not body:
        raise DisentError("it has only one row")
    if separator == "," and decimal is None:
        _refuse_split_decimals(rows, start)
    if header is None:
        header = _is_header(first, body, numbered[start][0] + 1)
    names = None
    if header:
        names = [first[0].lstrip("# "), *first[1:]]  # NumPy writes a header as a comment
        if separator == SPACES and first[0] == "#":
            names = names[1:]
        ids = {row[0] for row in body if row[0].isdecimal() or _is_text(row[0])}
        if len(names) == _width(body) - 1 and body[0][-1] and len(ids) == len(body):  # R's row names have no heading
            names = ["", *names]
    decimal = decimal or _decimal(body if header else rows[start:], separator)
    return Layout(separator, decimal, names, numbered[start + header][0])


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in NUMBER.values()) or cell.lower().lstrip("+-") == "inf"


def _is_text(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell) and cell.lower() not in ("true", "false")


def _split(line: str, separator: str) -> Row:
    delimiter, line = (" ", line.strip()) if separator == SPACES else (separator, line.rstrip("\r\n"))
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _width(rows: list[Row]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator(lines: list[str], decimal: str | None) -> str:
    for separator in SEPARATORS:
        rows = [_split(line, separator) for line in lines[len(lines) // 2 :]]  # past any title
        if _width(rows) == 1 or (separator == SPACES and not any(map(is_number, rows[-1]))):
            continue
        if separator == decimal == "," and all(is_number(line.strip()) for line in lines[len(lines) // 2 :]):
            break
        return separator
    return "\t"  # one column


def _skip_titles(rows: list[Row], texts: list[str], numbers: list[int]) -> int:
    """The index of the header or the first row of data. A title is words that fill too few of the columns."""
    width = _width([row[: max(i + 1 for i, cell in enumerate(row) if cell or not i)] for row in rows])
    for index, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell]
        # Of several comment lines, only the last can be a header.
        comment = texts[index].startswith("#") and not any(map(is_number, rows[index + 1]))
        short = len(filled) < width - 1 or (len(filled) == 1 < width and bool(row[0]))
        above_header = len(row) != len(rows[index + 1]) and not any(map(is_number, rows[index + 1]))
        if not (comment or short or (above_header and any(map(is_number, rows[-1])))):
            return index
        if filled and not comment and (not _is_text(filled[0]) or 2 * sum(map(is_number, filled)) > len(filled)):
            raise DisentError(f"line {numbers[index]} has {len(filled)} values, but most lines have {width}")
    return len(rows) - 1


def _refuse_split_decimals(rows: list[Row], start: int) -> None:
    """`0,25` on each line is two whole numbers, or one with a decimal comma."""
    body = rows[start + 1 :]
    if all(len(row) <= 2 and re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in body):
        one_name = start > 0 and len(rows[start - 1]) == 1 and is_number(rows[start][0])
        if one_name or any(re.search(r"^-0,|,0\d", ",".join(row)) for row in body):
            raise DisentError(
                f"{','.join(body[0])!r} may be one number with a decimal comma, or two; pass --decimal , or --decimal ."
            )


def _is_header(first: Row, body: list[Row], line: int) -> bool:
    if first[0].startswith("#") and not any(row[0].startswith("#") for row in body):
        return True
    shift = max(_width(body) - len(first), 0) if body[0][-1] else 0
    below = [[row[index + shift] for row in body if index + shift < len(row)] for index in range(len(first))]
    cells = list(zip(first, below, strict=True))
    words_over_numbers = any(_is_text(cell) and 2 * sum(map(is_number, rest)) > len(rest) for cell, rest in cells)
    numbers = [cell for cell in first if is_number(cell)]
    if not numbers:
        return words_over_numbers or not any(cell in rest for cell, rest in cells if cell)
    # pandas names columns 0, 1, 2, ... when they have no names, and starts again in a frame that was joined on.
    counts = [int(cell) if cell.isdecimal() else -1 for cell in numbers]
    counting = all(count in (0, last + 1) for last, count in zip([-1, *counts], counts, strict=False))
    counting = counting and (len(counts) == 1 or counts[1] == 1)
    over_fractions = any(
        is_number(cell) and not any(item.lstrip("-").isdecimal() for item in rest) for cell, rest in cells
    )
    if counting and (words_over_numbers or over_fractions or not first[0]):
        return True
    if words_over_numbers or (counts == list(range(len(counts))) and len(counts) > 2):
        raise DisentError(f"line {line} may be a header or a row of data; pass --header or --no-header")
    return False


def _decimal(rows: list[Row], separator: str) -> str:
    marked = [cell for row in rows for cell in row if "," in cell or "." in cell]
    fits = {mark: [cell for cell in marked if pattern.fullmatch(cell)] for mark, pattern in NUMBER.items()}
    point = next((cell for cell in fits["."] if not NUMBER[","].fullmatch(cell)), None)
    comma = next((cell for cell in fits[","] if not NUMBER["."].fullmatch(cell)), None)
    if point and comma:
        raise DisentError(f"it has both decimal points ({point}) and decimal commas ({comma}); save it with one kind")
    if point or comma:
        return "." if point else ","
    if unclear := [cell for cell in fits["."] if "," in cell or separator == ";"]:
        raise DisentError(f"the mark in {unclear[0]} may be for decimals or thousands; pass --decimal , or --decimal .")
    return "."
