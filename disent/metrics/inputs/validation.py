"""From what a user passes to a `Sample`: shapes, kinds of factor, the split and the notes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from disent.errors import DisentError, check_integer, unknown
from disent.factors import KINDS, Kind
from disent.metrics.caveats import row_notes
from disent.metrics.inputs.arrays import Column, as_codes, as_kl, as_table, column_names, is_number
from disent.metrics.inputs.encoder import Encode, intervene
from disent.metrics.inputs.labels import close_numbers, merge_rounding, similar_text
from disent.metrics.inputs.limits import MAX_CLASSES, MAX_CODES, MAX_FACTORS, MAX_GUESSED_CLASSES, MIN_ROWS, check_limit
from disent.metrics.inputs.repeats import find_repeats
from disent.metrics.inputs.splitting import as_groups, split
from disent.metrics.sample import Sample

Kinds = str | Sequence[str | None] | Mapping[str, str] | None


class _Factor(NamedTuple):
    name: str
    kind: Kind
    guessed: bool
    values: np.ndarray  # (n,)
    classes: np.ndarray | None  # (n,), where it is discrete
    notes: list[str]


def make_sample(
    *,
    codes: Any,
    factors: Any,
    kinds: Kinds = None,
    seed: int = 0,
    train_rows: int | None = None,
    groups: Any = None,
    factor_names: Sequence[str] | None = None,
    code_names: Sequence[str] | None = None,
    exclude: Iterable[str | int] = (),
    kl: Any = None,
    encode: Encode | None = None,
    held_out: bool = False,
) -> Sample:
    """Check the arguments of `score` and build the sample. Excluded and constant factors are left out of it."""
    seed = check_integer("seed", seed, minimum=0)
    if encode is not None and not callable(encode):
        raise DisentError(f"encode must be a function from rows of factors to codes, not a {type(encode).__name__}")
    codes, factors = as_table("codes", codes), as_table("factors", factors)
    _check_shapes(codes, factors)
    if held_out and train_rows is None:
        raise DisentError("scoring held-out rows needs train_rows: the seen rows come first, and that is their number")
    groups = None if groups is None else as_groups(groups, len(codes))
    train, test = split(len(codes), seed, train_rows, groups)
    code_names = column_names("codes", codes, code_names, "z")
    names = column_names("factors", factors, factor_names, "f")
    declared, excluded = _declared_kinds(kinds, names), _excluded(exclude, names)

    read = [
        _read_factor(Column("factors", factors, index, name), declared.get(name), groups)
        for index, name in enumerate(names)
        if name not in excluded
    ]
    constant = [factor.name for factor in read if factor.values.min() == factor.values.max()]
    kept = [factor for factor in read if factor.name not in constant]
    if not kept:
        raise DisentError("no factor is left to score: each one is excluded or has a single value")

    notes = []
    if constant:
        notes.append(f"Constant factors are left out: {', '.join(constant)}.")
    if guesses := [f"{factor.name} {factor.kind}" for factor in kept if factor.guessed]:
        notes.append(f"Kinds of factor were guessed: {', '.join(guesses)}. Declare the kinds to change that.")
    notes += [note for factor in read for note in factor.notes]
    notes += [note for factor in kept for note in _respelled(factor, factors, names)]
    values = np.array([factor.values for factor in kept]).T
    classes = np.array([factor.values if factor.classes is None else factor.classes for factor in kept], float).T
    columns = [names.index(factor.name) for factor in kept]
    sample = Sample(
        codes=as_codes("codes", codes, code_names),
        factors=classes,
        values=values,
        kinds=tuple(factor.kind for factor in kept),
        discrete=tuple(factor.classes is not None for factor in kept),
        code_names=code_names,
        factor_names=tuple(factor.name for factor in kept),
        seed=seed,
        train=train,
        test=test,
        kl=None if kl is None else as_kl("kl", kl, len(code_names)),
        groups=groups,
        intervene=partial(intervene, encode, factors, columns, len(code_names)) if encode else None,
        held_out=bool(held_out),
    )
    for array in (sample.codes, sample.factors, sample.values):
        array.flags.writeable = False  # metrics share them
    sample = replace(sample, repeats=find_repeats(sample))
    warnings = tuple(row_notes(sample))
    return replace(sample, notes=(*notes, *warnings), warnings=warnings)


def _check_shapes(codes: Any, factors: Any) -> None:
    (rows, width), (factor_rows, factor_width) = codes.shape, factors.shape
    shapes = f"codes has shape {codes.shape} and factors has shape {factors.shape}"
    if rows != factor_rows or factor_width > rows:
        candidates = {"codes looks": width == factor_rows, "factors looks": factor_width == rows}
        candidates["both look"] = width == factor_width > max(rows, factor_rows)
        for which, likely in candidates.items():
            if likely:
                raise DisentError(f"{shapes}: {which} transposed; arrays are (rows, columns), one row an example")
    if rows != factor_rows:
        raise DisentError(f"{shapes}: they need the same number of rows")
    if rows < MIN_ROWS:
        raise DisentError(f"too few rows: scoring needs at least {MIN_ROWS}, but {shapes}")
    check_limit("codes", width, MAX_CODES, "columns")
    check_limit("factors", factor_width, MAX_FACTORS, "columns")
    if hasattr(codes, "iloc") and hasattr(factors, "iloc"):
        first, second = codes.index, factors.index
        if not first.equals(second) and first.is_unique and first.isin(second).all():
            raise DisentError(
                "codes and factors have the same index in different orders, and rows are paired by position; "
                "pass factors.loc[codes.index], or reset both indexes"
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


def _read_factor(column: Column, declared: Kind | None, groups: np.ndarray | None = None) -> _Factor:
    name, text, notes = column.name, column.text(numeric=declared not in (None, "categorical")), []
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

    values = classes.astype(np.float64) if text is not None else distinct[classes]
    if kind == "continuous" or (kind == "periodic" and not few):
        return _Factor(name, kind, not declared, values, None, notes)
    advice = "exclude it" if text is not None else "declare it continuous, or exclude it"
    check_limit(f"factor {name!r}", len(distinct), MAX_CLASSES, "classes", advice)
    if len(distinct) == len(classes):
        raise DisentError(f"factor {name!r} is {kind}, but no two rows share a class; {advice}")
    if suspect := close_numbers(distinct) if text is None else similar_text(text):
        notes.append(
            f"Check the labels {', '.join(map(repr, suspect[:6]))} of {name}: each is a class of its own, but it "
            "looks like another or is on one row only."
        )
    return _Factor(name, kind, not declared, values, classes, notes)


def _are_few(distinct: np.ndarray, rows: np.ndarray) -> bool:
    return len(distinct) <= min(MAX_GUESSED_CLASSES, len(rows) // 2)


def _measures_groups(classes: np.ndarray, groups: np.ndarray) -> bool:
    """As a subject's age does: one value a group, which few other groups share."""
    values, count = classes.max() + 1, groups.max() + 1
    return bool(values > max(10, count // 2) and len(np.unique(groups * values + classes)) == count)


def _respelled(factor: _Factor, table: Any, names: Sequence[str]) -> list[str]:
    column = Column("factors", table, names.index(factor.name), factor.name)
    if not (labels := column.respelled()):
        return []
    outcome = "they count as one value"
    if factor.kind == "categorical" and column.text() is not None:
        outcome = "each is a class of its own. If they are the same, spell them alike or declare the factor ordered"
    return [f"{factor.name} has numbers that differ only as text ({', '.join(labels[:6])}): {outcome}."]
