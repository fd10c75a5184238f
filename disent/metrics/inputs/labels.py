"""Labels that may be one class written in two ways, or two classes that read as one."""

from collections import Counter
from unicodedata import normalize

import numpy as np

from disent.errors import DisentError
from disent.utils.text import tidy


def fold(label: str) -> str:
    """The same for all labels that a slip of the hand could part.

    >>> fold("T cell.") == fold("tcell")
    True
    """
    return "".join(normalize("NFKC", label).casefold().split()).rstrip(".")


def one_spelling(name: str, text: np.ndarray, declared: bool) -> np.ndarray:
    """A factor's labels, with those that read the same made equal.

    `Red` among `red` would pass for a class of its own, but `A` and `a` may be two. So a pair like that is refused,
    unless the factor's kind is `declared`.
    """
    labels, rows = np.unique(text, return_inverse=True)
    same: dict[str, str] = {}
    spelt = [same.setdefault(tidy(label), label) for label in labels.tolist()]
    similar: dict[str, str] = {}
    for label in [] if declared else same:
        if (other := similar.setdefault(fold(label), label)) != label:
            raise DisentError(
                f"factor {name!r} has both {other!r} and {label!r}; spell them alike, or if they are two classes "
                "declare the factor categorical"
            )
    return np.asarray(np.array(spelt)[rows])


def merge_rounding(values: np.ndarray) -> np.ndarray:
    """Sorted distinct values, with each that differs from the one before only by float rounding made equal to it."""
    gaps, size = np.diff(values), np.maximum(np.abs(values[:-1]), np.abs(values[1:]))
    close = (gaps <= 1e-6 * size) | (gaps <= 1e-14 * np.abs(values).max())  # float32's error, or a failed zero
    if len(values) > 2:
        close &= gaps <= 1e-3 * np.ptp(values)  # timestamps are close to each other, and all different
    starts = np.append(True, ~close | _whole_pairs(values))
    return np.asarray(values[starts][np.cumsum(starts) - 1])


def close_numbers(values: np.ndarray) -> list[str]:
    """Those of the sorted distinct values that are 200 times nearer each other than to any other, if few."""
    gaps = np.diff(values)
    around = np.pad(gaps, 1, constant_values=np.inf)
    close = (200 * gaps < np.minimum(around[:-2], around[2:])) & ~_whole_pairs(values) & (1 < len(gaps) < 50)
    return [repr(float(value)) for value in values[np.append(close, False) | np.append(False, close)]]


def similar_text(text: np.ndarray) -> list[str]:
    """Labels that differ from another only in case or form, or that one row alone has."""
    sizes = Counter(text.tolist())
    folded = {label: fold(label) for label in sizes}
    alike = Counter(folded.values())
    lone_is_odd = len(text) >= 10 * len(sizes)
    return sorted(label for label, size in sizes.items() if alike[folded[label]] > 1 or (size == 1 and lone_is_odd))


def _whole_pairs(values: np.ndarray) -> np.ndarray:
    whole = values == np.round(values)
    return np.asarray(whole[:-1] & whole[1:])
