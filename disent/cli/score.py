"""Score codes against factors, from npz, npy, HDF5, h5ad, .pt, safetensors, MATLAB, CSV, Parquet or xlsx files.

disent score run.npz                                           arrays named codes and factors, (rows, columns)
disent score --codes z.npy --factors labels.csv                two files with their rows in the same order
disent score --codes z.csv --factors y.csv                     or in any order, if both name their rows
disent score table.csv --factor-columns shape,size             the other columns are the codes
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from disent.auditing.running import audit_sample
from disent.cli.display import print_audit, print_scores, text
from disent.errors import DisentError
from disent.factors import KINDS
from disent.metrics import METRICS, Report, Sample, make_sample, resolve_metrics, run_metrics, split_names
from disent.metrics.inputs.arrays import as_table, column_names
from disent.metrics.registry import ON_REQUEST
from disent.readers.names import select
from disent.utils.files import make_folder, to_json
from disent.utils.outputs import own_files
from disent.utils.terminal import make_console, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    listed: dict[str, Any] = {"type": split_names, "metavar": "A,B"}
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a file with both codes and factors")

    group = parser.add_argument_group("input")
    group.add_argument("--codes", type=Path, metavar="FILE", help="a file of codes")
    group.add_argument("--factors", type=Path, metavar="FILE", help="a file of factors")
    group.add_argument("--codes-key", metavar="NAME", help="an array (default: codes), or a workbook's sheet")
    group.add_argument("--factors-key", metavar="NAME", help="likewise (default: factors)")
    group.add_argument("--factor-columns", **listed, help="names, patterns such as 'y*', or positions such as 0-4")
    group.add_argument("--code-columns", **listed, help="likewise (default: the other columns of numbers)")
    rows = group.add_mutually_exclusive_group()
    rows.add_argument("--id-column", type=split_names, metavar="C", help="join rows on this; A,B if it has two names")
    rows.add_argument("--by-index", action="store_true", help="join rows on a saved pandas index, or their numbers")
    rows.add_argument("--by-position", action="store_true", help="pair rows in order, whatever their identifiers")
    group.add_argument("--group-column", metavar="C", help="rows that share its value stay on one side of each split")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether tables have one, if unclear")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="tables' decimal mark, if unclear")

    group = parser.add_argument_group("scoring")
    names = f"{', '.join(METRICS)} (the default); {', '.join(ON_REQUEST)}"
    group.add_argument("--metrics", **listed, help=f"from {names}; or dotted paths")
    group.add_argument("--kinds", **listed, help=f"one for each factor, or NAME=KIND pairs; from {', '.join(KINDS)}")
    group.add_argument("--exclude", **listed, help="factors to leave out")
    group.add_argument("--seed", type=int, help="for the split and the draws (default: the file's, or 0)")
    group.add_argument("--train-rows", type=int, metavar="N", help="train on the first N rows, not a random two thirds")
    group.add_argument(
        "--held-out", action=argparse.BooleanOptionalAction, help="the model never saw the like of the other rows"
    )

    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    group.add_argument("--no-audit", action="store_true", help="leave out chance levels, intervals and findings")
    group.add_argument("--out", type=Path, metavar="DIR", help="write each codes × factors matrix there as a PNG")


def run(args: argparse.Namespace) -> None:
    metrics = resolve_metrics(args.metrics)
    with progress_bar() as progress:
        sample = _read_sample(args)
        if args.out:
            make_folder(args.out)
        options: dict[str, Any] = {"progress": progress, "strict": args.metrics is not None}
        checked = None if args.no_audit else audit_sample(sample, metrics, **options)
        report = checked.report if checked else run_metrics(sample, metrics, **options)
    if args.json:
        print(to_json((checked or report).to_dict()))
    elif checked:
        print_audit(checked)
    else:
        print_scores(report)
    if args.out:
        _write_pictures(report, args.out)


def _read_sample(args: argparse.Namespace) -> Sample:
    from disent.readers.arguments import Source, read_arguments  # imports pandas, which --help does not need

    if bool(args.file) == bool(args.codes and args.factors):
        raise DisentError("give one FILE with both codes and factors, or --codes FILE and --factors FILE")
    if len(ids := args.id_column or [None]) > 2:
        raise DisentError("--id-column takes one name, or the codes' and the factors'")
    codes = Source(args.codes or args.file, args.codes_key, args.code_columns, ids[0])
    factors = Source(args.factors or args.file, args.factors_key, args.factor_columns, ids[-1])
    pair_by = "index" if args.by_index else "position" if args.by_position else None
    given, notes = read_arguments(codes, factors, pair_by, args.group_column, header=args.header, decimal=args.decimal)
    flags = ("seed", "train_rows", "held_out")
    given.update({name: value for name in flags if (value := getattr(args, name)) is not None})
    names = column_names("factors", as_table("factors", given["factors"]), given.get("factor_names"), "f")
    if args.kinds:
        given["kinds"] = _kinds(args.kinds, names, given.get("kinds"))
    sample = make_sample(**given, exclude=select("factor", args.exclude or (), names))
    return replace(sample, notes=(*notes, *sample.notes))


def _kinds(items: list[str], names: tuple[str, ...], stored: list[str] | None) -> Any:
    """NAME=KIND pairs override the kinds that the file holds; a plain list replaces them."""
    pairs = [item.rpartition("=") for item in items]
    if not any(equals for _, equals, _ in pairs):
        return items[0] if len(items) == 1 else items
    if not all(equals for _, equals, _ in pairs):
        raise DisentError("--kinds takes one kind for each factor or NAME=KIND pairs, not a mixture")
    kinds = dict(zip(names, stored or (), strict=False))
    return kinds | {name: kind.strip() for wanted, _, kind in pairs for name in select("factor", [wanted], names)}


def _write_pictures(report: Report, folder: Path) -> None:
    from disent.plots.matrices import heat_map

    with own_files(folder) as staging:
        for name, matrix in report.matrices.items():
            picture = heat_map(matrix, report.code_names, report.factor_names, name)
            picture.save(staging / (re.sub(r"\W", "_", name) + ".png"))
    done = f"Wrote the matrices to {folder}" if report.matrices else "These metrics have no matrix to draw."
    make_console(stderr=True).print(text(done), soft_wrap=True)
