"""Score a run, or every run of a sweep. Without options, this repeats the scores that a run logged.

disent evaluate runs/x --distribution held_out    fit on what training saw, and test on what it did not
disent evaluate runs/x data=noisy_dsprites        on other images of the same size
disent evaluate runs/sweep --metrics sap --save   add a score to every run, for `disent compare`
"""

import argparse
import math
from pathlib import Path

from rich import box
from rich.table import Column, Table

from disent.cli.options import add_run
from disent.errors import DisentError, check_integer
from disent.runs.folder import Run, find_runs
from disent.runs.results import Diagnostics
from disent.runs.verdict import reconstruction_summary
from disent.utils.files import plain, to_json
from disent.utils.importing import import_lightning
from disent.utils.terminal import command, make_console, pasteable, progress_bar, say
from disent.utils.text import count, printable

_SCORED_ON = {
    "training": "the training distribution",
    "independent": "the independent distribution",
    "held_out": "held-out images",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser, "a run's folder, a checkpoint, or a folder of runs")
    parser.add_argument("data", nargs="*", metavar="data.KEY=VALUE", help="data=NAME, or changes to the run's data")
    parser.add_argument("--exact", action="store_true", help="true interventions for the two vote scores (slow)")
    parser.add_argument("--metrics", metavar="A,B", help="instead of the run's")
    parser.add_argument("--distribution", choices=list(_SCORED_ON), help="instead of the run's")
    parser.add_argument("--batch-size", type=int, metavar="N", help="images encoded at once, instead of the run's")
    parser.add_argument("--export", type=Path, metavar="FILE.npz", help="write codes and factors for `disent score`")
    parser.add_argument("--save", action="store_true", help="store the scores in the run, beside its own")
    parser.add_argument("--jobs", type=int, metavar="N", help="runs of a sweep scored at once (one for each core)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--no-audit", action="store_true", help="leave out chance levels, intervals and findings")


def run(args: argparse.Namespace) -> None:
    import_lightning()
    runs = list(find_runs(args.run))
    if runs in ([], [Run(args.run)]):
        _score_run(args)
    else:
        _score_sweep(args, runs)


def _score_run(args: argparse.Namespace) -> None:
    from disent.cli.display import print_audit, print_scores
    from disent.evaluation.api import evaluate
    from disent.training.other_data import other_data
    from disent.utils.hardware import keep_memory

    keep_memory()
    data = other_data(args.run, args.data, args.config_dir, args.data_path) if args.data else None
    names = ("exact", "export", "save", "data_path", "config_dir", "distribution", "batch_size")
    options = {name: value for name in names if (value := getattr(args, name)) is not None}
    options["device"] = args.accelerator
    with progress_bar() as progress:
        progress("encoding", 0)
        found = evaluate(args.run, data, args.metrics, audit=not args.no_audit, progress=progress, **options)

    report, audited = found.report, bool(found.chance)
    if args.json:
        added = {"step": found.step, "diagnostics": found.diagnostics} | ({"data": args.data} if args.data else {})
        print(to_json((found if audited else report).to_dict() | added))
        return
    diagnostics = Diagnostics.model_validate(plain(found.diagnostics))
    print(f"Step {found.step:,}: {_in_nats(diagnostics)}.", reconstruction_summary(diagnostics), sep="\n")
    if found.warning:
        print(f"warning: {found.warning}")
    if not report.scores:
        print(*report.notes, "No scores: they need data with known factors, and some --metrics.", sep="\n")
        return
    other = f", with {printable(' '.join(args.data))}" if args.data else ""
    print(f"Scored on {_SCORED_ON[report.settings['distribution']]}{other}.")
    if audited:
        print_audit(found)
    else:
        print_scores(report)
    if args.save:
        say(f"Saved in {pasteable(args.run)}.", stderr=False)


def _score_sweep(args: argparse.Namespace, runs: list[Run]) -> None:
    from disent.cli.display import number, text
    from disent.evaluation.saving import score_runs
    from disent.metrics import resolve_metrics

    if args.data or args.exact or args.export:
        raise DisentError(f"{args.run} holds several runs, and other data, --exact and --export are for one")
    if args.metrics is not None:
        resolve_metrics(args.metrics)  # a misspelt name fails once, and at once
    jobs = None if args.jobs is None else check_integer("--jobs", args.jobs)
    scoring = {name: value for name in ("distribution", "batch_size") if (value := getattr(args, name)) is not None}
    accelerator = "cpu" if args.accelerator == "auto" else args.accelerator  # every process would load the GPU
    opening = {"config_dir": args.config_dir, "accelerator": accelerator, "data_path": args.data_path}
    found: dict[str, dict[str, float] | str] = {}
    with progress_bar() as progress:
        progress(label := f"scoring {count(len(runs), 'run')}", 0)
        results = score_runs(runs, args.metrics, args.save, not args.no_audit, jobs, scoring, **opening)
        for one, result in zip(runs, results, strict=True):
            found[one.folder.relative_to(args.run).as_posix()] = result
            progress(label, len(found) / len(runs))

    scores = {name: result for name, result in found.items() if isinstance(result, dict)}
    failed = {name: result for name, result in found.items() if isinstance(result, str)}
    if args.json:
        print(to_json({"scores": scores, "errors": failed}))
    elif scores:
        keys = list(dict.fromkeys(key for own in scores.values() for key in own))
        columns = [Column(text(key), justify="right", overflow="fold") for key in keys]
        table = Table(Column("run", overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)
        for name, own in scores.items():
            table.add_row(text(name), *(number(own.get(key)) for key in keys))
        make_console().print(table)
        saved = f"Saved in {count(len(scores), 'run')}. To compare them: {command()} compare {pasteable(args.run)}"
        say(saved if args.save else "Nothing was stored: add --save for that.", stderr=False)
    for name, cause in failed.items():
        say(f"{name}: {cause}")
    if failed:
        raise DisentError(f"{len(failed)} of {len(runs)} runs could not be scored")


def _in_nats(found: Diagnostics) -> str:
    rate, seen = "" if math.isnan(found.kl) else f"KL {found.kl:.1f} nats, ", found.reconstruction_seen
    gap = "" if math.isnan(seen) else f" on held-out images, and {seen:.1f} on seen ones"
    return f"{rate}reconstruction {found.reconstruction:.1f}{gap}"
