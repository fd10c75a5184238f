"""Logistic regression with the objective, optimiser and stopping rule of scikit-learn's default.

The loss is computed on (classes, rows) arrays, which NumPy vectorises, and in float32 if there is a penalty. Without
one, rare classes keep the optimiser from converging, and float32's rounding would decide where it stops.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

ITERATIONS = 100  # stopping here, converged or not, is part of each published protocol


@dataclass(frozen=True)
class Logistic:
    classes: np.ndarray  # (k,)
    weights: np.ndarray  # (k, features + 1), with the intercept last

    def log_probabilities(self, features: np.ndarray) -> np.ndarray:
        """(n, features) -> (n, k)."""
        logits = features @ self.weights[:, :-1].T + self.weights[:, -1]
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.classes[self.log_probabilities(features).argmax(axis=1)]


def fit_logistic(features: np.ndarray, labels: np.ndarray, *, penalty: float = 1.0, balanced: bool = False) -> Logistic:
    """`penalty` is scikit-learn's 1 / C. With `balanced`, every class has the same total weight."""
    from scipy.optimize import minimize

    classes, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    n, k = len(labels), len(classes)
    precision: Any = np.float32 if penalty else np.float64
    inputs = np.vstack([features.T, np.ones(n)], dtype=precision)
    shares = (1 / (k * sizes[index]) if balanced else np.full(n, 1 / n)).astype(precision)
    decay = np.append(np.full(features.shape[1], penalty / n), 0)
    own = (index, np.arange(n))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(k, -1)
        work = weights.astype(precision) @ inputs  # logits, then odds, then the loss's gradient in the logits
        work -= work.max(axis=0)
        own_logits = work[own].astype(np.float64)
        np.exp(np.maximum(work, -60, out=work), out=work)  # smaller odds would reach the slow, subnormal numbers
        totals = work.sum(axis=0)
        work *= shares / totals
        work[own] -= shares
        gradient = work @ inputs.T + decay * weights
        if k == 2:
            gradient[0] = 0  # two classes take one line, so the first stays at 0
        return shares @ (np.log(totals) - own_logits) + (decay * weights**2).sum() / 2, gradient.ravel()

    options = {"maxiter": ITERATIONS, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}
    with _thread_pools().limit(limits=1):  # so that the order of the sums, and the result, cannot depend on the threads
        best = minimize(objective, np.zeros(k * len(inputs)), jac=True, method="L-BFGS-B", options=options)
    return Logistic(classes, best.x.reshape(k, -1))


@cache
def _thread_pools() -> Any:
    """Found once, since that reads every loaded library."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
