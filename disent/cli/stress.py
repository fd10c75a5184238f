"""Map where each metric misleads, by scoring codes whose quality is known by construction.

Writes stress.html, every run in stress.csv, and the verdicts in properties.csv, grid.csv and published.csv.
"""

import argparse
from pathlib import Path

from rich import box
from rich.table import Table

from disent.cli.display import text
from disent.utils.files import make_folder
from disent.utils.terminal import make_console, progress_bar

STYLES = {"holds": "green", "fails": "red", "unclear": "dim"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--quick", action="store_true", help="2 seeds, not 4, fewer points on each curve and a smaller grid"
    )
    parser.add_argument("--out", type=Path, default=Path("stress"), metavar="DIR", help="default: stress")
    parser.add_argument("--metrics", metavar="A,B", help="names, or dotted paths to functions (default: as for score)")
    parser.add_argument("--seeds", type=int, metavar="N", help="how many draws of each case")
    parser.add_argument("--jobs", type=int, metavar="N", help="worker processes (default: one for each core)")


def run(args: argparse.Namespace) -> None:
    from disent import stress
    from disent.metrics import resolve_metrics

    metrics = resolve_metrics(args.metrics)
    make_folder(args.out)
    log, tenths = make_console(stderr=True), 0
    with progress_bar() as bar:

        def progress(name: str, done: float) -> None:
            nonlocal tenths
            bar(f"{done:4.0%} {name:<17}", done)
            if not log.is_terminal and int(10 * done) > tenths:  # a log file gets no bar
                tenths = int(10 * done)
                log.print(f"stress: {tenths}0%")

        results = stress.run(metrics, quick=args.quick, seeds=args.seeds, jobs=args.jobs, progress=progress)
        bar("drawing the page", 1)
        page = results.write(args.out)

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("score", overflow="fold")
    for name in results.properties["property"].unique():
        table.add_column("\n".join(name.split(" ", 1)), justify="right")
    for key, cells in results.properties.groupby("score", sort=False):
        table.add_row(text(key), *(text(verdict, STYLES[verdict]) for verdict in cells["verdict"]))
    console = make_console()
    console.print(table)
    if len(agrees := results.published["agrees"]):
        console.print(f"{agrees.sum()} of {len(agrees)} published values are reproduced within their tolerance.")
    console.print(text(f"The map and the curves: {page}"), soft_wrap=True)
