"""Score a checkpoint. Without options, this repeats the scores that its run logged.

disent evaluate runs/x --distribution held_out    fit on what training saw, and test on what it did not
disent evaluate runs/x data=noisy_dsprites        on other images of the same size
"""

import argparse
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disent.cli.options import add_run, open_run
from disent.errors import DisentError
from disent.utils.files import make_folder, to_json, write_bytes
from disent.utils.text import printable

if TYPE_CHECKING:
    from disent.auditing import Audit
    from disent.metrics import Report

_SCORED_ON = {
    "training": "the training distribution",
    "independent": "the independent distribution",
    "held_out": "held-out images",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("data", nargs="*", metavar="data.KEY=VALUE", help="data=NAME, or changes to the run's data")
    parser.add_argument("--exact", action="store_true", help="true interventions for the two vote scores (slow)")
    parser.add_argument("--metrics", type=lambda names: names.split(","), metavar="A,B", help="instead of the run's")
    parser.add_argument("--distribution", choices=list(_SCORED_ON), help="instead of the run's")
    parser.add_argument("--batch-size", type=int, metavar="N", help="images encoded at once, instead of the run's")
    parser.add_argument("--export", type=Path, metavar="FILE.npz", help="write codes and factors for `disent score`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--no-audit", action="store_true", help="leave out chance levels, intervals and findings")


def run(args: argparse.Namespace) -> None:
    from disent.cli.audit_display import print_audit
    from disent.cli.display import print_scores, progress_bar
    from disent.cli.outcome import describe

    if args.export and (args.export.suffix != ".npz" or args.export.exists()):
        raise DisentError(f"--export needs the name of a new .npz file, and {args.export} is not one")
    scoring = {key: value for key in ("distribution", "batch_size") if (value := getattr(args, key)) is not None}
    model, evaluator = open_run(args, args.metrics, args.data, **scoring)
    with progress_bar() as progress:
        progress("encoding", 0)
        pool = evaluator.encode(model)
        if args.export:
            _export(args.export, evaluator.inputs(pool.scored))
        exact = evaluator.intervene(model, progress) if args.exact else {}
        report = evaluator.score(pool, progress)
        checked = evaluator.audit(pool, report, progress) if report.scores and not args.no_audit else None
    _replace_votes(checked.report if checked else report, checked, exact)

    diagnostics = evaluator.diagnose(model, pool)
    if args.json:
        added = {"step": model.step, "diagnostics": diagnostics} | ({"data": args.data} if args.data else {})
        print(to_json((checked or report).to_dict() | added))
        return
    print(describe(model.step, diagnostics))
    if not report.scores:
        for note in (*evaluator.notes, *pool.notes):
            print(note)
        print("No scores: this data has no factors." if evaluator.skipped else "No scores: choose some with --metrics.")
        return
    other = f", with {printable(' '.join(args.data))}" if args.data else ""
    print(f"Scored on {_SCORED_ON[evaluator.distribution]}{other}.")
    if checked:
        print_audit(checked)
    else:
        print_scores(report)


def _replace_votes(report: "Report", checked: "Audit | None", exact: dict[str, float]) -> None:
    """Put the scores from interventions in place of those from regrouping, with nothing left that described those."""
    for key, value in exact.items():
        report.scores[key] = value
        report.per_factor.pop(key, None)
        report.reasons.pop(key, None)
        report.settings[report.about[key]["metric"]]["sampling"] = "interventions"
        if checked:
            checked.scores[key], checked.intervals[key] = value, (float("nan"), float("nan"))
    if exact:
        report.notes.append(f"{' and '.join(exact)}: from true interventions on the whole grid.")


def _export(path: Path, inputs: dict[str, Any]) -> None:
    import numpy as np

    from disent.readers.inputs import FORMAT

    arrays = {
        key: value for key, value in inputs.items() if value is not None and value is not False and key != "exclude"
    }
    kept = [column for column, name in enumerate(inputs["factor_names"]) if name not in inputs["exclude"]]
    for key in {"factors", "factor_names", "kinds"} & set(arrays):
        arrays[key] = np.asarray(arrays[key])[..., kept]
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, **arrays)
    make_folder(path.parent)
    write_bytes(path, buffer.getvalue())
