"""Whole commands, one after another: what each reaches, its time, its start and its memory.

    recipes experiment=textbook 'experiment=fast model.beta=8' --seeds 5 6 7
    recipes experiment=pose --against ../older      in turn with another clone
    recipes experiment=fast --seeds 5 6 --sweep     the seeds as one sweep

Each recipe is one argument. A short run comes first, so that no timed one compiles anything.
"""

import argparse
import json
import shlex
import tempfile
from pathlib import Path
from statistics import median

import yaml
from command import ROOT, Cost, train

WARM_UP = ["steps=2", "scoring.train_rows=200", "scoring.test_rows=100", "scoring.audit=false"]
SCORES = {"mig": "MIG", "dci_disentanglement": "DCI-D", "factor_vae_score": "FactorVAE"}
EXPLAINED = ("explained", "explained_pca")


def outcome(folder: Path) -> str:
    results = json.loads((folder / "results.json").read_text())
    beta = yaml.safe_load((folder / "config.yaml").read_text())["model"].get("beta")
    reconstruction, kl = (results["diagnostics"][key] for key in ("reconstruction", "kl"))
    parts = [f"loss {reconstruction + beta * kl:.1f}"] if kl and isinstance(beta, int | float) else []
    parts += [f"reconstruction {reconstruction:.1f}"]
    parts += [f"{name} {results['scores'][key]:.2f}" for key, name in SCORES.items() if results["scores"].get(key)]
    parts += [f"{key} {results['diagnostics'][key]:.3f}" for key in EXPLAINED if results["diagnostics"].get(key)]
    return ", ".join(parts)


def in_turn(recipe: list[str], args: argparse.Namespace, root: Path) -> None:
    costs: dict[str, list[Cost]] = {name: [] for name in args.clones}
    for index, seed in enumerate(args.seeds):
        for name, clone in args.clones.items():
            if name == "this" or index < args.against_runs:
                folder = root / f"{name}_seed-{seed}"
                costs[name].append(cost := train(*recipe, f"seed={seed}", f"run_dir={folder}", clone=clone))
                print(f"  {name} clone, seed {seed}: {outcome(folder)}; {cost}", flush=True)
    medians = {name: Cost(*map(median, zip(*runs, strict=True))) for name, runs in costs.items()}
    for name, cost in medians.items():
        print(f"  {name} clone, median: {cost}")
    if args.against:
        this, other = medians.values()
        ratios = this.seconds / other.seconds, this.cpu_seconds / other.cpu_seconds
        print("  this over the other: {:.2f} of the time, {:.2f} of the CPU".format(*ratios), flush=True)


def as_sweep(recipe: list[str], args: argparse.Namespace, root: Path) -> None:
    seeds = f"seed={','.join(map(str, args.seeds))}"
    for name, clone in args.clones.items():
        cost = train("-m", *recipe, seeds, f"sweep_dir={root / name}", clone=clone)
        print(f"  {name} clone: {cost.seconds:.1f} s for {len(args.seeds)} runs and their report", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", nargs="+", metavar="'KEY=VALUE ...'")
    parser.add_argument("--seeds", nargs="+", type=int, default=[5, 6, 7])
    parser.add_argument("--sweep", action="store_true")
    parser.add_argument("--against", type=Path, metavar="CLONE")
    parser.add_argument("--against-runs", type=int, default=2, metavar="N", help="it runs the first N seeds")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    args = parser.parse_args()
    if args.against and not (args.against / "disent").is_dir():
        parser.error(f"{args.against} is not a clone of disent")
    args.clones = {"this": ROOT} | ({"other": args.against} if args.against else {})
    with tempfile.TemporaryDirectory() as scratch:
        for number, text in enumerate(args.recipes):
            print(text, flush=True)
            recipe = shlex.split(text)
            for name, clone in args.clones.items():
                train(*recipe, *WARM_UP, "val_every=2", f"run_dir={scratch}/warm-{name}-{number}", clone=clone)
            (as_sweep if args.sweep else in_turn)(recipe, args, (args.keep or Path(scratch)) / f"recipe-{number}")


if __name__ == "__main__":
    main()
