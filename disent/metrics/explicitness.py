"""Explicitness: how well a linear classifier ranks the rows of each class above the rest."""

import numpy as np

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import binned_note, require_class_rows, require_varied, unseen_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize
from disent.metrics.solvers.logistic import ITERATIONS, fit_logistic


@metric(
    {"explicitness": About("Explicitness", "can a linear classifier pick out each class?", chance=0.5)},
    source="Ridgeway and Mozer, 2018",
    min_rows=20,
    predictive=["explicitness"],
    gaps=True,
)
def explicitness(sample: Sample) -> Result:
    areas = sample.by_factor(_areas)
    return Result(
        {"explicitness": areas.mean()},
        per_factor={"explicitness": areas},
        settings={"C": 1.0, "max_iterations": ITERATIONS},
        notes=binned_note(sample) + unseen_note(sample),
    )


def _areas(sample: Sample) -> np.ndarray:
    from sklearn.metrics import roc_auc_score

    require_varied(sample, sample.labels)
    require_class_rows(sample, sample.labels.max() + 1)
    codes = standardize(sample.codes, sample.train)
    train, test = codes[sample.train], codes[sample.test]
    areas = np.empty(len(sample.factor_names))
    for factor, labels in enumerate(sample.labels.T):
        model = fit_logistic(train, labels[sample.train])
        members = labels[sample.test, None] == model.classes  # (test rows, classes)
        tested = members.any(axis=0)
        if not tested.any():
            raise Undefined(f"no class of {sample.factor_names[factor]} is in both the training and the test rows")
        areas[factor] = roc_auc_score(members[:, tested], model.log_probabilities(test)[:, tested])
    return areas
