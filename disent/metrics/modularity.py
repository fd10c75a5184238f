"""Modularity: whether each code carries information about one factor at most."""

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import ONE_FACTOR, binned_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import BINS, divide


@metric(
    {"modularity": About("Modularity", "does each latent hold information on only one factor?", chance=None)},
    source="Ridgeway and Mozer, 2018",
    min_rows=BINS,
    quick=True,
    gaps=True,
)
def modularity(sample: Sample) -> Result:
    d = len(sample.factor_names)
    if d < 2:
        raise Undefined(ONE_FACTOR)
    squares = sample.mutual_information**2
    largest = squares.max(axis=1)
    per_code = (1 - divide(squares.sum(axis=1) - largest, largest * (d - 1))) * (largest > 0)
    return Result(
        {"modularity": per_code.mean()},
        {"mutual_information": sample.mutual_information},
        settings={"bins": BINS},
        notes=binned_note(sample),
    )
