"""Predict factors from other columns with three cheap models, and measure the errors on held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from disent.factors import Kind
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import ranks, standardize
from disent.metrics.solvers.ridge import ridge_predictions

SOLVED = 0.002  # with less error than this, no dearer model is tried
NEIGHBOURS = (1, 4, 16)
NEIGHBOUR_COLUMNS = 12  # beyond this, neighbours are slow to find and far away
MAX_INPUTS = 2048


class Decoder:
    """Errors are shares of a factor's variance: 0 is exact, and 1 is no better than its mean."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.train, self.test = sample, sample.train, sample.test
        self.targets = [_target(column, kind) for column, kind in zip(sample.values.T, sample.kinds, strict=True)]

    def errors(self, inputs: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
        """The least error that any model reaches for each wanted factor, from (rows, k) inputs, best first."""
        inputs, errors = standardize(inputs[:, :MAX_INPUTS]), np.ones(len(wanted))
        for model in (self.linear, self._discriminant, self._nearest):
            if inputs.any() and len(unsolved := np.flatnonzero(errors > SOLVED)):
                errors[unsolved] = np.minimum(errors[unsolved], model(inputs, [wanted[i] for i in unsolved.tolist()]))
        return errors

    def linear(self, inputs: np.ndarray, wanted: Sequence[int]) -> list[float]:
        """Ridge regression, which undoes a linear mixture exactly."""
        targets = [self.targets[j] for j in wanted]
        predicted = ridge_predictions(inputs[self.train], [each[self.train] for each in targets], inputs[self.test])[0]
        return list(map(self._error, targets, predicted))

    def _discriminant(self, x: np.ndarray, wanted: Sequence[int]) -> list[float]:
        """Linear discriminant analysis of a factor's classes, for one-hot codes and the like."""
        errors = [1.0] * len(wanted)
        for place in (place for place, j in enumerate(wanted) if self.sample.discrete[j]):
            target, labels = self.targets[wanted[place]], self.sample.labels[self.train, wanted[place]]
            _, first, level, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
            means = np.add.reduceat(x[self.train[np.argsort(level)]], np.cumsum(sizes) - sizes) / sizes[:, None]
            within = x[self.train] - means[level]
            weights = np.linalg.solve(within.T @ within / len(within) + 1e-4 * np.eye(x.shape[1]), means.T)
            logits = x[self.test] @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(sizes)
            errors[place] = self._error(target, softmax(logits, axis=1) @ target[self.train[first]])
        return errors

    def _nearest(self, inputs: np.ndarray, wanted: Sequence[int]) -> list[float]:
        """The mean over the training rows that are nearest in rank, for codes that bend, fold or jump."""
        most, points = min(max(NEIGHBOURS), len(self.train)), ranks(inputs[:, :NEIGHBOUR_COLUMNS])
        nearest = self.train[KDTree(points[self.train]).query(points[self.test], range(1, most + 1), eps=1)[1]]
        return [
            min(self._error(self.targets[j], self.targets[j][nearest[:, :k]].mean(axis=1)) for k in NEIGHBOURS)
            for j in wanted
        ]

    def _error(self, target: np.ndarray, prediction: np.ndarray) -> float:
        miss, baseline = (
            ((target[self.test] - guess) ** 2).sum() for guess in (prediction, target[self.train].mean(0))
        )
        return float(miss / baseline) if baseline > 0 else 1.0


def _target(factor: np.ndarray, kind: Kind) -> np.ndarray:
    """(rows, k) coordinates in which distance means what it should for this kind of factor."""
    if kind == "categorical":
        _, first, level = np.unique(factor, return_index=True, return_inverse=True)
        # Random points are all about as far apart as one-hot vectors are, in fewer columns. Classes take them in the
        # order of their first rows, so that their numbers do not matter.
        points = np.eye(len(first)) if len(first) <= 32 else np.random.default_rng(0).normal(size=(len(first), 32))
        return np.asarray(points[first.argsort().argsort()[level]])
    if kind == "periodic":
        angle = 2 * np.pi * ranks(factor[:, None]).astype(np.float64) / len(factor)
        return np.column_stack([np.cos(angle), np.sin(angle)])
    return standardize(factor[:, None])
