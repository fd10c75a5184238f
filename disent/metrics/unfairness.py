"""Unfairness: how far a classifier's predictions of one factor move when another factor is intervened on."""

import math

import numpy as np

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import ONE_FACTOR, binned_note, require_class_rows
from disent.metrics.sample import Intervene, Sample

EXAMPLES = 100  # factor vectors, in each of which the sensitive factor takes every class in turn
NO_INTERVENTIONS = (
    "it needs true interventions: data with an image for every combination of the factors, arrays with exactly one "
    "row for each, or encode= in disent.score"
)


@metric(
    {
        "unfairness": About(
            "Unfairness",
            "does changing one factor move the prediction of another?",
            chance=None,
            perfect=0.0,
            higher_is_better=False,
        )
    },
    source="Locatello et al., 2019",
    min_rows=20,
    predictive=["unfairness"],
)
def unfairness(sample: Sample) -> Result:
    from disent.metrics.solvers.boosting import SETTINGS, predict_classes

    d = len(sample.factor_names)
    if d < 2:
        raise Undefined(ONE_FACTOR)
    if sample.held_out:
        raise Undefined("true interventions range over the whole grid, so they cannot keep to held-out rows")
    intervene = sample.intervene or _look_up_in_grid(sample)
    train, test = sample.capped_split()
    examples = np.resize(test, EXAMPLES)
    donors = [np.unique(column, return_index=True)[1] for column in sample.labels.T]  # a row of each class
    counts = [len(rows) for rows in donors]
    require_class_rows(sample, max(counts), rows=len(train) + EXAMPLES * sum(counts))
    codes = [intervene(np.tile(examples, len(rows)), j, np.repeat(rows, EXAMPLES)) for j, rows in enumerate(donors)]

    predicted = predict_classes(sample.codes[train], sample.labels[train], np.concatenate(codes), sample.seed)
    by_class = predicted.T.reshape(d, -1, EXAMPLES)  # (target, the classes of each sensitive factor in turn, examples)
    pairs = np.array([list(map(_total_variation, np.split(each, np.cumsum(counts)[:-1]))) for each in by_class])
    by_target = (pairs.sum(axis=1) - pairs.diagonal()) / (d - 1)
    return Result(
        {"unfairness": by_target.mean()},
        per_factor={"unfairness": by_target},
        settings={**SETTINGS, "examples": EXAMPLES},
        notes=[*binned_note(sample), "unfairness is 0 for constant codes too: read it beside downstream or dci."],
    )


def _total_variation(predicted: np.ndarray) -> float:
    """(sensitive classes, examples) -> the mean distance of each class's histogram from the pooled one.

    >>> _total_variation(np.array([[0, 0, 0, 1], [0, 1, 1, 1]]))
    0.25
    """
    counts = np.array([np.bincount(row, minlength=predicted.max() + 1) for row in predicted])
    return float(np.abs(counts - counts.mean(axis=0)).sum() / predicted.size / 2)


def _look_up_in_grid(sample: Sample) -> Intervene:
    """Rows that are a full grid already hold the codes of every intervention."""
    classes = np.array([np.unique(column, return_inverse=True)[1] for column in sample.factors.T])  # (d, n)
    sizes = (classes.max(axis=1) + 1).tolist()
    if math.prod(sizes) != len(sample):
        raise Undefined(NO_INTERVENTIONS)
    grid = np.full(sizes, -1)
    grid[tuple(classes)] = np.arange(len(sample))
    if grid.min() < 0:
        raise Undefined(NO_INTERVENTIONS)

    def intervene(rows: np.ndarray, factor: int, donors: np.ndarray) -> np.ndarray:
        wanted = classes[:, rows]
        wanted[factor] = classes[factor, donors]
        return np.asarray(sample.codes[grid[tuple(wanted)]])

    return intervene
