"""Score a checkpoint. Without options, this repeats the scores that its run logged.

disent evaluate runs/x --distribution held_out    fit on what training saw, and test on what it did not
disent evaluate runs/x data=noisy_dsprites        on other images of the same size
"""

import argparse
import math
from pathlib import Path

from disent.cli.options import add_run
from disent.runs.results import Diagnostics
from disent.runs.verdict import reconstruction_summary
from disent.utils.files import plain, to_json
from disent.utils.importing import import_lightning
from disent.utils.text import printable

_SCORED_ON = {
    "training": "the training distribution",
    "independent": "the independent distribution",
    "held_out": "held-out images",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("data", nargs="*", metavar="data.KEY=VALUE", help="data=NAME, or changes to the run's data")
    parser.add_argument("--exact", action="store_true", help="true interventions for the two vote scores (slow)")
    parser.add_argument("--metrics", metavar="A,B", help="instead of the run's")
    parser.add_argument("--distribution", choices=list(_SCORED_ON), help="instead of the run's")
    parser.add_argument("--batch-size", type=int, metavar="N", help="images encoded at once, instead of the run's")
    parser.add_argument("--export", type=Path, metavar="FILE.npz", help="write codes and factors for `disent score`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--no-audit", action="store_true", help="leave out chance levels, intervals and findings")


def run(args: argparse.Namespace) -> None:
    import_lightning()
    from disent.cli.audit_display import print_audit
    from disent.cli.display import print_scores, progress_bar
    from disent.evaluation.api import evaluate
    from disent.training.other_data import other_data
    from disent.utils.hardware import keep_memory

    keep_memory()
    data = other_data(args.run, args.data, args.config_dir) if args.data else None
    names = ("exact", "export", "config_dir", "distribution", "batch_size")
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


def _in_nats(found: Diagnostics) -> str:
    rate, seen = "" if math.isnan(found.kl) else f"KL {found.kl:.1f} nats, ", found.reconstruction_seen
    gap = "" if math.isnan(seen) else f" on held-out images, and {seen:.1f} on seen ones"
    return f"{rate}reconstruction {found.reconstruction:.1f}{gap}"
