"""The solvers written for speed, against scikit-learn, on a seeded family of awkward inputs.

    python scripts/benchmarks/solvers.py [--first-seed N] [--write]

The default seeds' reference values are stored, and the tests read them. Other seeds, or --write, fit scikit-learn
afresh, which takes a few minutes.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.feature_selection import mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import disent

STORED = Path(__file__).parents[2] / "data" / "reference" / "solver_scores.json"
DRAWS, LIBRARY_SEEDS = 2, 8
METRICS = ["dci", "sap", "explicitness", "infomec"]
Arrays = tuple[np.ndarray, np.ndarray]  # codes, factors
Rng = np.random.Generator


def _noisy(factors: np.ndarray, rng: Rng, noise: float = 0.3) -> Arrays:
    """A noisy code for each factor, and one of noise alone."""
    signal = np.column_stack([factors, np.zeros(len(factors))])
    return signal + noise * rng.normal(size=signal.shape), factors


def _mixed(rng: Rng, rows: int = 900, then: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Arrays:
    factors = rng.integers(0, [2, 3, 4], (rows, 3))
    codes = scale(factors) @ (np.eye(3, 4) + 0.3 * rng.normal(size=(3, 4))) + 0.4 * rng.normal(size=(rows, 4))
    return then(codes), factors


def _long_tail(rng: Rng) -> Arrays:
    shares = 1 / np.arange(1, 9) ** 2
    return _noisy(np.column_stack([rng.choice(8, 900, p=shares / shares.sum()), rng.integers(0, 2, 900)]), rng)


FAMILY: dict[str, Callable[[Rng], Arrays]] = {
    "balanced": lambda rng: _noisy(rng.integers(0, 2, (900, 3)), rng),
    "rare classes": lambda rng: _noisy(1 * (rng.random((900, 3)) < [0.03, 0.1, 0.5]), rng),
    "rare classes, many rows": lambda rng: _noisy(1 * (rng.random((9000, 3)) < [0.005, 0.01, 0.02]), rng),
    "a long tail of classes": _long_tail,
    "many classes": lambda rng: _noisy(rng.integers(0, [25, 2], (750, 2)), rng, noise=0.5),
    "few rows": lambda rng: _mixed(rng, rows=60),
    "heavy tails": lambda rng: _mixed(rng, then=lambda codes: codes + 0.2 * rng.standard_cauchy(codes.shape)),
    "sparse codes": lambda rng: _mixed(rng, then=lambda codes: np.maximum(codes - 1.2, 0)),
    "quantised codes": lambda rng: _mixed(rng, then=np.round),
    "continuous factors": lambda rng: _noisy(rng.normal(size=(1500, 3)), rng, noise=0.6),
    "skewed continuous factors": lambda rng: _noisy(rng.lognormal(size=(1500, 2)), rng, noise=1.0),
}


def draw(name: str, seed: int) -> dict[str, Any]:
    codes, factors = FAMILY[name](np.random.default_rng(seed))
    kinds = "continuous" if factors.dtype.kind == "f" else "ordered"
    return {"codes": codes, "factors": factors, "kinds": kinds, "train_rows": 2 * len(codes) // 3}


def library_scores(codes: np.ndarray, factors: np.ndarray, kinds: str, train_rows: int) -> dict[str, list[float]]:
    """Score key -> its value for each of scikit-learn's seeds, by the published definitions alone."""
    train, test, labels = slice(train_rows), slice(train_rows, None), factors.T
    if kinds == "continuous":
        labels = np.array([np.digitize(y, np.histogram_bin_edges(y, 20)[1:-1]) for y in labels])
    booster = GradientBoostingRegressor if kinds == "continuous" else GradientBoostingClassifier
    runs = []
    for seed in range(LIBRARY_SEEDS):
        models = [booster(random_state=seed).fit(codes[train], y[train]) for y in factors.T]
        importance = np.array([model.feature_importances_ for model in models])  # (d, m)
        accuracy = [model.score(codes[test], y[test]) for model, y in zip(models, factors.T, strict=True)]
        information = [mutual_info_classif(codes, y, n_neighbors=10, random_state=seed) for y in labels]
        nmi = np.array(information) / [[entropy(np.bincount(y))] for y in labels]
        nmi = nmi[:, np.ptp(codes, axis=0) > np.ptp(codes, axis=0).max() / 20]
        runs.append(
            {
                "dci_disentanglement": _one_less_entropy(importance),
                "dci_completeness": _one_less_entropy(importance.T),
                "dci_informativeness": np.mean(accuracy),
                "info_m": _largest_share(nmi),
                "info_c": _largest_share(nmi.T),
            }
        )

    svm = LinearSVC(C=0.01, class_weight="balanced")
    single = np.sort(
        [[svm.fit(z[train], y[train]).score(z[test], y[test]) for z in codes.T[..., None]] for y in labels]
    )
    standard, areas, explained = (codes - codes[train].mean(axis=0)) / codes[train].std(axis=0), [], []
    for y in labels:
        model = LogisticRegression().fit(standard[train], y[train])
        pairs = zip(model.classes_, model.predict_proba(standard[test]).T, strict=True)
        areas.append(np.mean([roc_auc_score(y[test] == label, p) for label, p in pairs if label in y[test]]))
        model = LogisticRegression(C=np.inf, class_weight="balanced").fit(scale(codes), y)
        explained.append(1 - log_loss(y, model.predict_proba(scale(codes))) / np.log(len(model.classes_)))
    once = {"sap": np.mean(single[:, -1] - single[:, -2]), "explicitness": np.mean(areas), "info_e": np.mean(explained)}
    found = {key: [run[key] for run in runs] for key in runs[0]} | {key: [value] for key, value in once.items()}
    return {key: np.round(values, 5).tolist() for key, values in found.items()}


def _one_less_entropy(matrix: np.ndarray) -> float:
    return float(np.average(1 - entropy(matrix + 1e-11, base=len(matrix)), weights=matrix.sum(axis=0)))


def _largest_share(matrix: np.ndarray) -> float:
    shares = [column.max() / column.sum() if column.any() else 1 / len(matrix) for column in matrix.T]
    return float((np.mean(shares) * len(matrix) - 1) / (len(matrix) - 1))


def allowance(key: str, values: list[float]) -> float:
    """How far from the mean of the library's values a score may lie: its tolerance, or their range if that is more."""
    return max(0.02 if key.startswith("dci") else 0.005, float(np.ptp(values)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--write", action="store_true", help="replace the stored reference values")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # stopping after 100 iterations is part of the protocols
    stored = {} if args.write else json.loads(STORED.read_text())
    worst: dict[str, float] = {}
    for name in FAMILY:
        for seed in range(args.first_seed, args.first_seed + DRAWS):
            label, arguments = f"{name}: {seed}", draw(name, seed)
            if label not in stored:
                stored[label] = library_scores(**arguments)
            ours = disent.score(**arguments, metrics=METRICS).scores
            gaps = {key: abs(ours[key] - np.mean(values)) for key, values in stored[label].items()}
            worst = {key: max(gap, worst.get(key, 0)) for key, gap in gaps.items()}
            missed = [f"{key} {gap:.3f}" for key, gap in gaps.items() if not gap <= allowance(key, stored[label][key])]
            print(f"{label:<32}largest distance {max(gaps.values()):.3f}", *(f"MISSED {miss}" for miss in missed))
    print("Over the family:", ", ".join(f"{key} {gap:.4f}" for key, gap in worst.items()))
    if args.write:
        lines = [f"{json.dumps(label)}: {json.dumps(values)}" for label, values in stored.items()]
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
