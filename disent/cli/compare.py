"""Compare runs across settings and seeds.

Prints each score's mean and standard deviation for every setting, and which differences exceed the spread between
seeds. Runs on different data are never ranked against each other.
Writes report.html, summary.csv, runs.csv, latents.csv and scores.png, and for a paper table.tex and figures/.

  disent train -m model.beta=1,4,16 seed=0,1,2,3,4 sweep_dir=runs/beta
  disent compare runs/beta
  disent compare runs/beta --metrics mig,dci --figures svg
  disent compare runs/beta --metrics udr --image photo.png
  disent compare runs/study --select-on 0,1,2
"""

import argparse
from pathlib import Path

from disent.cli.options import add_data
from disent.errors import DisentError
from disent.utils.terminal import command, pasteable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="a run, or a folder with runs below it")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where the files go (default: a lone sweep's folder, or ./comparison)"
    )
    parser.add_argument(
        "--metrics", metavar="a,b", help="show only these metrics or score keys, the first leading; udr needs no labels"
    )
    parser.add_argument(
        "--select-on",
        metavar="0,1,2",
        type=seeds,
        help="seeds that choose each model's weight; the others are reported",
    )
    parser.add_argument(
        "--image",
        metavar="N|FILE",
        type=lambda text: int(text) if text.isdecimal() else Path(text),
        help="draw the traversals anew, from the dataset's Nth example or from a file",
    )
    add_data(parser)
    parser.add_argument(
        "--figures", choices=("pdf", "svg", "png"), default="pdf", help="the format of the figures (default: pdf)"
    )


def seeds(text: str) -> list[int]:
    return [int(seed) for seed in text.split(",")]


def run(args: argparse.Namespace) -> None:
    from disent.auditing.findings import listed
    from disent.reports.api import compare
    from disent.reports.terminal import print_comparison

    folders, out = args.folders, args.out
    comparison = compare(
        *folders, metrics=args.metrics, select_on=args.select_on, image=args.image, data_path=args.data_path
    )
    if out is None:
        sweep = len(folders) == 1 and comparison.records[0].run.folder != folders[0]
        out = folders[0] if sweep else Path("comparison")
    page = comparison.save(out, args.figures)
    print_comparison(comparison.verdicts, comparison.records)  # last, so that a closed pipe leaves no stale files
    beside = [
        name for name in ("summary.csv", "runs.csv", "latents.csv", "table.tex", "figures/") if (out / name).exists()
    ]
    say(f"\nWrote {pasteable(page)}, with {listed(beside)} beside it.", stderr=False)


def end_sweep(folder: Path) -> None:
    """Write a sweep's comparison, and print its main scores, its verdict and where the rest is."""
    from disent.reports.api import compare
    from disent.reports.terminal import print_comparison

    comparison, name = compare(folder), pasteable(folder)
    try:
        report = pasteable(comparison.save(folder))
    except DisentError as error:  # the runs are sound, so the sweep has not failed
        say(f"warning: {error}")
        report = f"{command()} compare {name} --out FOLDER"
    print_comparison(comparison.verdicts, comparison.records, brief=True)
    lines = {"Look at": report, "Explore": f"{command()} board {name}", "All scores": f"{command()} compare {name}"}
    say("".join(f"\n{f'{heading}:':12}{line}" for heading, line in lines.items()), stderr=False)
