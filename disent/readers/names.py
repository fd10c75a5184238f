"""Matching the names that a user types to those in a file, and listing them in messages."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from disent.errors import DisentError, unknown


def same_names(wanted: str, names: Iterable[str]) -> list[str]:
    """The exact name if it is there, else those that differ only in case, spaces, hyphens and underscores."""
    names = list(names)
    return [wanted] if wanted in names else [name for name in names if _fold(name) == _fold(wanted)]


def select(what: str, wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """The names picked out by names, patterns, positions from 0, and ranges of positions.

    >>> select("column", ["pos_x", "z*", "1-2"], ["Pos X", "a", "b", "z0", "z1"])
    ['Pos X', 'z0', 'z1', 'a', 'b']
    """
    chosen: list[str] = []
    for item in wanted:
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if span and item not in names:
            first, last = int(span[1]), int(span[2] or span[1])
            numbered = [name for name in names if name.isdecimal() and first <= int(name) <= last]
            by_place = list(names[first : last + 1]) if last < len(names) else []
            found = numbered if all(map(str.isdecimal, names)) else by_place
            found = found if len(found) == last - first + 1 else []
        elif len(found := same_names(item, names)) > 1:
            raise DisentError(f"{item!r} could be the {what} {found[0]!r} or {found[1]!r}; type it exactly")
        found = found or [name for name in names if fnmatchcase(name.casefold(), item.casefold())]
        if not found:
            raise unknown(what, item, names)
        chosen += found
    return list(dict.fromkeys(chosen))


def as_list(value: Any) -> list[str]:
    """A setting that takes one name or several."""
    return list(map(str, value if isinstance(value, list | tuple) else [value]))


def some(items: Sequence[Any], most: int = 30, between: str = ", ") -> str:
    """
    >>> some(range(2000), 3)
    '0, 1, 2, and 1,997 more'
    """
    return between.join([*map(str, items[:most]), *[f"and {len(items) - most:,} more"] * (len(items) > most)])


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
