"""Separated attribute predictability: how far the best single code for each factor leads the second best."""

import numpy as np

from disent.metrics.base import UNIT, Result, Undefined, metric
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
from disent.metrics.solvers.svm import fit_lines, predict

C = 0.01


@metric({"sap": UNIT, "sap_continuous": UNIT}, source="Kumar, Sattigeri and Balakrishnan, 2018", min_rows=20)
def sap(sample: Sample) -> Result:
    if len(sample.code_names) < 2:
        raise Undefined(ONE_CODE)
    require_varied(sample, sample.values)
    notes = binned_note(sample) + unseen_note(sample) + scale_note(sample) + unordered_note(sample)
    result = Result({}, settings={"C": C}, notes=notes)
    try:
        result.matrices["sap"] = _accuracies(sample)
    except Undefined as reason:
        result.reasons["sap"] = str(reason)
    result.matrices["sap_continuous"] = correlation(sample.codes[sample.train], sample.values[sample.train]) ** 2
    result.per_factor = {key: top_gap(matrix) for key, matrix in result.matrices.items()}
    result.scores = {key: gaps.mean() for key, gaps in result.per_factor.items()}
    return result


def _accuracies(sample: Sample) -> np.ndarray:
    require_moderate_scale(sample)
    require_varied(sample, sample.labels)
    matrix = np.empty((len(sample.code_names), len(sample.factor_names)))
    for code, column in enumerate(sample.codes.T):
        train = sample.train[np.argsort(column[sample.train])]
        for factor, labels in enumerate(sample.labels.T):
            classes, lines = fit_lines(column[train], labels[train], C)
            matrix[code, factor] = np.mean(classes[predict(lines, column[sample.test])] == labels[sample.test])
    return matrix
