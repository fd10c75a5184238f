"""Wording shared by the terminal and the reports."""

import unicodedata

_JOINERS = "\u200c\u200d"  # part of ordinary words in Persian and in Indic scripts


def printable(text: object, keep: str = "") -> str:
    r"""Spell out what would steer a terminal or cannot be encoded: a name from a user's file could hold anything.

    >>> print(printable("形状\x1b[2J\n"))
    形状\x1b[2J\n
    """
    if (text := str(text)).isprintable():
        return text
    keep += _JOINERS
    return "".join(
        c if c.isprintable() or c in keep or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text
    )


def tidy(label: str) -> str:
    """The same for all labels that read the same: with no stray spaces, and in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
