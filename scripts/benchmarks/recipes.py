"""The quick recipes as a user runs them, one seed after another: MIG, wall time and peak memory, beside the targets."""

import argparse
import statistics
import tempfile
from pathlib import Path

from command import train

from disent.runs.folder import Run

RECIPES = {
    "quickstart": (range(5), "median MIG ≥ 0.35, none below 0.25, in 300 s and 2 GB"),
    "quick_factor_vae": (range(3), "median MIG ≥ 0.25, in 600 s"),
}


def measure(recipe: str, seed: int, folder: Path) -> float:
    cost = train(f"experiment={recipe}", f"seed={seed}", f"run_dir={folder}")
    results = Run(folder).results()
    gaps = ", ".join(f"{name} {gap:.2f}" for name, gap in results["per_factor"]["mig"].items())
    print(f"  seed {seed}: MIG {results['scores']['mig']:.3f} ({gaps}), {cost}", flush=True)
    return results["scores"]["mig"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--seeds", nargs="+", type=int, help="instead of 0 to 4, or 0 to 2 for FactorVAE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in args.only:
            seeds, target = RECIPES[recipe]
            print(f"{recipe} (target: {target})")
            root = args.keep or Path(scratch)
            scores = [measure(recipe, seed, root / f"{recipe}_seed-{seed}") for seed in args.seeds or seeds]
            print(f"  median {statistics.median(scores):.3f}, lowest {min(scores):.3f}")


if __name__ == "__main__":
    main()
