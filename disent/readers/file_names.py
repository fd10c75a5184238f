"""Finding the images or rows that a table's cells name, however people write a name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from disent.readers.formats import IMAGE_SUFFIXES
from disent.utils.text import tidy

_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?=(#\d+)?$)", re.IGNORECASE)


def find_names(cells: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """For each cell, the places of the names that it could mean.

    Either may be a longer path than the other, and a stack's name means all its pages. If no name fits exactly, then
    case, kinds of space, an image's suffix and a number's leading zeros do not matter.

    >>> names = ["a/001.png", "b/002.png", "c.tif#0", "c.tif#1"]
    >>> find_names(["001.png", "C:\\\\old\\\\b\\\\002.png", "2", "b/001.png", "c.tif", "c.tif#1"], names)
    [[0], [1], [1], [], [2, 3], [3]]
    """
    found: list[list[int]] = [[] for _ in cells]
    for spell in (_clean, loosely):
        if all(found):
            break
        whole, partial = defaultdict(list), defaultdict(list)
        for place, name in enumerate(names):
            for path in {spell(name), spell(file_of(name))}:
                whole[path].append(place)
                for tail in _tails(path):
                    partial[tail].append(place)
        for row, cell in enumerate(cells):
            if not found[row]:
                path = spell(cell)
                options = [whole.get(path), partial.get(path), *map(whole.get, _tails(path))]
                found[row] = next(filter(None, options), [])
    return found


def file_of(name: str) -> str:
    """
    >>> file_of("cells.tif#3"), file_of("plate#3")
    ('cells.tif', 'plate#3')
    """
    return name[: suffix.end()] if (suffix := _SUFFIX.search(name)) else name


def is_image_name(name: str) -> bool:
    return bool(_SUFFIX.search(name.strip()))


def loosely(name: str) -> str:
    """
    >>> loosely("Day\u00a01/007.TIF")
    'day 1/7'
    """
    return re.sub(r"(?<![^/])0+(?=\d+$)", "", _SUFFIX.sub("", tidy(_clean(name))).casefold())


def _clean(path: str) -> str:
    return normalize("NFC", path.strip().replace("\\", "/").removeprefix("./"))  # macOS decomposes accents


def _tails(path: str) -> list[str]:
    """The path without its first folder, without its first two, and so on."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]
