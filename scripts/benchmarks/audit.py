"""Measure the audit and purity × coverage, for the tables in docs/measurements.md.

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
from disent.evaluation.evaluator import TRAINING_METRICS
from disent.metrics import METRICS, attribute, make_sample, run_metrics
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


def _purity_cases(seed: int) -> Iterator[tuple[str, str, Arguments]]:
    rng = np.random.default_rng(seed)

    def draw(*names: Any, noise: float = 0, **settings: Any) -> Arguments:
        arrays = case(*names, **settings).draw(seed)
        return arrays | {"codes": arrays["codes"] + noise * rng.normal(size=arrays["codes"].shape)}

    for encoder in ("scaled", "warped", "mixed", "rotated", "dropped", "spread"):
        for rho in (0, 0.5, 0.95):
            yield f"{encoder} by correlation", f"{rho}", draw("correlated", encoder, rho=rho)
    for distribution in ("independent", "correlated"):
        for keep in (1, 3, 5, 7):
            yield f"{distribution}, kept of 8", f"{keep}", draw(distribution, "dropped", d=8, keep=keep)
    for distribution in ("redundant", "jointly_redundant"):
        yield "redundant factor dropped", distribution, draw(distribution, "dropped", keep=4)
    for encoder in ("copied", "warped_copies", "spread", "wide_mixed"):
        for ratio in (1, 2, 5, 10):
            yield f"{encoder} by width", f"{ratio}", draw("independent", encoder, ratio=ratio)
    for rows, ratio in ((30, 1), (50, 40), (200, 100), (1000, 10)):
        yield "noise", f"{rows} rows, {5 * ratio} codes", draw("independent", "gaussian_noise", rows, ratio=ratio)

    classes, gaussian = rng.integers(0, 20, (1000, 5)), draw("independent", "mixed")
    values = gaussian["factors"]
    yield "one-to-one", "classes relabelled", {"codes": rng.permutation(20)[classes], "factors": classes}
    yield "one-to-one", "cut and swapped", {"codes": (ndtr(values) + 0.3) % 1, "factors": values}
    yield "one-to-one", "reciprocal", {"codes": 1 / values, "factors": values}
    yield "one-to-one", "scales 1e-8 to 1e8", {"codes": values * np.logspace(-8, 8, 5), "factors": values}

    for copies in (0, 1, 20):
        yield (
            "mixed, padded with a pure code",
            f"{copies}",
            gaussian | {"codes": np.hstack([gaussian["codes"], *[values[:, :1]] * copies])},
        )
    for encoder in ("scaled", "rotated"):
        for rho in (0, 0.5, 0.95):
            settings: Arguments = {"degrees": 20} if encoder == "rotated" else {}
            yield (
                f"noisy {encoder} by correlation",
                f"{rho}",
                draw("correlated", encoder, noise=0.3, rho=rho, **settings),
            )
    faint = rng.normal(size=(1000, 100)) + 0.09 * values @ rng.normal(size=(5, 100))
    yield "perfect codes beside 100 that are 96% noise", "", {"codes": np.hstack([values, faint]), "factors": values}
    yield from _awkward_cases(rng)
    joint = case("jointly_redundant", "scaled").draw(seed)["factors"]
    yield "product kept, a parent dropped", "", {"codes": joint[:, 1:], "factors": joint}
    hidden = values + np.column_stack([values[:, 1:4].prod(axis=1), np.zeros((1000, 4))])
    yield "a three-factor term in one code", "", {"codes": hidden, "factors": values}


def _awkward_cases(rng: np.random.Generator, rows: int = 3000) -> Iterator[tuple[str, str, Arguments]]:
    """Classes, rare attributes and repeated rows."""
    for strength in (0, 0.5, 1.5, 3):
        logits = strength * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(rows, 8))
        logits = logits / logits.std(axis=0) - rng.uniform(0, 1.2, 8)
        for name, noise in [("perfect", 0), ("noisy", 0.4)]:
            codes = logits + noise * rng.normal(size=logits.shape)
            yield f"{name} logits by shared cause", f"{strength}", {"codes": codes, "factors": logits > 0}
    labels, other = rng.integers(0, 100, rows), rng.random(rows)
    codes = np.column_stack([np.eye(100)[labels] + 0.02 * rng.normal(size=(rows, 100)), other])
    yield "one-hot, 100 classes", "", {"codes": codes, "factors": np.column_stack([labels, other])}
    classes = rng.integers(0, [6, 6, 3, 3], (rows, 4))
    yield "two factors a code", "", {"codes": classes[:, :2] + 0.3 * classes[:, 2:], "factors": classes}
    rare, spikes = rng.random((rows, 10)) < 0.02, rng.exponential(size=(rows, 300)) * (rng.random((rows, 300)) < 0.005)
    codes = np.hstack([rare * (1 + rng.random(rare.shape)), spikes])
    yield "rare attributes beside sparse noise", "", {"codes": codes, "factors": rare}
    subjects = np.arange(rows) % 300
    factors, codes = rng.integers(0, [3, 6, 10, 10], (300, 4))[subjects], rng.normal(size=(300, 10))[subjects]
    for jitter in (0, 0.1, 0.5):
        noisy = codes + jitter * rng.normal(size=codes.shape)
        yield "repeated noise by jitter", f"{jitter}", {"codes": noisy, "factors": factors}
    yield "repeated noise by jitter", "0.5, with groups", {"codes": noisy, "factors": factors, "groups": subjects}
    walks = np.cumsum(rng.normal(size=(rows, 9)), axis=0)
    unrelated = {"codes": walks[:, 3:], "factors": walks[:, :3]}
    yield "unrelated random walks", "", unrelated
    yield "unrelated random walks", "in 15 groups", unrelated | {"groups": np.arange(rows) // 200}
    for count in (12, 30, 300):
        subjects = np.arange(rows) % count
        values = rng.normal(size=(count, 4))
        codes = ENCODERS["rotated"].function(values, rng)[subjects] + 0.05 * rng.normal(size=(rows, 4))
        yield "rotated, by groups", f"{count}", {"codes": codes, "factors": values[subjects], "groups": subjects}


def purity(seeds: range) -> pd.DataFrame:
    """Purity × coverage against its targets and at its weak points."""
    cases = (found for seed in track(seeds, "purity") for found in _purity_cases(seed))
    rows = [
        {"case": name, "setting": setting, **disent.score(**arguments, metrics=["purity_coverage"]).scores}
        for group in (cases, (("reference", *found) for found in _reference()))
        for name, setting, arguments in group
    ]
    runs = pd.DataFrame(rows).groupby(["case", "setting"], sort=False)
    summary = runs["purity_coverage"].agg(["mean", "min", "max", "count"])
    return summary.join(runs[["purity", "coverage"]].mean()).reset_index()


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


SEEDS = {findings: 500, intervals: 30, chance: 10, purity: 5, unfairness: 3, cost: 1, suite: 4}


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
