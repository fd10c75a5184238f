"""Disentanglement, completeness and informativeness, from the importances of boosted trees."""

from functools import partial

import numpy as np

from disent.metrics.base import AT_MOST_ONE, About, Result, metric
from disent.metrics.caveats import ONE_CODE, ONE_FACTOR, require_class_rows, require_varied, unseen_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import entropy, r_squared, standardize


@metric(
    {
        "dci_disentanglement": About("DCI disentanglement", "does each latent help to predict only one factor?"),
        "dci_completeness": About("DCI completeness", "is each factor predicted from only one latent?"),
        "dci_informativeness": About(
            "DCI informativeness", "how well do boosted trees predict the factors?", AT_MOST_ONE, chance=None
        ),
    },
    source="Eastwood and Williams, 2018",
    min_rows=20,
    predictive=["dci_informativeness"],
    gaps=True,
)
def dci(sample: Sample) -> Result:
    return boosted(sample)


def boosted(sample: Sample, stages: int | None = None) -> Result:
    """With fewer `stages` than the published 100, it is a rough estimate."""
    from disent.metrics.solvers.boosting import SETTINGS, STAGES

    require_varied(sample, sample.factors, in_test=not sample.held_out)
    found = sample.by_factor(partial(_boost, stages=stages or STAGES))
    result = reduce_importance(found[:-1])
    result.scores["dci_informativeness"], result.per_factor["dci_informativeness"] = found[-1].mean(), found[-1]
    result.settings, result.notes = dict(SETTINGS), unseen_note(sample)
    return result


def _boost(sample: Sample, stages: int) -> np.ndarray:
    """(m + 1, d) each code's importance for each factor, and in the last row the factor's informativeness."""
    from disent.metrics.solvers.boosting import Booster, map_threads

    trees = np.where(sample.discrete, sample.labels.max(axis=0) + 1, 1)
    require_class_rows(sample, trees.max())
    train, test = sample.train, sample.test
    booster = Booster(sample.codes, train, test, sample.seed)

    def fit(factor: int) -> tuple[np.ndarray, float]:
        if sample.discrete[factor]:
            importance, predicted = booster.classify(sample.labels[train, factor], stages)
            return importance, np.mean(predicted == sample.labels[test, factor])
        target = standardize(sample.factors[:, [factor]], train)[:, 0]
        importance, predicted = booster.regress(target[train], stages)
        return importance, float(r_squared(target[test], predicted, sample.held_out))

    return np.array([np.append(*each) for each in map_threads(fit, trees.tolist())]).T


def reduce_importance(importance: np.ndarray) -> Result:
    """Disentanglement and completeness of a (codes, factors) matrix.

    >>> {key: float(value) for key, value in reduce_importance(np.array([[0.5, 0.5], [0, 0]])).scores.items()}
    {'dci_disentanglement': 0.0, 'dci_completeness': 1.0}
    """
    result = Result({}, {"dci_importance": importance})
    for key, axis, alone in [("dci_disentanglement", 1, ONE_FACTOR), ("dci_completeness", 0, ONE_CODE)]:
        weights = importance.sum(axis=axis)
        if importance.shape[axis] < 2:
            result.reasons[key] = alone
        elif not weights.any():
            result.reasons[key] = "no code has any importance for any factor"
        else:
            focus = 1 - entropy(importance, axis) / np.log(importance.shape[axis])
            result.scores[key] = np.average(focus, weights=weights)
            if axis == 0:
                result.per_factor[key] = np.where(weights > 0, focus, np.nan)
    return result
