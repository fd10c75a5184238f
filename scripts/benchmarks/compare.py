"""Time `disent compare` on made-up run folders of a real run's size, and weigh its page.

python scripts/benchmarks/compare.py [--runs 1000] [--seeds 10]
python scripts/benchmarks/compare.py --false-alarms 1000    how often the verdict parts settings that are equal
"""

import argparse
import io
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from disent.comparison.records import load_records
from disent.comparison.statistics import differences, estimate
from disent.metrics import score_keys
from disent.runs.folder import Run
from disent.utils.files import make_folder, write_bytes

CONFIGS = Path(__file__).parents[2] / "configs"


def default_config() -> dict:
    config = yaml.safe_load((CONFIGS / "config.yaml").read_text())
    for group, name in [("data", "dsprites"), ("network", "small"), ("model", "beta_vae")]:
        config[group] = yaml.safe_load((CONFIGS / group / f"{name}.yaml").read_text())
    del config["defaults"]
    return config


def write_runs(folder: Path, runs: int, seeds: int) -> None:
    rng, config, picture = np.random.default_rng(0), default_config(), io.BytesIO()
    keys = score_keys(config["metrics"])
    Image.fromarray(rng.integers(0, 2, (680, 750), dtype=np.uint8) * 255).save(picture, "PNG")
    factors = rng.normal(size=(2000, 10)).astype(np.float32)
    for number in range(runs):
        beta, seed = 1 + number // seeds, number % seeds
        run = Run(make_folder(folder / f"beta-{beta}_seed-{seed}"))
        run.write_config(config | {"seed": seed, "model": config["model"] | {"beta": beta}})
        history = [
            {
                "step": step,
                "scores": dict(zip(keys, rng.normal(0.1 + 0.04 * np.log(beta), 0.02, len(keys)), strict=True)),
                "diagnostics": {"reconstruction": rng.normal(40 + beta), "kl": rng.normal(30 / beta**0.3), "active": 5},
            }
            for step in range(1000, config["steps"] + 1, 1000)
        ]
        finding = {"kind": "mixed_codes", "metrics": keys[:4], "message": "Some codes depend on several factors. " * 5}
        audit = {"chance": dict.fromkeys(keys, 0.01), "intervals": dict.fromkeys(keys, (0, 1)), "findings": [finding]}
        run.write_history(history)
        run.update_results(status="finished", audit=audit, **history[-1])
        run.write_codes(factors + rng.normal(size=factors.shape).astype(np.float32), np.ones(10))
        make_folder(run.pictures)
        write_bytes(run.traversal, picture.getvalue())


def false_alarms(studies: int) -> None:
    """Studies of 4 settings and 12 scores in which every true mean is the same."""
    rng = np.random.default_rng(0)
    draws = {  # each gives (scores, settings, seeds); a seed is in the same clump on every score
        "normal, equal spreads": lambda n: rng.normal(size=(12, 4, n)),
        "normal, spreads 1:2:4:8": lambda n: rng.normal(size=(12, 4, n)) * np.array([[1], [2], [4], [8]]),
        "two clumps": lambda n: 0.3 * rng.integers(0, 2, (4, n)) + rng.normal(0, 0.02, (12, 4, n)),
    }
    print(f"{'share of studies with':26}seeds  likely on one given score  clear on any")
    for name, draw in draws.items():
        for seeds in (3, 5, 10):
            alarms = []
            for _ in range(studies):
                pairs = differences({str(i): list(map(estimate, rows)) for i, rows in enumerate(draw(seeds).tolist())})
                evidence = pairs["evidence"].to_numpy().reshape(12, -1)
                alarms.append([(evidence != "").any(axis=1).mean(), (evidence == "clear").any()])
            likely, clear = np.mean(alarms, axis=0)
            print(f"{name:26}{seeds:5}{likely:27.1%}{clear:14.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10, help="of each setting")
    parser.add_argument("--false-alarms", type=int, metavar="STUDIES")
    args = parser.parse_args()
    if args.false_alarms:
        return false_alarms(args.false_alarms)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_runs(folder, args.runs, args.seeds)
        start = time.perf_counter()
        load_records([folder])
        read = time.perf_counter()
        subprocess.run([sys.executable, "-m", "disent", "compare", name], check=True, stdout=subprocess.DEVNULL)
        end, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{args.runs:,} runs, {args.seeds} seeds a setting")
        print(f"reading them       {read - start:5.1f} s")
        print(f"the whole command  {end - read:5.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU)")
        print(f"report.html        {(folder / 'report.html').stat().st_size / 1e6:5.1f} MB")


if __name__ == "__main__":
    main()
