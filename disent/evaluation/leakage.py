"""How well each of `data.condition` can still be predicted from the codes, beside chance."""

import math
from typing import Any

import numpy as np

from disent.data import Dataset
from disent.data.conditions import factor_column, has_classes

_ROWS, _LEAST_ROWS = 3000, 20
_NEIGHBOURS = 5


def leakage(dataset: Dataset, items: np.ndarray, codes: np.ndarray, active: np.ndarray) -> dict[str, dict[str, Any]]:
    """By name: the `measure`, accuracy or r2, with what the `active` latents have `predicted` and what `chance` gives.

    It is the better of a linear model and nearest neighbours, each tested on rows that it was not fitted to.
    `predicted_by_all` adds the inactive latents: the decoder ignores their faint traces, but a classifier need not.
    """
    found, codes = {}, codes[:_ROWS]
    for name in dataset.condition:
        values, classes = factor_column(name, dataset, items[:_ROWS]), has_classes(name, dataset)
        found[name] = _predict(codes * active, values, classes)
        if not active.all():
            found[name]["predicted_by_all"] = _predict(codes, values, classes)["predicted"]
    return found


def _predict(codes: np.ndarray, values: np.ndarray, classes: bool) -> dict[str, Any]:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    known = ~np.isnan(values) & np.isfinite(codes).all(1)
    codes, values, measure = codes[known].astype(float), values[known], "accuracy" if classes else "r2"
    _, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(values) < max(_LEAST_ROWS, 2 * len(counts) * classes) or len(counts) < 2:
        return {"measure": measure, "predicted": math.nan, "chance": math.nan}
    if classes:
        models = [LinearDiscriminantAnalysis(), KNeighborsClassifier(_NEIGHBOURS, weights="distance")]
    else:
        models = [LinearRegression(), KNeighborsRegressor(_NEIGHBOURS)]
    codes += 1e-6 * np.random.default_rng(0).standard_normal(codes.shape)  # LDA needs some spread within classes
    folds = KFold(5, shuffle=True, random_state=0)
    found = max(cross_val_score(one, codes, numbers if classes else values, cv=folds).mean() for one in models)
    return {"measure": measure, "predicted": float(found), "chance": counts.max() / len(values) if classes else 0.0}
