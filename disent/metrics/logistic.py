"""scikit-learn's logistic regression, as the published protocols use it."""

import warnings
from typing import Any

import numpy as np


def fit_logistic(features: np.ndarray, labels: np.ndarray, **options: Any) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # One thread: the products are too small to gain from more, and the result cannot depend on their number.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping at 100 iterations is part of each protocol
        warnings.filterwarnings("ignore", "The number of unique classes")  # few rows; the report has its own note
        return LogisticRegression(**options).fit(features, labels)
