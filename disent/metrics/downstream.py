"""Downstream accuracy: how well boosted trees name each factor's class, from 10 to 10,000 labelled rows."""

import math
from functools import partial

import numpy as np

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import binned_note, require_class_rows, unseen_note
from disent.metrics.sample import Sample

SIZES = {f"downstream_{rows}": rows for rows in (10, 100, 1000, 10_000)}
EFFICIENCY = "downstream_efficiency"


@metric(
    {
        key: About(
            f"Downstream ({rows:,} labels)",
            f"how often do trees that saw {rows:,} labels name a factor's class?",
            chance=None,
        )
        for key, rows in SIZES.items()
    }
    | {
        EFFICIENCY: About(
            "Downstream efficiency", "how near do 100 labels come to 10,000?", (0, math.inf), chance=None, perfect=None
        )
    },
    source="Locatello et al., 2019",
    min_rows=20,
    predictive=[*SIZES, EFFICIENCY],
    gaps=True,
)
def downstream(sample: Sample) -> Result:
    from disent.metrics.solvers.boosting import SETTINGS

    fewest = sample.known[sample.train].sum(axis=0).min()
    result = Result({}, settings=dict(SETTINGS), notes=binned_note(sample) + unseen_note(sample))
    for key, size in SIZES.items():
        if size > fewest:
            result.reasons[key] = f"there are only {fewest:,} training rows"
            continue
        result.per_factor[key] = sample.by_factor(partial(_accuracies, size=size))
        result.scores[key] = np.mean(result.per_factor[key])

    if reason := result.reasons.get("downstream_10000"):
        result.reasons[EFFICIENCY] = reason
    elif not result.scores["downstream_10000"]:
        result.reasons[EFFICIENCY] = "it divides by downstream_10000, which is 0"
    else:
        result.scores[EFFICIENCY] = result.scores["downstream_100"] / result.scores["downstream_10000"]
        result.notes.append(f"{EFFICIENCY} is near 1 for useless codes too: read it beside downstream_10000.")
    return result


def _accuracies(sample: Sample, size: int) -> np.ndarray:
    from disent.metrics.solvers.boosting import predict_classes

    train, test = sample.capped_split()
    if not len(test):
        raise Undefined(f"no test row has a label for {sample.factor_names[0]}")
    require_class_rows(sample, sample.labels.max() + 1, rows=len(train) + len(test))
    predicted = predict_classes(
        sample.codes[train[:size]], sample.labels[train[:size]], sample.codes[test], sample.seed
    )
    return np.asarray((predicted == sample.labels[test]).mean(axis=0))
