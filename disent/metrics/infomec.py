"""InfoMEC: modularity, compactness and explicitness in terms of normalised mutual information."""

import numpy as np

from disent.metrics.base import AT_MOST_ONE, About, Result, Undefined, metric
from disent.metrics.caveats import NO_CODE, ONE_FACTOR, binned_note, require_class_rows, require_entropy
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import divide, standardize
from disent.metrics.solvers.logistic import fit_logistic
from disent.metrics.solvers.neighbours import neighbour_information

NEIGHBOURS = 10
FEWEST_ROWS = 4 * NEIGHBOURS
ACTIVE_RANGE = 1 / 20


@metric(
    {
        "info_m": About("InfoM", "is each latent's information about one factor?", chance=None),
        "info_c": About("InfoC", "is each factor's information in one latent?", chance=None),
        "info_e": About("InfoE", "how much of each factor can a linear classifier read?", AT_MOST_ONE),
    },
    source="Hsu, Dorrell, Whittington, Wu and Finn, 2023",
    min_rows=FEWEST_ROWS,
    gaps=True,
)
def infomec(sample: Sample) -> Result:
    if not sample.spread.any():
        raise Undefined(NO_CODE)
    if sample.repeats is not None and not sample.repeats_cross:  # a repeat would be its own row's nearest neighbour
        sample = sample.without_repeats()
        if (rows := sample.labelled.min()) < FEWEST_ROWS:
            raise Undefined(f"too few rows: infomec needs {FEWEST_ROWS} that do not repeat, and there are {rows}")
    require_entropy(sample)
    require_class_rows(sample, sample.labels.max() + 1)
    nmi, rows = sample.by_factor(_information) / sample.entropies, sample.labelled.min()
    ranges = np.ptp(sample.codes, axis=0)
    active = nmi[ranges > ACTIVE_RANGE * ranges.max()]

    settings = {"neighbours": NEIGHBOURS, "active_range": ACTIVE_RANGE, "active_codes": len(active)}
    result = Result({}, {"normalized_mutual_information": nmi}, settings=settings, notes=binned_note(sample))
    if any(2 * len(np.unique(column)) < len(column) for column in sample.codes.T[sample.spread > 0]):
        result.notes.append("Some codes have many tied values, which info_m and info_c order at random, by the seed.")
    if active.shape[1] < 2:
        result.reasons["info_m"] = ONE_FACTOR
    else:
        result.scores["info_m"] = _focus(active.T).mean()
    if len(active) < 2:
        result.reasons["info_c"] = "it compares active codes, and there is only one"
    else:
        result.per_factor["info_c"] = _focus(active)
    if np.count_nonzero(sample.spread) >= rows - 1:
        result.reasons["info_e"] = "it is measured on the rows it was fitted to, and this many codes fit any labels"
    else:
        result.per_factor["info_e"] = sample.by_factor(_explicitness)
        if 10 * np.count_nonzero(sample.spread) * (sample.labels.max() + 1) > rows:
            result.notes.append("info_e is measured on the rows it was fitted to; with so few, noise scores above 0.")
    result.scores.update({key: values.mean() for key, values in result.per_factor.items()})
    return result


def _information(sample: Sample) -> np.ndarray:
    return neighbour_information(standardize(sample.codes), sample.labels, NEIGHBOURS, sample.seed)


def _explicitness(sample: Sample) -> np.ndarray:
    codes = standardize(sample.codes)
    return np.array([_explained(codes, labels) for labels in sample.labels.T])


def _focus(matrix: np.ndarray) -> np.ndarray:
    """Each column's largest share, mapped so that an even spread is 0. So is a column with nothing in it."""
    even = 1 / len(matrix)
    return np.where(matrix.any(axis=0), (divide(matrix.max(axis=0), matrix.sum(axis=0)) - even) / (1 - even), 0.0)


def _explained(codes: np.ndarray, labels: np.ndarray) -> float:
    model = fit_logistic(codes, labels, penalty=0, balanced=True)
    own = model.log_probabilities(codes)[np.arange(len(labels)), np.searchsorted(model.classes, labels)]
    own = np.maximum(own, np.log(np.finfo(float).eps))  # as scikit-learn's log_loss, which bounds an outlier's cost
    return float(1 + own.mean() / np.log(len(model.classes)))  # without codes, balanced classes are equally likely
