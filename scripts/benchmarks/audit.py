"""Measure the audit and the stress suite, for the tables in docs/measurements.md.

Each part prints a table and, with --out, writes it as PART.csv. Thresholds were tuned on seeds below 1,000.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import track
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

import disent
from disent.auditing.running import audit_sample
from disent.metrics import METRICS, TRAINING_METRICS, attribute, make_sample, run_metrics
from disent.reports.spreadsheets import write_csv
from disent.stress import ENCODERS, case, run
from disent.utils.files import make_folder

FORMAT = 1
REFERENCE = Path(__file__).parents[2] / "data" / "reference"
DSPRITES_KINDS = ["categorical", "ordered", "periodic", "ordered", "ordered"]
Arguments = dict[str, Any]
CLEAR_ENCODERS = [name for name in ENCODERS if name not in ("one_hot", "quantized", "sparse", "memorized")]


def _situation(seed: int) -> tuple[Arguments, dict[str, bool | None]]:
    """Random arguments for an audit, and whether they clearly have each kind of finding (None: not clear)."""
    rng = np.random.default_rng(seed)

    def pick(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    d, rows = pick(3, 4, 6, 8), pick(40, 100, 600, 1500, 1500, 4000)
    distribution = pick("independent", "independent", "correlated", "correlated", "redundant", "jointly_redundant")
    encoder, redundant = pick("scaled", "dropped", *CLEAR_ENCODERS), "redundant" in distribution
    factors = case(
        distribution, "scaled", rows, d, **{"rho": rng.uniform(0.3, 0.9)} if distribution == "correlated" else {}
    )
    values, kinds = factors.draw(seed)["factors"], ["continuous"] * d
    form = "gaussian" if redundant else pick("gaussian", "uniform", "classes")
    if form == "uniform":
        values = (ndtr(values) - 0.5) * 12**0.5
    elif form == "classes":
        sizes = rng.integers(4, 13, d)
        values = (np.floor(ndtr(values) * sizes) - (sizes - 1) / 2) / sizes * 12**0.5
        kinds = ["ordered"] * (d - 1) + [pick("ordered", "categorical", "periodic")]

    choices = {"keep": int(rng.integers(1, d)), "ratio": pick(2, 3, 4), "degrees": rng.uniform(30, 45)}
    settings = {name: choices[name] for name, _ in case("independent", encoder).encoder_settings if name in choices}
    codes = ENCODERS[encoder].function(values, rng, **settings)
    codes = codes + pick(0, 0.03, 0.1) * codes.std(axis=0) * rng.normal(size=codes.shape)
    codes = np.hstack([codes, 0.02 * rng.normal(size=(rows, pick(0, 3)))])  # dead units

    noise = "noise" in encoder
    # Over a uniform factor's range, a line explains 96% of the sine.
    bent = encoder == "warped" or (encoder == "spread" and settings["ratio"] == 2 and form == "gaussian")
    clear: dict[str, bool | None] = {
        "dependent_factors": distribution != "independent",
        "redundant_factors": redundant,
        "missing_factors": noise or settings.get("keep", d) < d - redundant,
        "overcomplete": "ratio" in settings and not noise,
        "mixed_codes": encoder in ("mixed", "wide_mixed", "rotated"),
        "nonlinear_codes": bent or (None if encoder in ("spread", "warped_copies") else False),
        "at_chance": noise,
    }
    if rows <= 100:  # too few to be sure of finding anything, or of recovering a factor; false alarms still count
        clear = {kind: None if has or kind in ("missing_factors", "at_chance") else has for kind, has in clear.items()}
    clear |= {
        "unordered_factors": kinds[-1] in ("categorical", "periodic"),
        "repeated_rows": False,
        "outliers": None if "warped" in encoder or redundant else False,  # a cube or a product has long tails
        "few_samples": {600: None}.get(rows, rows <= 100),
    }
    return {"codes": codes, "factors": values, "kinds": kinds, "seed": seed}, clear


def findings(seeds: range) -> pd.DataFrame:
    """How often each kind is raised where it clearly belongs, and where it does not."""
    raised: dict[tuple[str, bool | None], list[bool]] = defaultdict(list)
    for seed in track(seeds, "findings"):
        arguments, clear = _situation(seed)
        found = {finding.kind for finding in disent.audit(**arguments, metrics=["mcc"]).findings}
        for kind, has in clear.items():
            raised[kind, has].append(kind in found)
    rows = [
        (kind, sum(raised[kind, True]), len(raised[kind, True]), sum(raised[kind, False]), len(raised[kind, False]))
        for kind in clear
    ]
    return pd.DataFrame(rows, columns=["kind", "found", "cases_with", "false_alarms", "cases_without"])


def _population(name: str, rows: int, seed: int) -> Arguments:
    """Fresh rows from one fixed, noisy encoder."""
    rng = np.random.default_rng(seed)
    if name == "classes":
        factors = rng.integers(0, [3, 5, 6, 8], (rows, 4)).astype(float)
        codes = ENCODERS["rotated"].function(
            (factors - [1, 2, 2.5, 3.5]) / [0.8, 1.4, 1.7, 2.3], np.random.default_rng(7), degrees=20
        )
    else:
        factors = case("correlated", "scaled", rows, d=4, rho=0.4).draw(seed)["factors"]
        codes = 1.5 * ENCODERS["mixed"].function(factors, np.random.default_rng(7), kappa=3)
    return {"codes": codes + 0.3 * rng.normal(size=codes.shape), "factors": factors, "seed": seed}


def intervals(seeds: range) -> pd.DataFrame:
    """How often an interval from 1,500 rows holds the score of 60,000."""
    rows = []
    for name in ("classes", "continuous"):
        large = disent.score(**_population(name, 60_000, seed=1)).scores
        audits = [disent.audit(**_population(name, 1500, seed)) for seed in track(seeds, name)]
        for key, truth in large.items():
            low, high = np.array([checked.intervals[key] for checked in audits]).T
            mean = np.mean([checked.scores[key] for checked in audits])
            rows.append(
                (name, key, truth, mean, np.median(high - low), ((low <= truth) & (truth <= high)).sum(), len(low))
            )
    return pd.DataFrame(rows, columns=["factors", "score", "large_sample", "mean", "width", "covered", "draws"])


def chance(seeds: range) -> pd.DataFrame:
    """With every metric: how often a score of noise is called at chance, and a clean code raises anything."""
    counts: dict[str, int] = defaultdict(int)
    for seed in track(seeds, "chance"):
        noise = disent.audit(**case("independent", "gaussian_noise", 500, d=3).draw(seed), seed=seed)
        flagged = [key for finding in noise.findings if finding.kind == "at_chance" for key in finding.metrics]
        for key in noise.scores:
            counts[f"noise: {key} at chance"] += key in flagged
        counts["clean: any finding"] += bool(
            disent.audit(**case("independent", "scaled", 1000, d=3).draw(seed), seed=seed).findings
        )
    return pd.DataFrame([(*count, len(seeds)) for count in counts.items()], columns=["event", "times", "draws"])


def _reference() -> Iterator[tuple[str, Arguments]]:
    for name in ("trained_entangled", "trained_aligned", "near_ideal"):
        yield name, {**np.load(REFERENCE / f"{name}.npz"), "kinds": DSPRITES_KINDS}


def cost(seeds: range) -> pd.DataFrame:
    """CPU-seconds on a trained model's 15,000 × 10 codes, with a run's metrics. Each step reuses the fits before it."""
    arguments = dict(_reference())["trained_aligned"]
    disent.score(**_population("classes", 300, seeds[0]), metrics=TRAINING_METRICS)  # imports and compilation
    rows = []

    def timed(name: str, function: Callable[..., Any], *given: Any, **options: Any) -> Any:
        start = time.process_time()
        result = function(*given, **options)
        rows.append((name, time.process_time() - start))
        return result

    sample = make_sample(**arguments)
    timed("attribute", attribute, sample)
    report = timed("scores", run_metrics, sample, TRAINING_METRICS)
    for name, quick in [("a run's audit", True), ("the full audit", False)]:
        attribute(fresh := make_sample(**arguments))
        timed(name, audit_sample, fresh, TRAINING_METRICS, report=report, perfect=True, quick=quick)
    return pd.DataFrame(rows, columns=["work", "seconds"])


def drift(seeds: range) -> pd.DataFrame:
    """Coverage of three random walks over 2,000 rows: by six unrelated walks, and by the same three with noise."""
    rows = []
    for seed in track(seeds, "drift"):
        rng = np.random.default_rng(seed)
        unrelated, factors = (rng.normal(size=(2000, width)).cumsum(axis=0) for width in (6, 3))
        noisy = factors + 0.3 * factors.std(axis=0) * rng.normal(size=factors.shape)  # R² is 0.92
        for name, codes in [("unrelated", unrelated), ("noisy", noisy)]:
            rows.append((name, disent.score(codes=codes, factors=factors, metrics="coverage").scores["coverage"]))
    scores = pd.DataFrame(rows, columns=["codes", "coverage"]).groupby("codes", sort=False)["coverage"]
    return scores.describe(percentiles=[0.05, 0.5, 0.95]).reset_index()


def unfairness(seeds: range) -> pd.DataFrame:
    """Unfairness on the suite's cases, which its map cannot judge because lower is better."""
    rows = []
    for seed, distribution in product(seeds, ["discrete", "imbalanced", "correlated"]):
        for encoder in ("scaled", "warped", "quantized", "rotated", "mixed", "dropped"):
            one = case(distribution, encoder, d=4)
            scores = disent.score(**one.draw(seed), encode=partial(one.codes, seed=seed), metrics="unfairness").scores
            rows.append((distribution, encoder, scores["unfairness"]))
    runs = pd.DataFrame(rows, columns=["distribution", "encoder", "score"])
    return runs.groupby(["distribution", "encoder"], sort=False)["score"].agg(["mean", "min", "max"]).reset_index()


def suite(seeds: range) -> dict[str, pd.DataFrame]:
    """The verdicts of `disent stress`, on its own seeds, with `downstream` beside the default metrics."""
    results = run([*METRICS, "downstream"], seeds=len(seeds))
    return {"properties": results.properties, "grid": results.grid, "published": results.published}


SEEDS = {findings: 500, intervals: 30, chance: 10, drift: 100, unfairness: 3, cost: 1, suite: 4}


def main() -> None:
    parts = {part.__name__: part for part in SEEDS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, help="how many, if not the published number")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    for part in map(parts.__getitem__, args.parts):
        with threadpool_limits(1):
            found = part(range(args.first_seed, args.first_seed + (args.seeds or SEEDS[part])))
        print(part.__doc__)
        for name, table in (found if isinstance(found, dict) else {part.__name__: found}).items():
            print(table.round(3).to_string(index=False, max_rows=120))
            if args.out:
                write_csv(make_folder(args.out) / f"{name}.csv", table.round(3).assign(format=FORMAT))


if __name__ == "__main__":
    main()
