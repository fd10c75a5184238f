"""Compare runs across settings and seeds.

Prints each score's mean and interval for every setting, and which differences exceed the spread between seeds.
Writes report.html, summary.csv, runs.csv and scores.png.

  disent train -m model.beta=1,4,16 seed=0,1,2,3,4 sweep_dir=runs/beta
  disent compare runs/beta
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="a run, or a folder with runs below it")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where the files go (default: a lone sweep's folder, or ./comparison)"
    )


def run(args: argparse.Namespace) -> None:
    show(args.folders, args.out)


def show(folders: list[Path], out: Path | None = None) -> None:
    """Print the comparison of the runs at or below the folders, and write its files."""
    from disent.comparison.api import compare
    from disent.comparison.terminal import print_comparison
    from disent.comparison.text import printable
    from disent.utils.terminal import pasteable

    comparison = compare(*folders)
    if out is None:
        sweep = len(folders) == 1 and comparison.study.records[0].run.folder != folders[0]
        out = folders[0] if sweep else Path("comparison")
    page = comparison.save(out)
    print_comparison(comparison.study, comparison.tests)  # last, so that a closed pipe leaves no stale files
    print(f"\nWrote {printable(pasteable(page))}, with summary.csv and runs.csv beside it.")
