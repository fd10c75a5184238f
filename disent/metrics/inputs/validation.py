"""From what a user passes to a `Sample`: shapes, gaps, the split and the notes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from disent.errors import DisentError, check_integer
from disent.metrics.caveats import gap_note, row_notes
from disent.metrics.inputs.arrays import as_codes, as_kl, as_table, column_names
from disent.metrics.inputs.drift import drift_blocks, drift_note
from disent.metrics.inputs.encoder import Encode, intervene
from disent.metrics.inputs.factors import Kinds, read_factors
from disent.metrics.inputs.limits import MAX_CODES, MIN_ROWS, TooFewLabels, check_limit
from disent.metrics.inputs.repeats import find_repeats
from disent.metrics.inputs.splitting import as_groups, joined, split, split_groups
from disent.metrics.sample import Sample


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
    """Check the arguments of `score` and build the sample.

    It leaves out the factors that are excluded, constant or hardly labelled, and the rows that have no label.
    """
    seed = check_integer("seed", seed, minimum=0)
    if encode is not None and not callable(encode):
        raise DisentError(f"encode must be a function from rows of factors to codes, not a {type(encode).__name__}")
    codes, factors = as_table("codes", codes), as_table("factors", factors)
    _check_shapes(codes, factors)
    if held_out and train_rows is None:
        raise DisentError("scoring held-out rows needs train_rows: the seen rows come first, and that is their number")
    groups = None if groups is None else as_groups(groups, len(codes))
    found = read_factors(factors, kinds, factor_names, exclude, groups)
    train, test = split(len(codes), seed, train_rows, groups)
    code_names = column_names("codes", codes, code_names, "z")
    sample = Sample(
        codes=as_codes("codes", codes, code_names),
        factors=found.classes,
        values=found.values,
        kinds=found.kinds,
        discrete=found.discrete,
        code_names=code_names,
        factor_names=found.names,
        seed=seed,
        train=train,
        test=test,
        row_numbers=np.arange(len(codes)),
        kl=None if kl is None else as_kl("kl", kl, len(code_names)),
        notes=tuple(found.notes),
        groups=groups,
        intervene=partial(intervene, encode, factors, found.columns, len(code_names)) if encode else None,
        held_out=bool(held_out),
    )
    if sample.has_gaps:
        sample = _labelled_part(sample, split_again=train_rows is None)
    for array in (sample.codes, sample.factors, sample.values):
        array.flags.writeable = False  # metrics share them
    sample = replace(sample, repeats=find_repeats(sample))
    if train_rows is not None:
        return _with_warnings(sample)
    if groups is None and (blocks := drift_blocks(found)) is not None:
        sample = _split_in_blocks(sample, blocks[sample.row_numbers])
    return keep_repeats_together(sample)


def keep_repeats_together(sample: Sample) -> Sample:
    """Split anew, at as nearly the same sizes as can be, so that no row has a repeat on the other side.

    Groups that share a repeat become one. If that ties most rows together the split stays, and a warning says so.
    """
    if sample.repeats is not None and sample.repeats_cross:
        sets = joined(sample.repeats, sample.repeats if sample.groups is None else sample.groups)
        if np.bincount(sets).max() <= len(sample.train):
            train, test = split_groups(sets, sample.seed, len(sample.train))
            sample = replace(sample, train=train, test=test, groups=None if sample.groups is None else sets)
    return _with_warnings(sample)


def _split_in_blocks(sample: Sample, blocks: np.ndarray) -> Sample:
    if sample.repeats is not None:  # each set goes with one of its rows, or those at the edges would join the blocks
        _, first, sets = np.unique(sample.repeats, return_index=True, return_inverse=True)
        blocks = blocks[first][sets]
    blocks = np.unique(blocks, return_inverse=True)[1]
    if np.bincount(blocks).max() > len(sample.train):
        return sample
    train, test = split_groups(blocks, sample.seed, len(sample.train))
    return replace(sample, train=train, test=test, groups=blocks, notes=(*sample.notes, drift_note(blocks)))


def _with_warnings(sample: Sample) -> Sample:
    notes, warnings = [note for note in sample.notes if note not in sample.warnings], row_notes(sample)
    return replace(sample, notes=(*notes, *warnings), warnings=tuple(warnings))


def _labelled_part(sample: Sample, split_again: bool) -> Sample:
    """The factors that have enough labels to be scored, and the rows that have a label for one of them."""
    enough, notes = sample.labelled >= MIN_ROWS, [gap_note(sample)]
    too_few = f"too few rows have labels: scoring needs {MIN_ROWS}, with 2 on each side of the split"
    if not enough.any():
        raise TooFewLabels(f"{too_few}, and no factor has more than {sample.labelled.max()}")
    if not enough.all():
        notes.append(f"Factors with fewer than {MIN_ROWS} labels are left out: {sample.names(~enough)}.")
    sample = sample.with_factors(enough)
    labelled = np.asarray(sample.known.any(axis=1))
    sample = sample.with_rows(*(rows[labelled[rows]] for rows in (sample.train, sample.test)))
    if sample.groups is not None:
        sample = replace(sample, groups=np.unique(sample.groups, return_inverse=True)[1])
    if split_again:
        train, test = split(len(sample), sample.seed, None, sample.groups)
        sample = replace(sample, train=train, test=test)
    if min(len(sample.train), len(sample.test)) < 2:
        raise TooFewLabels(f"{too_few}, and the sides have {len(sample.train)} and {len(sample.test)}")
    return replace(sample, notes=(*sample.notes, *notes), unlabelled=len(labelled) - len(sample))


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
    if hasattr(codes, "iloc") and hasattr(factors, "iloc"):
        first, second = codes.index, factors.index
        if not first.equals(second) and first.is_unique and first.isin(second).all():
            raise DisentError(
                "codes and factors have the same index in different orders, and rows are paired by position; "
                "pass factors.loc[codes.index], or reset both indexes"
            )
