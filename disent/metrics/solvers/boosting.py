"""Friedman's gradient boosting with scikit-learn's default settings."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from disent.metrics.solvers.columns import ranks
from disent.metrics.solvers.trees import BINS, DEPTH, SortedCodes, add_trees

STAGES = 100
RATE = 0.1
SETTINGS = {"stages": STAGES, "depth": DEPTH, "learning_rate": RATE, "splits": "any"}

T = TypeVar("T")


class Booster:
    """Sorts the codes once, then fits any number of targets. Fits share nothing mutable, so threads can run them."""

    def __init__(self, codes: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int) -> None:
        self.seed, self.width = seed, codes.shape[1]
        rows, n = np.concatenate([train, test]), len(train)
        varying = {
            index: _oriented(column[rows], n) for index, column in enumerate(codes.T) if np.ptp(column[train]) > 0
        }
        # Ordered by content, so that ties between splits fall the same way however the columns were ordered.
        self.columns = sorted(varying, key=lambda index: ranks(varying[index][:n, None]).tobytes())
        self.codes = _sort(np.array([varying.pop(index) for index in self.columns] or [np.zeros(len(rows))]), n)
        self.rows = len(rows)

    def classify(self, labels: np.ndarray, stages: int = STAGES) -> tuple[np.ndarray, np.ndarray]:
        """(training rows,) labels -> (m,) importances, and (test rows,) predicted labels."""
        classes, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        n, k = len(labels), len(classes)
        raw = np.repeat(np.log(sizes / n)[:, None], self.rows, axis=1)  # (k, all rows)
        residuals = np.empty((k, n))
        own = (index, np.arange(n))
        # Two classes take one tree a stage, on the log-odds.
        fitted, rate = (slice(1, 2), RATE) if k == 2 else (slice(None), RATE * (k - 1) / k)
        importance, rng = np.zeros(len(self.codes.values)), np.random.default_rng(self.seed)
        for _ in range(stages):
            np.subtract(raw[:, :n], raw[:, :n].max(axis=0), out=residuals)
            np.maximum(residuals, -600, out=residuals)  # smaller odds would reach the slow, subnormal numbers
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
        raw = np.full((1, self.rows), target.mean())
        importance, rng = np.zeros(len(self.codes.values)), np.random.default_rng(self.seed)
        for _ in range(stages):
            self._stage(target - raw[:, :n], raw, RATE, False, importance, rng)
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
        trees, m = len(residuals), len(importance)
        priorities = rng.random((trees, m)).argsort(axis=1)  # copies of a code share its importance, as in scikit-learn
        add_trees(self.codes, residuals, priorities, rate, newton, raw, importance)

    def _shares(self, importance: np.ndarray) -> np.ndarray:
        shares = np.zeros(self.width)
        if importance.any():
            shares[self.columns] = importance / importance.sum()
        return shares


def predict_classes(codes: np.ndarray, labels: np.ndarray, queries: np.ndarray, seed: int) -> np.ndarray:
    """Fit each column of (n, d) labels to (n, m) codes, and predict (q, d) labels for (q, m) queries."""
    rows = np.arange(len(codes) + len(queries))
    booster = Booster(np.concatenate([codes, queries]), rows[: len(codes)], rows[len(codes) :], seed)
    return np.array(map_threads(lambda j: booster.classify(labels[:, j])[1], labels.max(axis=0).tolist())).T


def thread_limit() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS, which sweeps and schedulers set."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(int(asked), cpu_count())) if asked.isdecimal() else int(cpu_count())


def map_threads(function: Callable[[int], T], costs: Sequence[float]) -> list[T]:
    """[function(0), function(1), ...], one for each cost. The dearest start first, so that threads end together."""
    threads = min(thread_limit(), len(costs))
    if threads <= 1:
        return [function(index) for index in range(len(costs))]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = {index: pool.submit(function, index) for index in sorted(range(len(costs)), key=lambda i: -costs[i])}
        return [futures[index].result() for index in range(len(costs))]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, start no more


def _oriented(column: np.ndarray, n: int) -> np.ndarray:
    """The same for a column and its negative, judged by the first n rows."""
    centred = ranks(column[:n, None])[:, 0] - (n + 1) / 2
    return np.asarray(column * np.sign(centred[np.flatnonzero(centred)[0]]))


def _sort(values: np.ndarray, n: int) -> SortedCodes:
    """Sort and bin the first n rows of (m, all rows) values."""
    m = len(values)
    cells, order = np.empty((n, m), np.uint32), np.empty((m, n), np.uint32)
    starts, varied = np.empty((m, BINS + 1), np.intp), np.empty((m, BINS), bool)
    for code, column in enumerate(values[:, :n]):
        _, level, sizes = np.unique(column, return_inverse=True, return_counts=True)
        # Bins narrow towards the tails, where trees often cut off a few rows.
        places = np.arccos(1 - 2 * (np.cumsum(sizes) - sizes / 2) / n) / np.pi * BINS
        windows = places.astype(int) if len(sizes) > BINS else np.arange(len(sizes))
        cells[:, code], order[code] = code * BINS + windows[level], np.argsort(level, kind="stable")
        starts[code] = np.searchsorted(windows[level[order[code]]], np.arange(BINS + 1))
        varied[code] = np.bincount(windows, minlength=BINS) > 1
    return SortedCodes(values, cells, order, starts, varied)
