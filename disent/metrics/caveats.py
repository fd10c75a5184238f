"""Notes and reasons that several metrics share. A report keeps one copy of each note."""

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.inputs.limits import MAX_CLASS_ROWS
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, divide, varies

ONE_CODE = "it compares codes, and there is only one"
ONE_FACTOR = "it compares factors, and there is only one"
NO_CODE = "every code is constant"
FEW_ROWS, FEW_ROWS_A_CLASS, FEW_GROUPS = 200, 10, 20


def row_notes(sample: Sample) -> list[str]:
    """What is amiss with the rows, whichever metrics are chosen."""
    notes = []
    if evidence := describe_repeats(sample):
        outcome = "Each stays on one side of the split with its repeats"
        if sample.repeats_cross:
            outcome = "The split or the groups that were asked for part them, so scores can reward memorising"
        notes.append(f"{evidence}. {outcome}.")
    if evidence := describe_outliers(sample):
        notes.append(f"{evidence}. That can move scores such as mig and r2; the audit has a finding if it does.")
    classes = np.where(sample.discrete, sample.labels.max(axis=0) + 1, 1)
    needed = np.maximum(FEW_ROWS, FEW_ROWS_A_CLASS * classes)
    if sample.labelled[j := (sample.labelled / needed).argmin()] < needed[j]:
        rows, name = sample.labelled[j], sample.factor_names[j]
        purpose = f" for the {classes[j]} classes of {name}" if rows >= FEW_ROWS else f" for {name}" * sample.has_gaps
        notes.append(
            f"{rows} rows are too few{purpose}: noise can score well above 0, and a good code well below 1. "
            "The audit measures chance at this size."
        )
    if sample.groups is not None and (count := sample.groups.max() + 1) < FEW_GROUPS:
        notes.append(f"{count} groups are too few to show whether codes follow a factor that is constant in each.")
    return notes


def gap_note(sample: Sample) -> str:
    counts = ", ".join(f"{name} {rows:,}" for name, rows in zip(sample.factor_names, sample.labelled, strict=True))
    return f"Each factor is scored on those of the {len(sample):,} rows that have its label: {counts}."


def describe_repeats(sample: Sample) -> str | None:
    """A sentence on the repeated rows, if there are many."""
    if sample.repeats is None:
        return None
    return (
        f"{len(sample) - sample.distinct:,} of the {len(sample):,} rows repeat another, with the same or nearly the "
        "same factors and codes"
    )


def describe_outliers(sample: Sample) -> str | None:
    """A sentence that names the outlying rows, and the most extreme value."""
    rows = np.flatnonzero(sample.outliers)
    if not len(rows):
        return None
    worst = (-np.inf, "")
    for name, column in zip(sample.code_names + sample.factor_names, (*sample.codes.T, *sample.values.T), strict=True):
        low, high = np.nanmin(column[~sample.outliers]), np.nanmax(column[~sample.outliers])
        row = rows[np.nan_to_num(np.maximum(low - column[rows], column[rows] - high)).argmax()]
        if high > low and (excess := max(low - column[row], column[row] - high) / (high - low)) > worst[0]:
            usual = f"and otherwise from {low:.3g} to {high:.3g}"
            worst = excess, f": {name} is {column[row]:.4g} at row {sample.row_numbers[row]}, {usual}"
    which = ", ".join(map(str, np.sort(sample.row_numbers[rows])[:5])) + (
        f" and {len(rows) - 5} more" if len(rows) > 5 else ""
    )
    subject = f"Row {which} is an outlier" if len(rows) == 1 else f"Rows {which} are outliers"
    return f"{subject}, counting from 0{worst[1]}"


def require_varied(sample: Sample, factors: np.ndarray, in_test: bool = True) -> None:
    """Raise unless each column of (n, d) `factors` varies in the training rows, and `in_test`. A gap is NaN."""
    if (untested := ~sample.known[sample.test].any(axis=0)).any():
        raise Undefined(f"no test row has a label for {sample.names(untested)}")
    parts = ("seen", "held-out") if sample.held_out else ("training", "test")
    for part, rows in zip(parts, [sample.train, sample.test] if in_test else [sample.train], strict=False):
        if (constant := ~varies(factors[rows])).any():
            doubt = "" if sample.held_out else "; are the rows sorted, or too few?"
            raise Undefined(f"the {part} rows hold a single value of {sample.names(constant)}{doubt}")


def require_entropy(sample: Sample) -> None:
    """For scores that divide by each factor's entropy."""
    if not sample.entropies.all():
        raise Undefined(f"the rows hold a single value of {sample.names(sample.entropies == 0)}")


def unordered_factors(sample: Sample) -> np.ndarray:
    """(d,) mask of the categorical and periodic factors. Two classes lie on a line in either order."""
    binary = np.array(sample.discrete) & (sample.labels.max(axis=0) < 2)
    return np.isin(sample.kinds, ["categorical", "periodic"]) & ~binary


def describe_unordered(sample: Sample) -> str | None:
    """A sentence on the factors that a straight line cannot fit."""
    why = {"categorical": "its classes have no order", "periodic": "it wraps around"}
    chosen = np.flatnonzero(unordered_factors(sample))
    parts = [f"{sample.factor_names[j]} ({why[sample.kinds[j]]})" for j in chosen[:4]]
    more = f" or {len(chosen) - 4} more" * (len(chosen) > 4)
    which = " or ".join(parts) + more
    return f"Some scores fit a straight line to each factor, which does not suit {which}" if which else None


def unordered_note(sample: Sample) -> list[str]:
    evidence = describe_unordered(sample)
    return [f"{evidence}. A perfect code can then score low on mcc, r2, ridge and sap_continuous."] if evidence else []


def binned_note(sample: Sample) -> list[str]:
    if all(sample.discrete):
        return []
    names = sample.names(~np.array(sample.discrete))
    return [f"Metrics that need classes cut continuous factors ({names}) into {BINS} bins of equal width."]


def unseen_share(sample: Sample) -> np.ndarray:
    """(d,) the share of each discrete factor's test rows whose class is in no training row."""
    train, test = sample.labels[sample.train].T, sample.labels[sample.test].T
    unseen = [np.isin(tested, np.append(seen, -1), invert=True).sum() for seen, tested in zip(train, test, strict=True)]
    return np.asarray(divide(np.array(unseen), (test >= 0).sum(axis=1)) * sample.discrete)


def unseen_note(sample: Sample) -> list[str]:
    """Whether a classifier is tested on classes that it was never shown."""
    many = unseen_share(sample) > 0.01
    if not many.any():
        return []
    if sample.held_out:
        return [f"Some classes of {sample.names(many)} are held out whole, and a classifier cannot predict those."]
    return [f"Some classes of {sample.names(many)} are in the test rows only; are the rows sorted, or too few?"]


def scale_note(sample: Sample) -> list[str]:
    largest = sample.spread.max()
    if largest == 0 or 0.2 <= largest <= 5:
        return []
    return [
        f"beta_vae, factor_vae and sap depend on the codes' scale and expect about 1, but the largest standard "
        f"deviation is {largest:.3g}."
    ]


def require_moderate_scale(sample: Sample) -> None:
    """For classifiers on raw codes, whose solvers stall or overflow long before float64 does."""
    if (largest := max(sample.codes.max(), -sample.codes.min())) > 1e6:
        raise Undefined(f"it fits a classifier to the raw codes, which reach {largest:.3g}; standardise them first")


def require_class_rows(sample: Sample, classes: int, rows: int | None = None) -> None:
    """For classifiers that hold a value for each row and class."""
    if classes * (rows or len(sample)) > MAX_CLASS_ROWS:
        raise Undefined(f"rows × classes is past the limit of {MAX_CLASS_ROWS:,}; score a random subset of the rows")
