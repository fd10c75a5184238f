"""Time `disent compare` on made-up run folders of a real run's size, and weigh its page.

python scripts/benchmarks/compare.py [--seeds 10]           the study's 36 settings, with so many seeds each
python scripts/benchmarks/compare.py --false-alarms 1000    the verdict's false alarms and its power
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import yaml

from disent.metrics import score_keys
from disent.reports.records import load_records
from disent.reports.statistics import LIKELY_P, evidence, holm, pair_tests, trend_test
from disent.runs.folder import Run
from disent.runs.traversals import Traversal, write_traversals
from disent.utils.files import make_folder


def study_configs() -> list[dict]:
    """One for each of the study's 36 settings."""
    command = [sys.executable, "-m", "disent", "train", "-m", "experiment=study", "seed=0", "--cfg", "job"]
    return list(yaml.safe_load_all(subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout))


def write_runs(folder: Path, seeds: int) -> None:
    rng, configs = np.random.default_rng(0), study_configs()
    keys = [*score_keys(configs[0]["metrics"]), "mig_aligned"]
    rows = [Traversal(f"z{row}", "~ x", rng.random((9, 1, 64, 64)).round()) for row in range(8)]
    factors = rng.normal(size=(2000, 10)).astype(np.float32)
    for (number, config), seed in product(enumerate(configs), range(seeds)):
        run, beta = Run(make_folder(folder / f"{number}-{seed}")), 1 + number % 6
        run.write_config(config | {"seed": seed})
        history = [
            {
                "step": step,
                "scores": dict(zip(keys, rng.normal(0.1 + 0.04 * np.log(beta), 0.02, len(keys)), strict=True)),
                "diagnostics": {"reconstruction": rng.normal(40 + beta), "kl": rng.normal(30 / beta**0.3), "active": 5},
            }
            for step in range(config["val_every"], config["steps"] + 1, config["val_every"])
        ]
        finding = {"kind": "mixed_codes", "metrics": keys[:4], "message": "Some codes depend on several factors. " * 5}
        audit = {"chance": dict.fromkeys(keys, 0.01), "intervals": dict.fromkeys(keys, (0, 1)), "findings": [finding]}
        run.write_history(history)
        run.update_results(status="finished", audit=audit, **history[-1])
        run.write_codes(factors + rng.normal(size=factors.shape).astype(np.float32), np.ones(10))
        write_traversals(run, rows)


def unpaired(values: np.ndarray) -> np.ndarray:
    """(..., settings, seeds) with each setting's seeds in columns of their own."""
    apart = np.where(np.eye(values.shape[-2], dtype=bool)[:, :, None], values[..., None, :], np.nan)
    return apart.reshape(*values.shape[:-1], -1)


def found(values: np.ndarray, x: np.ndarray) -> tuple[float, float, float]:
    """In (studies, scores, settings, seeds), the shares of likely on a score, clear on any, and a score's trend."""
    members, test = pair_tests(values)
    seeds = (~np.isnan(values)).sum(-1)[..., members].min(-1)
    words = evidence(holm(test.p), holm(test.p_strict.reshape(len(values), -1)).reshape(test.p.shape), seeds)
    trend = trend_test(values, x).p < LIKELY_P
    return (words != "").any(-1).mean(), (words == "clear").any((1, 2)).mean(), trend.mean()


def false_alarms(studies: int) -> None:
    """Studies of 12 independent scores in which every true mean is the same."""
    rng = np.random.default_rng(0)
    draws = {
        "normal": lambda size: rng.normal(size=size),
        "spreads from 1 to 8": lambda size: rng.normal(size=size) * np.geomspace(8, 1, size[2])[:, None],
        "two even clumps": lambda size: 0.3 * (rng.random(size) < 0.5) + rng.normal(0, 0.01, size),
        "a quarter fail": lambda size: 0.3 * (rng.random(size) < 0.75) + rng.normal(0, 0.01, size),
    }
    print("False alarms in %, as likely / clear / trend: the more of paired and unpaired\n")
    print(f"| Settings × seeds | {' | '.join(draws)} |\n|{'---|' * (1 + len(draws))}")
    even = {f"{k} × {n}": [n] * k for k, n in [(2, 3), (2, 5), (2, 10), (4, 3), (4, 5), (4, 10), (10, 3), (20, 5)]}
    uneven = {"5 against 20": [5, 20], "3, 5, 5 and 10": [3, 5, 5, 10], "20, with 3 to 7": [3, 4, 5, 6, 7] * 4}
    for name, counts in (even | uneven).items():
        cells, x = [], np.arange(len(counts))
        for draw in draws.values():
            values = draw((studies, 12, len(counts), max(counts)))
            values[..., np.arange(max(counts)) >= np.array(counts)[:, None]] = np.nan
            parts = np.array_split(values, 10)
            rates = [np.mean([found(lay(part), x) for part in parts], axis=0) for lay in (np.asarray, unpaired)]
            cells.append(" / ".join(f"{100 * rate:.1f}" for rate in np.max(rates, axis=0)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def power(studies: int) -> None:
    """One score with a real effect. Seeds have a standard deviation of 0.07, and correlate across settings or not."""
    rng, betas = np.random.default_rng(1), np.log2([1, 4, 8, 16])
    effects = {
        "0.04 a doubling, at β = 1, 4, 8 and 16": 0.04 * betas,
        "a gap of 0.14, in 2 settings": np.array([0, 0.14]),
        "one of 20 settings ahead by 0.28": np.eye(20)[-1] * 0.28,
    }
    print("\nPower in %, as likely / trend\n")
    print("| Effect | Seeds | Paired, correlation 0.9 | Paired, no correlation | Unpaired |\n|---|---|---|---|---|")
    for name, means in effects.items():
        for seeds in (3, 5, 10):
            own = rng.normal(0, 0.07, (studies, 1, len(means), seeds))
            shared = 0.1**0.5 * own + 0.9**0.5 * rng.normal(0, 0.07, (studies, 1, 1, seeds))
            x, cells = betas if len(means) == 4 else np.arange(len(means)), []
            for noise in (shared, own, unpaired(own)):
                likely, _, trend = found(means[:, None] + noise, x)
                cells.append(f"{100 * likely:.0f}" + f" / {100 * trend:.0f}" * (x is betas))
            print(f"| {name} | {seeds} | {' | '.join(cells)} |")


def equal_means(studies: int) -> None:
    """What no test on five seeds can hold: the means are equal, but three seeds in ten of one setting find a factor."""
    rng = np.random.default_rng(2)
    values = rng.normal(0, 0.02, (studies, 1, 3, 5))
    values[:, :, 0] += 0.35 * ((rng.random((studies, 1, 5)) < 0.3) - 0.3)
    rates = " / ".join(f"{100 * rate:.1f}" for rate in found(values, np.arange(3)))
    print(f"\nEqual means, with one of three settings in two clumps, as likely / clear / trend: {rates}")


def children_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="of each setting")
    parser.add_argument("--false-alarms", type=int, metavar="STUDIES")
    args = parser.parse_args()
    if args.false_alarms:
        false_alarms(args.false_alarms)
        equal_means(args.false_alarms)
        return power(args.false_alarms)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_runs(folder, args.seeds)
        start, before = time.perf_counter(), children_cpu()
        records = load_records([folder])
        read = time.perf_counter()
        subprocess.run([sys.executable, "-m", "disent", "compare", name], check=True, stdout=subprocess.DEVNULL)
        end, used = time.perf_counter(), children_cpu() - before
        print(f"{len(records):,} runs, {args.seeds} seeds a setting")
        print(f"reading them       {read - start:5.1f} s")
        print(f"the whole command  {end - read:5.1f} s ({used:.1f} s of CPU)")
        print(f"report.html        {(folder / 'report.html').stat().st_size / 1e6:5.1f} MB")


if __name__ == "__main__":
    main()
