"""Compare runs across settings and seeds.

Prints each score's mean and interval for every setting, and which differences exceed the spread between seeds.
Writes report.html, summary.csv, runs.csv, latents.csv and scores.png, and for a paper table.tex and figures/.

  disent train -m model.beta=1,4,16 seed=0,1,2,3,4 sweep_dir=runs/beta
  disent compare runs/beta
  disent compare runs/beta --metrics mig,dci --figures svg
  disent compare runs/beta --metrics udr --image photo.png
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="a run, or a folder with runs below it")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where the files go (default: a lone sweep's folder, or ./comparison)"
    )
    parser.add_argument(
        "--metrics", metavar="a,b", help="show only these metrics or score keys, the first leading; udr needs no labels"
    )
    parser.add_argument(
        "--image",
        metavar="N|FILE",
        type=lambda text: int(text) if text.isdecimal() else Path(text),
        help="draw the traversals anew, from the dataset's Nth example or from a file",
    )
    parser.add_argument(
        "--figures", choices=("pdf", "svg", "png"), default="pdf", help="the format of the figures (default: pdf)"
    )


def run(args: argparse.Namespace) -> None:
    show(args.folders, args.out, args.metrics, args.figures, args.image)


def show(
    folders: list[Path],
    out: Path | None = None,
    metrics: str | None = None,
    figures: str = "pdf",
    image: int | Path | None = None,
) -> None:
    """Print the comparison of the runs at or below the folders, and write its files."""
    from disent.auditing.findings import listed
    from disent.reports.api import compare
    from disent.reports.terminal import print_comparison
    from disent.utils.terminal import pasteable
    from disent.utils.text import printable

    comparison = compare(*folders, metrics=metrics, image=image)
    if out is None:
        sweep = len(folders) == 1 and comparison.study.records[0].run.folder != folders[0]
        out = folders[0] if sweep else Path("comparison")
    page = comparison.save(out, figures)
    print_comparison(comparison.study, comparison.tests)  # last, so that a closed pipe leaves no stale files
    beside = [
        name for name in ("summary.csv", "runs.csv", "latents.csv", "table.tex", "figures/") if (out / name).exists()
    ]
    print(f"\nWrote {printable(pasteable(page))}, with {listed(beside)} beside it.")
