"""Notes and reasons that several metrics share. A report keeps one copy of each note."""

import numpy as np

from disent.metrics.base import Undefined
from disent.metrics.inputs.limits import MAX_CLASS_ROWS
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, varies

ONE_CODE = "it compares codes, and there is only one"
ONE_FACTOR = "it compares factors, and there is only one"
NO_CODE = "every code is constant"


def require_varied(sample: Sample, factors: np.ndarray) -> None:
    """Raise unless each column of (n, d) `factors` varies on both sides of the split."""
    for part, rows in [("training", sample.train), ("test", sample.test)]:
        if (constant := ~varies(factors[rows])).any():
            raise Undefined(
                f"the {part} rows hold a single value of {sample.names(constant)}; are the rows sorted, or too few?"
            )


def unordered_factors(sample: Sample) -> np.ndarray:
    """(d,) mask of the categorical and periodic factors. Two classes lie on a line in either order."""
    binary = np.array(sample.discrete) & (sample.factors.max(axis=0) < 2)
    return np.isin(sample.kinds, ["categorical", "periodic"]) & ~binary


def unordered_note(sample: Sample) -> list[str]:
    unordered = unordered_factors(sample)
    if not unordered.any():
        return []
    return [
        f"Categorical or periodic factors ({sample.names(unordered)}) are read as numbers on a line by mcc, r2 and "
        "sap_continuous, so a perfect code for one can score low there."
    ]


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


def require_class_rows(sample: Sample, classes: int) -> None:
    """For classifiers that hold a value for each row and class."""
    if classes * len(sample) > MAX_CLASS_ROWS:
        raise Undefined(f"rows × classes is past the limit of {MAX_CLASS_ROWS:,}; score a random subset of the rows")
