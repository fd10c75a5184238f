"""Separated attribute predictability: how far the best single code for each factor leads the second best."""

import warnings

import numpy as np

from disent.metrics.base import About, Result, Undefined, metric
from disent.metrics.caveats import (
    ONE_CODE,
    binned_note,
    require_moderate_scale,
    require_varied,
    scale_note,
    unordered_note,
    unseen_note,
)
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import correlation, top_gap

C = 0.01


@metric(
    {
        "sap": About("SAP", "does one latent classify each factor better than any other does?"),
        "sap_continuous": About(
            "SAP (continuous)", "does one latent correlate with each factor more than any other does?"
        ),
    },
    source="Kumar, Sattigeri and Balakrishnan, 2018",
    min_rows=20,
    predictive=["sap"],
    gaps=True,
)
def sap(sample: Sample) -> Result:
    if len(sample.code_names) < 2:
        raise Undefined(ONE_CODE)
    require_varied(sample, sample.values)
    notes = binned_note(sample) + unseen_note(sample) + scale_note(sample) + unordered_note(sample)
    result = Result({}, settings={"C": C}, notes=notes)
    try:
        result.matrices["sap"] = sample.by_factor(_accuracies)
    except Undefined as reason:
        result.reasons["sap"] = str(reason)
    result.matrices["sap_continuous"] = sample.by_factor(_squared_correlations)
    result.per_factor = {key: top_gap(matrix) for key, matrix in result.matrices.items()}
    result.scores = {key: gaps.mean() for key, gaps in result.per_factor.items()}
    return result


def _squared_correlations(sample: Sample) -> np.ndarray:
    return correlation(sample.codes[sample.train], sample.values[sample.train]) ** 2


def _accuracies(sample: Sample) -> np.ndarray:
    from sklearn.svm import LinearSVC

    require_moderate_scale(sample)
    require_varied(sample, sample.labels)
    train, test, svm = sample.train, sample.test, LinearSVC(C=C, class_weight="balanced", dual=False)
    matrix = np.empty((len(sample.code_names), len(sample.factor_names)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # on many classes or slow convergence, which the notes cover
        for code, factor in np.ndindex(matrix.shape):
            column, labels = sample.codes[:, [code]], sample.labels[:, factor]
            matrix[code, factor] = np.mean(svm.fit(column[train], labels[train]).predict(column[test]) == labels[test])
    return matrix
