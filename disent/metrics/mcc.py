"""Mean correlation coefficient: the best one-to-one matching of codes to factors."""

import numpy as np

from disent.metrics.base import About, Result, metric
from disent.metrics.caveats import unordered_note
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import correlation, ranks


@metric(
    {
        "mcc_pearson": About("MCC (Pearson)", "does each factor have a latent that follows it in a straight line?"),
        "mcc_spearman": About("MCC (Spearman)", "does each factor have a latent that rises or falls with it?"),
    },
    source="Hyvärinen and Morioka, 2016",
    quick=True,
    gaps=True,
)
def mcc(sample: Sample) -> Result:
    from scipy.optimize import linear_sum_assignment

    m, d = len(sample.code_names), len(sample.factor_names)
    result = Result({}, settings={"pairs": min(m, d)}, notes=unordered_note(sample))
    if m < d:
        result.notes.append(f"mcc matches only {m} of the {d} factors, one for each code, and ignores the others.")
    pearson = sample.by_factor(lambda part: correlation(part.codes, part.values))
    spearman = sample.by_factor(lambda part: correlation(ranks(part.codes), ranks(part.values)))
    for name, matrix in [("pearson", pearson), ("spearman", spearman)]:
        codes, factors = linear_sum_assignment(matrix, maximize=True)
        matched = np.full(d, np.nan)
        matched[factors] = matrix[codes, factors]
        result.scores[f"mcc_{name}"] = matched[factors].mean()
        result.per_factor[f"mcc_{name}"] = matched
        result.matrices[f"{name}_correlation"] = matrix
    return result
