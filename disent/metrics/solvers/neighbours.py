"""Ross's (2014) nearest-neighbour estimate of the information that a real number carries about a class.

In one dimension a point's k nearest neighbours are a run of its sorted class, so no search tree is needed.
"""

import numpy as np


def neighbour_information(codes: np.ndarray, labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    """(n, m) standardised codes and (n, d) labels -> (m, d) nats."""
    jitter = 1e-10 * np.random.default_rng(seed).standard_normal(len(codes))  # the estimator assumes no ties
    matrix = np.zeros((codes.shape[1], labels.shape[1]))
    for code in np.flatnonzero(codes.any(axis=0)):
        values = codes[:, code] + jitter
        order = np.argsort(values)
        matrix[code] = [_information(values[order], column[order], k) for column in labels.T]
    return matrix


def _information(values: np.ndarray, labels: np.ndarray, k: int) -> float:
    """`values` is sorted."""
    from scipy.special import digamma

    shared = np.bincount(labels)[labels] > 1
    values, labels = values[shared], labels[shared]
    if not len(values):
        return 0.0
    terms = 0.0
    by_class = np.argsort(labels.astype(np.uint16), kind="stable")
    for places in np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1):
        size = len(places)
        neighbours = min(k, size - 1)
        terms += size * (digamma(neighbours) - digamma(size)) - digamma(_closer(values, places, neighbours)).sum()
    # The estimator's definition includes this floor: information cannot be negative.
    return max(0.0, float(digamma(len(values)) + terms / len(values)))


def _closer(values: np.ndarray, places: np.ndarray, k: int) -> np.ndarray:
    """For each of values[places], how many of all the values, itself included, are closer than its k-th neighbour."""
    own, index = values[places], np.arange(len(places))
    starts = np.clip(index - np.arange(k + 1)[:, None], 0, len(own) - k - 1)  # (k + 1, size) runs that hold the point
    first = starts[np.maximum(own - own[starts], own[starts + k] - own).argmin(axis=0), index]
    below, above = own - own[first], own[first + k] - own
    radius = np.maximum(below, above)
    # The k-th neighbour's own place bounds its side, so rounding cannot count it in.
    low = np.where(below == radius, places[first] + 1, np.searchsorted(values, own - radius, side="right"))
    high = np.where(above == radius, places[first + k], np.searchsorted(values, own + radius))
    return np.maximum(high - low, 1)
