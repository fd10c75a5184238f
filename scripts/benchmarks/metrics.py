"""The metrics' speed, memory and distance from the references.

    python scripts/benchmarks/metrics.py [--only dci,million] [--full]

Times are CPU seconds on one thread, after imports and compilation. scikit-learn's boosting takes minutes for each
array, so only its first stages are timed and the result is scaled to 100; --full runs them all.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import argparse
import json
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import disent
from disent.factors import Factor, FactorSpace
from disent.metrics import METRICS
from disent.metrics.interventions import vote_scores

REFERENCE = Path(__file__).parents[2] / "data" / "reference"
SCORES = json.loads((REFERENCE / "scores.json").read_text())
SIZES = np.array([3, 6, 40, 32, 32])
SPACE = FactorSpace(*(Factor(f"f{index}", int(size)) for index, size in enumerate(SIZES)))
STANDARD = [name for name in METRICS if name != "coverage"]
FEW_STAGES = 3


def load(name: str) -> dict[str, Any]:
    with np.load(REFERENCE / f"{name}.npz") as file:
        return {"codes": file["codes"], "factors": file["factors"], "train_rows": 10_000}


def synthetic(rows: int, width: int) -> dict[str, Any]:
    """Noisy mixtures of dSprites' factors."""
    rng = np.random.default_rng(0)
    factors = SPACE.sample(rows, rng)
    codes = rng.standard_normal((rows, width), dtype=np.float32)
    codes += (factors / SIZES).astype(np.float32) @ rng.normal(0, 3, (len(SIZES), width)).astype(np.float32)
    return {"codes": codes, "factors": factors}


def seconds(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    start = time.process_time()
    function(*args, **options)
    return time.process_time() - start


def show(what: str, figure: str) -> None:
    print(f"  {what:<44}{figure}", flush=True)


def distances(_: argparse.Namespace) -> None:
    """The largest distance from the reference values, over the three arrays or the six encoders."""
    found: dict[str, list[float]] = {}
    for name, expected in SCORES.items():
        data = load(name)
        first = {key: data[key][:10_000] for key in ("codes", "factors")}
        scores = disent.score(**data, metrics=["dci", "r2", "sap", "explicitness"]).scores
        scores |= disent.score(**first, metrics=["mig", "modularity", "irs", "mcc", "infomec"]).scores
        for key, value in scores.items():
            found.setdefault(key, []).append(value - expected[key])
    for case in json.loads((REFERENCE / "vote_scores.json").read_text()).values():
        rng = np.random.default_rng(1)
        encode, pool = partial(_linear_encoder, case, rng), SPACE.sample(15_000, rng)
        regrouped = disent.score(codes=encode(pool), factors=pool, metrics=["beta_vae", "factor_vae"]).scores
        for way, scores in [("interventions", vote_scores(encode, SPACE)), ("regrouped", regrouped)]:
            for key, value in scores.items():
                found.setdefault(f"{key}, {way}", []).append(value - np.mean(case[key]))
    for key, values in found.items():
        show(key, f"{np.abs(values).max():.1e}")


def _linear_encoder(case: dict[str, Any], rng: np.random.Generator, classes: np.ndarray) -> np.ndarray:
    codes = (classes - (SIZES - 1) / 2) / np.sqrt((SIZES**2 - 1) / 12) @ case["weights"]
    return codes + case["noise_std"] * rng.standard_normal(codes.shape, dtype=np.float32)


def each(_: argparse.Namespace) -> None:
    """Each metric on trained_aligned: 15,000 rows, 10 codes, 113 classes."""
    data = load("trained_aligned")
    for name in METRICS:
        show(name, f"{seconds(disent.score, **data, metrics=name):.2f} s")
    for names in ["beta_vae factor_vae mig dci mcc r2", "factor_vae mig dci sap"]:
        show(names, f"{seconds(disent.score, **data, metrics=names.split()):.2f} s")


def dci(args: argparse.Namespace) -> None:
    """DCI against scikit-learn's GradientBoostingClassifier."""
    from sklearn.ensemble import GradientBoostingClassifier

    stages = 100 if args.full else FEW_STAGES
    if not args.full:
        print(f"  scikit-learn's time is an estimate: {stages} stages, scaled to 100.")
    for name in SCORES:
        data = load(name)
        ours = seconds(disent.score, **data, metrics="dci")
        fit = GradientBoostingClassifier(n_estimators=stages, random_state=0).fit
        theirs = sum(seconds(fit, data["codes"][:10_000], y) for y in data["factors"][:10_000].T) * 100 / stages
        show(name, f"{ours:.2f} s against {theirs:.0f} s: {theirs / ours:.0f}×")


def scaling(_: argparse.Namespace) -> None:
    """Ten times the rows, or the codes, of 15,000 × 10. Memory is the peak of Python's and NumPy's allocations."""

    def cost(rows: int, width: int) -> np.ndarray:
        data, costs = synthetic(rows, width), []
        for name in STANDARD:
            tracemalloc.start()
            elapsed = seconds(disent.score, **data, metrics=name)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            if elapsed < 10:  # tracing, and noise, are a large part of a short time
                elapsed = min(seconds(disent.score, **data, metrics=name) for _ in range(3 if elapsed < 2 else 1))
            costs.append([elapsed, peak])
        times, peaks = np.array(costs).T
        return np.array([*costs, [times.sum(), peaks.max()]])

    base = cost(15_000, 10)
    for what, size in [("rows", (150_000, 10)), ("codes", (15_000, 100))]:
        for name, (slower, larger) in zip([*STANDARD, "all"], cost(*size) / base, strict=True):
            figure = f"time {slower:.1f}×, memory {larger:.1f}×"
            show(f"10× {what}: {name}", figure)


def million(_: argparse.Namespace) -> None:
    """MIG, MCC and R² on 1,000,000 × 100 float32 codes, in a fresh process whose peak includes the input."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elapsed, peak = pool.submit(_score_a_million).result()
    show("mig mcc r2", f"{elapsed:.0f} s, {peak:.2f} GB")


def _score_a_million() -> tuple[float, float]:
    elapsed = seconds(disent.score, **synthetic(1_000_000, 100), metrics=["mig", "mcc", "r2"])
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def start(_: argparse.Namespace) -> None:
    """The command's help, in a fresh process."""
    for words in ["--help", "score --help"]:
        before = os.times()
        command = [sys.executable, "-X", "importtime", "-m", "disent", *words.split()]
        imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()
        elapsed = sum(os.times()[2:4]) - sum(before[2:4])
        show(f"disent {words}", f"{elapsed:.2f} s, {'with' if 'torch' in imports else 'without'} torch")


PARTS = {part.__name__: part for part in [distances, each, dci, scaling, million, start]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(PARTS), metavar="A,B", help=f"from {', '.join(PARTS)}")
    parser.add_argument("--full", action="store_true", help="run all 100 stages of scikit-learn's boosting")
    args = parser.parse_args()
    if wrong := set(args.only.split(",")) - set(PARTS):
        parser.error(f"unknown part {wrong.pop()!r}; choose from: {', '.join(PARTS)}")
    disent.score(**synthetic(400, 3))  # imports and compilation
    for name in args.only.split(","):
        print(f"{name}: {PARTS[name].__doc__}")
        PARTS[name](args)


if __name__ == "__main__":
    main()
