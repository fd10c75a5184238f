"""`LinearSVC(class_weight="balanced")` on one feature, solved for every class at once.

Each class gets the line w·x + b that minimises (w² + b²) / 2 + Σ cost · max(0, 1 − y (w·x + b))². With x sorted, the
rows inside the margin are a prefix or a suffix, so running sums give a Newton step without a pass over the rows.
"""

import numpy as np


def fit_lines(x: np.ndarray, labels: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    """Sorted (n,) values and their labels -> the (k,) classes, and (k, 2) slopes and intercepts."""
    sizes = np.bincount(labels)
    classes = np.flatnonzero(sizes)
    n, k = len(x), len(classes)
    # As in LIBLINEAR, a class's weight applies to its own rows only, unless there are just two classes.
    own_cost = c * n / (k * sizes[classes])
    rest_cost = own_cost[::-1] if k == 2 else np.full(k, c)

    by_class = np.argsort(labels.astype(np.uint16), kind="stable")
    keys = labels[by_class] * n + by_class  # sorted by class, then by x
    powers = np.array([np.ones(n), x, x * x])
    all_sums, own_sums = (np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0))) for terms in (powers, powers[:, by_class]))

    def sums_below(slope: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ 1, x, x² over the rows where slope · x < bound, as (3, k): of each class's own rows, and of the rest."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            cut = np.searchsorted(x, bound / (slope + 0.0))  # + 0.0 turns −0 into 0
        ends = np.where(slope < 0, [cut, np.full(k, n)], [np.zeros(k, int), cut])  # (2, k) first and last row
        own = np.diff(own_sums[:, np.searchsorted(keys, classes * n + ends)], axis=1)[:, 0]
        return own, np.diff(all_sums[:, ends], axis=1)[:, 0] - own

    def expand(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective at (2, k) lines, and the minimum of the quadratic that it equals around them."""
        w, b = lines
        own, rest = own_cost * sums_below(w, 1 - b)[0], rest_cost * sums_below(-w, 1 + b)[1]
        (s0, s1, s2), (t0, t1, _) = own + rest, own - rest
        s0, s2, constant = s0 + 0.5, s2 + 0.5, s0
        loss = s2 * w * w + 2 * s1 * w * b + s0 * b * b - 2 * (t1 * w + t0 * b) + constant
        return loss, np.array([s0 * t1 - s1 * t0, s2 * t0 - s1 * t1]) / (s0 * s2 - s1 * s1)

    lines, step = np.zeros((2, k)), np.ones(k)
    loss, target = expand(lines)
    for _ in range(200):
        move = step * (target - lines)
        if (np.abs(move) <= 1e-9 * np.abs(lines).max(axis=0) + 1e-14).all():
            break
        new_loss, new_target = expand(lines + move)
        better = new_loss < loss  # a full step can overshoot when rows cross the margin: halve it until it helps
        lines, target = np.where(better, [lines + move, new_target], [lines, target])
        loss, step = np.where(better, new_loss, loss), np.where(better, 1.0, step / 2)
    return classes, lines.T


def predict(lines: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(n,) the index of the highest line at each x."""
    chunks = np.array_split(x, len(x) // 4096 + 1)
    return np.concatenate([(chunk[:, None] * lines[:, 0] + lines[:, 1]).argmax(axis=1) for chunk in chunks])
