"""Predict factors from other columns with a few cheap models, and measure the errors on held-out rows."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from scipy.special import softmax

from disent.factors import Kind
from disent.metrics.sample import Sample
from disent.metrics.solvers.columns import standardize
from disent.metrics.solvers.terms import normal_scores, quantiles

SOLVED = 0.002  # with less error than this, no dearer model is tried
WORST_MISS = 6  # in variances of the factor
NEIGHBOURS = (1, 4, 16)
NEIGHBOUR_COLUMNS = 12  # beyond this, neighbours are slow to find and far away
CURVE_COLUMNS = 300
MAX_INPUTS = 1024
INTERPOLATED_ROWS = 300


class Decoder:
    """Errors are shares of a factor's variance: 0 is exact, and 1 is no better than its mean."""

    def __init__(self, sample: Sample) -> None:
        self.factors, self.discrete = standardize(sample.values), sample.discrete
        self.labels, self.train, self.test = sample.labels, sample.train, sample.test
        self.targets = [_target(column, kind) for column, kind in zip(sample.values.T, sample.kinds, strict=True)]

    def errors(self, inputs: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
        """The least error that any model reaches for each wanted factor, from (rows, k) inputs, best first."""
        inputs = inputs[:, :MAX_INPUTS]
        errors = np.ones(len(wanted))
        if inputs.shape[1] == 0:
            return errors
        ranked = normal_scores(inputs)
        for model in (self._straight, self._discriminant, self._curved, self._nearest):
            unsolved = np.flatnonzero(errors > SOLVED)
            if len(unsolved):
                reached = model(inputs, ranked, [wanted[i] for i in unsolved.tolist()])
                errors[unsolved] = np.minimum(errors[unsolved], reached)
        return errors

    def linear_errors(self, inputs: np.ndarray) -> np.ndarray:
        """(d,) errors of least squares on the values as they are, which is what R² and Pearson's r can see."""
        predictions = self._regress(standardize(inputs[:, :MAX_INPUTS]), self.factors)
        return np.array([self._error(self.factors[:, [j]], predictions[:, [j]]) for j in range(len(self.targets))])

    def determines(self, inputs: Sequence[int], factor: int) -> bool:
        """Whether one factor is a function of some others, and not just close to one."""
        x, y = self.factors[:, inputs], self.factors[:, factor]
        if self.discrete[factor]:
            nearest = KDTree(x[self.train]).query(x[self.test])[1]
            frequencies = np.unique(y, return_counts=True)[1] / len(y)
            return bool(np.mean(y[self.train][nearest] != y[self.test]) <= 0.03 * (1 - frequencies @ frequencies))
        train, test = self.train[:INTERPOLATED_ROWS], self.test[:INTERPOLATED_ROWS]
        with suppress(np.linalg.LinAlgError, ValueError):  # too few distinct points to tell
            curve = RBFInterpolator(x[train], y[train], kernel="cubic", smoothing=1e-6)
            # Interpolation is poor at the edges, so the worst tenth is forgiven. Correlation 0.99 leaves 0.2 or more.
            misses, spread = np.abs(curve(x[test]) - y[test]), np.abs(y - np.median(y))
            return bool(np.quantile(misses, 0.9) <= 0.03 * np.quantile(spread, 0.9))
        return False

    def _straight(self, inputs: np.ndarray, ranked: np.ndarray, wanted: list[int]) -> list[float]:
        """Least squares on the raw values, which undoes a linear mixture exactly."""
        errors = []
        for j, raw in zip(wanted, self._regress(standardize(inputs), self.factors[:, wanted]).T, strict=True):
            order = np.argsort(self.factors[:, j])
            ends = np.flatnonzero(np.diff(self.factors[order, j], append=np.inf))
            values, targets = self.factors[order[ends], j], self.targets[j][order[ends]]
            errors.append(self._error(self.targets[j], np.array([np.interp(raw, values, t) for t in targets.T]).T))
        return errors

    def _discriminant(self, inputs: np.ndarray, ranked: np.ndarray, wanted: list[int]) -> list[float]:
        """Linear discriminant analysis of a factor's classes, for one-hot codes and the like."""
        x, errors = standardize(inputs), [1.0] * len(wanted)
        for place in (place for place, j in enumerate(wanted) if self.discrete[j]):
            target, labels = self.targets[wanted[place]], self.labels[self.train, wanted[place]]
            _, first, level, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
            means = np.add.reduceat(x[self.train[np.argsort(level)]], np.cumsum(sizes) - sizes) / sizes[:, None]
            within = x[self.train] - means[level]
            weights = np.linalg.solve(within.T @ within / len(within) + 1e-4 * np.eye(x.shape[1]), means.T)
            logits = x[self.test] @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(sizes)
            errors[place] = self._error(target, softmax(logits, axis=1) @ target[self.train[first]])
        return errors

    def _curved(self, inputs: np.ndarray, ranked: np.ndarray, wanted: list[int]) -> list[float]:
        """A sum of one curve for each input."""
        waves = min(6, min(CURVE_COLUMNS, len(self.train) // 8) // inputs.shape[1])
        angles = np.pi * quantiles(inputs)
        features = np.hstack([ranked, *(np.cos(wave * angles) for wave in range(1, waves + 1))])
        targets = [self.targets[j] for j in wanted]
        ends = np.cumsum([target.shape[1] for target in targets])[:-1]
        predictions = np.split(self._regress(features, np.hstack(targets)), ends, axis=1)
        return [self._error(*pair) for pair in zip(targets, predictions, strict=True)]

    def _nearest(self, inputs: np.ndarray, ranked: np.ndarray, wanted: list[int]) -> list[float]:
        """The mean over the nearest training rows, for codes that fold or jump."""
        most = min(max(NEIGHBOURS), len(self.train))
        points = ranked[:, :NEIGHBOUR_COLUMNS]
        nearest = self.train[KDTree(points[self.train]).query(points[self.test], range(1, most + 1), eps=0.5)[1]]
        return [
            min(self._error(self.targets[j], self.targets[j][nearest[:, :k]].mean(axis=1)) for k in NEIGHBOURS)
            for j in wanted
        ]

    def _regress(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Predictions for the test rows. The ridge is only large enough to allow duplicate columns."""
        centre, mean = features[self.train].mean(axis=0), targets[self.train].mean(axis=0)
        x = features[self.train] - centre
        gram = x.T @ x + 1e-7 * len(x) * np.eye(x.shape[1])
        return (features[self.test] - centre) @ np.linalg.solve(gram, x.T @ (targets[self.train] - mean)) + mean

    def _error(self, target: np.ndarray, prediction: np.ndarray) -> float:
        truth = target[self.test]
        misses, baseline = (
            ((truth - guess) ** 2).sum(axis=1) for guess in (prediction, target[self.train].mean(axis=0))
        )
        # Where a code wraps round, one row on the wrong side of the seam would outweigh dozens of others.
        # A rare class has a small variance, so there the limit is the cost of mistaking a row for the other class.
        worst = max(
            WORST_MISS * baseline.mean(),
            min(target.shape[1], 2) * np.ptp(target) ** 2 if _has_two_values(target) else 0,
        )
        misses = np.minimum(misses, np.maximum(baseline, worst))
        return float(misses.sum() / baseline.sum()) if baseline.any() else 1.0


def _has_two_values(array: np.ndarray) -> bool:
    return bool(((array == array.min()) | (array == array.max())).all())


def _target(factor: np.ndarray, kind: Kind) -> np.ndarray:
    """(rows, k) coordinates in which distance means what it should for this kind of factor."""
    if kind == "categorical":
        level = np.unique(factor, return_inverse=True)[1]
        classes = level.max() + 1
        # Random points are all about as far apart as one-hot vectors are, in fewer columns.
        return (np.eye(classes) if classes <= 32 else np.random.default_rng(0).normal(size=(classes, 32)))[level]
    if kind == "periodic":
        angle = 2 * np.pi * quantiles(factor[:, None])
        return np.column_stack([np.cos(angle), np.sin(angle)])
    return normal_scores(factor[:, None])
