"""Notes and reasons that several metrics share. A report keeps one copy of each note."""

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.inputs.limits import MAX_CLASS_ROWS
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, varies

ONE_CODE = "it compares codes, and there is only one"
ONE_FACTOR = "it compares factors, and there is only one"
NO_CODE = "every code is constant"
FEW_ROWS, FEW_ROWS_A_CLASS, FEW_GROUPS = 200, 10, 20


def row_notes(sample: Sample) -> list[str]:
    """What is amiss with the rows, whichever metrics are chosen."""
    notes = []
    if evidence := describe_repeats(sample):
        notes.append(
            f"{evidence}. The published scores take rows to be independent, so they can reward memorising; give "
            "groups to keep related rows on one side of the split."
        )
    if evidence := describe_outliers(sample):
        notes.append(f"{evidence}. That can move scores such as mig and r2; the audit has a finding if it does.")
    classes = np.where(sample.discrete, sample.labels.max(axis=0) + 1, 1)
    if len(sample) < max(FEW_ROWS, FEW_ROWS_A_CLASS * classes.max()):
        purpose = (
            ""
            if len(sample) < FEW_ROWS
            else f" for the {classes.max()} classes of {sample.factor_names[classes.argmax()]}"
        )
        notes.append(
            f"{len(sample)} rows are too few{purpose}: noise can score well above 0, and a good code well below 1. "
            "The audit measures chance at this size."
        )
    if sample.groups is not None and (count := sample.groups.max() + 1) < FEW_GROUPS:
        notes.append(f"{count} groups are too few to show whether codes follow a factor that is constant in each.")
    return notes


def describe_repeats(sample: Sample) -> str | None:
    """A sentence on the repeated rows, unless the groups already hold them together."""
    if sample.repeats is None:
        return None
    if sample.groups is not None and len(np.unique(sample.repeats * len(sample) + sample.groups)) == sample.distinct:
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
        low, high = column[~sample.outliers].min(), column[~sample.outliers].max()
        row = rows[np.maximum(low - column[rows], column[rows] - high).argmax()]
        if high > low and (excess := max(low - column[row], column[row] - high) / (high - low)) > worst[0]:
            worst = excess, f": {name} is {column[row]:.4g} at row {row}, and otherwise from {low:.3g} to {high:.3g}"
    which = ", ".join(map(str, rows[:5])) + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")
    subject = f"Row {which} is an outlier" if len(rows) == 1 else f"Rows {which} are outliers"
    return f"{subject}, counting from 0{worst[1]}"


def require_varied(sample: Sample, factors: np.ndarray, in_test: bool = True) -> None:
    """Raise unless each column of (n, d) `factors` varies in the training rows, and `in_test`."""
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
    binary = np.array(sample.discrete) & (sample.factors.max(axis=0) < 2)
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


def unseen_note(sample: Sample) -> list[str]:
    """Whether a classifier is tested on classes that it was never shown."""
    unseen = [np.isin(column[sample.test], column[sample.train], invert=True).mean() for column in sample.labels.T]
    many = (np.array(unseen) > 0.01) & sample.discrete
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
