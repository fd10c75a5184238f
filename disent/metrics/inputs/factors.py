"""From a table of labels to factors: their kinds, their classes and their gaps. Training reads labels here too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from disent.errors import DisentError, unknown
from disent.factors import KINDS, Kind
from disent.metrics.inputs.arrays import Column, as_table, column_names, is_number
from disent.metrics.inputs.labels import close_numbers, merge_rounding, one_spelling, similar_text
from disent.metrics.inputs.limits import MAX_CLASSES, MAX_FACTORS, MAX_GUESSED_CLASSES, TooFewLabels, check_limit
from disent.metrics.solvers.columns import varies

Kinds = str | Sequence[str | None] | Mapping[str, str] | None


@dataclass(frozen=True)
class Factors:
    """The d factors that vary, on all n rows. A gap is NaN."""

    values: np.ndarray  # (n, d) the numbers as given, or class numbers for text
    classes: np.ndarray  # (n, d) class numbers from 0 for a discrete factor, else its values
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    discrete: tuple[bool, ...]
    columns: list[int]  # their places in the table
    notes: list[str]  # what was guessed or left out


class _Factor(NamedTuple):
    kind: Kind
    values: np.ndarray  # of the rows that have a label
    classes: np.ndarray | None  # where it is discrete
    notes: list[str]


def read_factors(
    table: Any,
    kinds: Kinds = None,
    names: Sequence[str] | None = None,
    exclude: Iterable[str | int] = (),
    groups: np.ndarray | None = None,
    as_written: bool = False,
) -> Factors:
    """Excluded and constant factors are left out. `groups` are numbered, and help to guess the kinds.

    With `as_written`, labels that are spelt differently are different classes, however alike they read.

    >>> found = read_factors([["oval", 0.5], [None, 0.7], ["heart", 0.2], ["oval", None]], names=["shape", "size"])
    >>> found.kinds, found.values.T.tolist()
    (('categorical', 'continuous'), [[1.0, nan, 0.0, 1.0], [0.5, 0.7, 0.2, nan]])
    """
    table = as_table("factors", table)
    check_limit("factors", table.shape[1], MAX_FACTORS, "columns")
    names = column_names("factors", table, names, "f")
    declared, excluded = _declared_kinds(kinds, names), _excluded(exclude, names)
    values, classes = np.full((2, *table.shape[::-1]), np.nan)
    read, empty = dict[int, _Factor](), []
    for index, name in enumerate(names):
        if name in excluded:
            continue
        column = Column("factors", table, index, name)
        if not len(rows := column.filled_rows()):
            empty.append(name)
            continue
        own_groups = None if groups is None else groups[rows]
        factor = read[index] = _read_factor(replace(column, rows=rows), declared.get(name), own_groups, as_written)
        values[index, rows] = factor.values
        classes[index, rows] = factor.values if factor.classes is None else factor.classes
    if not (kept := np.flatnonzero(varies(values.T)).tolist()):
        error = TooFewLabels if empty or np.isnan(values[list(read)]).any() else DisentError
        raise error("no factor is left to score: each one is excluded, has no label, or has a single value")

    notes = []
    if empty:
        notes.append(f"Factors with no label are left out: {', '.join(empty)}.")
    if constant := [names[index] for index in read if index not in kept]:
        notes.append(f"Constant factors are left out: {', '.join(constant)}.")
    if guesses := [f"{names[index]} {read[index].kind}" for index in kept if names[index] not in declared]:
        notes.append(f"Kinds of factor were guessed: {', '.join(guesses)}. Declare the kinds to change that.")
    return Factors(
        values=values[kept].T,
        classes=classes[kept].T,
        names=tuple(names[index] for index in kept),
        kinds=tuple(read[index].kind for index in kept),
        discrete=tuple(read[index].classes is not None for index in kept),
        columns=kept,
        notes=notes + [note for factor in read.values() for note in factor.notes],
    )


def _declared_kinds(kinds: Kinds, names: Sequence[str]) -> dict[str, Kind]:
    """`kinds` is one kind for all, one for each column (None to guess), or a mapping from some of the names."""
    if kinds is None:
        return {}
    declared: dict[str, Any]
    if isinstance(kinds, Mapping):
        declared = dict(kinds)
    else:
        listed = [kinds] * len(names) if isinstance(kinds, str) else list(kinds)
        if len(listed) != len(names):
            raise DisentError(f"kinds has {len(listed)} entries for {len(names)} factors ({', '.join(names)})")
        declared = {name: str(kind) for name, kind in zip(names, listed, strict=True) if kind is not None}
    for name, kind in declared.items():
        if name not in names:
            raise unknown("factor", name, names)
        if kind not in KINDS:
            raise unknown("kind of factor", kind, KINDS)
    return declared


def _excluded(exclude: Iterable[str | int], names: Sequence[str]) -> set[str]:
    found = set()
    for item in [exclude] if isinstance(exclude, str | int) else exclude:
        if isinstance(item, Integral) and 0 <= int(item) < len(names):
            found.add(names[int(item)])
        elif item in names:
            found.add(str(item))
        else:
            raise unknown("factor", item, names)
    return found


def _read_factor(column: Column, declared: Kind | None, groups: np.ndarray | None, as_written: bool) -> _Factor:
    name, text, notes = column.name, column.text(numeric=declared not in (None, "categorical")), []
    if text is not None and not as_written:
        text = one_spelling(name, text, declared is not None)
    distinct, classes = np.unique(column.numbers() if text is None else text, return_inverse=True)
    if text is None and declared != "continuous":
        merged, numbers = np.unique(merge_rounding(distinct), return_inverse=True)
        if len(merged) < len(distinct) and (declared in ("ordered", "categorical") or _are_few(merged, classes)):
            notes.append(
                f"Values of {name} that differ only by float rounding count as one class: {len(distinct)} values "
                f"make {len(merged)} classes."
            )
            distinct, classes = merged, numbers[classes]
    has_order = getattr(column.data.dtype, "ordered", None)  # True or False for a pandas categorical
    few = _are_few(distinct, classes) and not (groups is not None and _measures_groups(classes, groups))

    guess: Kind
    if has_order is not None:
        guess = "ordered" if has_order else "categorical"
    else:
        guess = "categorical" if text is not None else "ordered" if few else "continuous"
    kind = declared or guess
    if text is not None and has_order:
        classes = np.unique(column.data.cat.codes, return_inverse=True)[1]
    elif text is not None and kind != "categorical":
        raise DisentError(
            f"factor {name!r} is declared {kind}, but its labels (such as {str(text[0])!r}) are text, which has no "
            "order; give numbers or an ordered pandas categorical"
        )
    elif text is not None and len(text) / 2 < sum(map(is_number, text)) < len(text) and not declared:
        row = next(row for row, label in enumerate(text) if not is_number(label))
        raise column.error(f"{str(text[row])!r} among numbers (if it is a class, declare the factor categorical)", row)

    if labels := column.respelled():
        outcome = "they count as one value"
        if text is not None:
            outcome = "each is a class of its own. If they are the same, spell them alike or declare the factor ordered"
        notes.append(f"{name} has numbers that differ only as text ({', '.join(labels[:6])}): {outcome}.")
    values = classes.astype(np.float64) if text is not None else distinct[classes]
    if kind == "continuous" or (kind == "periodic" and not few):
        return _Factor(kind, values, None, notes)
    advice = "exclude it" if text is not None else "declare it continuous, or exclude it"
    check_limit(f"factor {name!r}", len(distinct), MAX_CLASSES, "classes", advice)
    if len(distinct) == len(column.table):
        raise DisentError(f"factor {name!r} is {kind}, but no two rows share a class; {advice}")
    if suspect := close_numbers(distinct) if text is None else similar_text(text):
        notes.append(
            f"Check the labels {', '.join(map(repr, suspect[:6]))} of {name}: each is a class of its own, but it "
            "looks like another or is on one row only."
        )
    return _Factor(kind, values, classes, notes)


def _are_few(distinct: np.ndarray, rows: np.ndarray) -> bool:
    return len(distinct) <= min(MAX_GUESSED_CLASSES, len(rows) // 2)


def _measures_groups(classes: np.ndarray, groups: np.ndarray) -> bool:
    """As a subject's age does: one value a group, which few other groups share."""
    values, count = classes.max() + 1, len(np.unique(groups))
    return bool(values > max(10, count // 2) and len(np.unique(groups * values + classes)) == count)
