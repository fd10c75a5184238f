"""Friedman's gradient boosting with scikit-learn's default settings, on codes cut into at most 256 bins."""

import numpy as np
from scipy import sparse

from disent.metrics.solvers.columns import ranks
from disent.metrics.solvers.trees import BINS, DEPTH, add_trees

STAGES = 100
RATE = 0.1
SETTINGS = {"stages": STAGES, "depth": DEPTH, "learning_rate": RATE, "bins": BINS}


class Booster:
    """Bins the codes once, then fits any number of targets. Fits share nothing mutable, so threads can run them."""

    def __init__(self, codes: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int) -> None:
        self.seed, self.width = seed, codes.shape[1]
        rows = np.concatenate([train, test])
        binned = {
            index: _bin(column[rows], len(train)) for index, column in enumerate(codes.T) if np.ptp(column[train]) > 0
        }
        # Ordered by content, so that ties between splits fall the same way however the columns were ordered.
        self.columns = sorted(binned, key=lambda index: binned[index].tobytes())
        self.by_code = np.array([binned[index] for index in self.columns] or [np.zeros(len(rows))], np.uint8)
        self.by_row = np.ascontiguousarray(self.by_code[:, : len(train)].T)
        n, m = self.by_row.shape
        # (m · BINS, n) indicators: one product gives the root histograms of every class at once.
        cells = (self.by_row + BINS * np.arange(m, dtype=np.int32)).ravel()
        self.indicators = sparse.csc_matrix((np.ones(n * m, np.float32), cells, m * np.arange(n + 1)), (m * BINS, n))
        self.counts = np.bincount(cells, minlength=m * BINS).reshape(m, BINS).astype(np.float32)

    def classify(self, labels: np.ndarray, stages: int = STAGES) -> tuple[np.ndarray, np.ndarray]:
        """(training rows,) labels -> (m,) importances, and (test rows,) predicted labels."""
        classes, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        n, k = len(labels), len(classes)
        raw = np.repeat(np.log(sizes / n)[:, None], self.by_code.shape[1], axis=1)  # (k, all rows)
        residuals = np.empty((k, n), np.float32)
        own = (index, np.arange(n))
        # Two classes take one tree a stage, on the log-odds.
        fitted, rate = (slice(1, 2), RATE) if k == 2 else (slice(None), RATE * (k - 1) / k)
        importance, rng = np.zeros(len(self.counts)), np.random.default_rng(self.seed)
        for _ in range(stages):
            np.subtract(raw[:, :n], raw[:, :n].max(axis=0), out=residuals)
            np.maximum(residuals, -60, out=residuals)  # smaller odds would reach float32's slow, subnormal numbers
            np.exp(residuals, out=residuals)
            own_odds = residuals[own]
            residuals[own] = 0
            others = residuals.sum(axis=0)
            residuals[own] = -others  # 1 − p as the other classes' share, which stays exact when p is near 1
            residuals *= -1 / (others + own_odds)
            self._stage(residuals[fitted], raw[fitted], rate, True, importance, rng)
        return self._shares(importance), classes[raw[:, n:].argmax(axis=0)]

    def regress(self, target: np.ndarray, stages: int = STAGES) -> tuple[np.ndarray, np.ndarray]:
        """(training rows,) values of a scale near 1 -> (m,) importances, and (test rows,) predictions."""
        n = len(target)
        raw = np.full((1, self.by_code.shape[1]), target.mean())
        importance, rng = np.zeros(len(self.counts)), np.random.default_rng(self.seed)
        for _ in range(stages):
            self._stage((target - raw[:, :n]).astype(np.float32), raw, RATE, False, importance, rng)
        return self._shares(importance), raw[0, n:]

    def _stage(
        self,
        residuals: np.ndarray,
        raw: np.ndarray,
        rate: float,
        newton: bool,
        importance: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        trees, m = len(residuals), len(self.counts)
        sums = np.ascontiguousarray((self.indicators @ residuals.T).T).reshape(trees, m, BINS)
        orders = rng.random((trees, m)).argsort(axis=1)  # copies of a code share its importance, as in scikit-learn
        add_trees(self.by_row, self.by_code, self.counts, sums, residuals, orders, rate, newton, raw, importance)

    def _shares(self, importance: np.ndarray) -> np.ndarray:
        shares = np.zeros(self.width)
        if importance.any():
            shares[self.columns] = importance / importance.sum()
        return shares


def _bin(column: np.ndarray, n: int) -> np.ndarray:
    """uint8 bins for every row, with edges from the first n. The column's sign, scale and offset do not matter."""
    centred = ranks(column[:n, None])[:, 0] - (n + 1) / 2
    column = column * np.sign(centred[np.flatnonzero(centred)[0]])
    values, sizes = np.unique(column[:n], return_counts=True)
    cuts = np.arange(len(values) - 1)  # cut i lies between values i and i + 1
    gaps = np.diff(values)
    if len(values) > BINS:
        # One cut in each window of quantiles, at its widest gap, so as not to slice into a cluster that an exact
        # tree would separate. Windows narrow towards the tails, where exact trees often cut off a few rows.
        quantiles = np.cumsum(sizes)[:-1] / n
        windows = (np.arccos(1 - 2 * quantiles) / np.pi * (BINS - 1)).astype(int)
        order = np.lexsort((-gaps, windows))
        cuts = order[np.unique(windows[order], return_index=True)[1]]
    return np.searchsorted(values[cuts] + gaps[cuts] / 2, column).astype(np.uint8)
