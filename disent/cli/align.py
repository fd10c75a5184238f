"""Turn a run's latent axes to where they cost the least, and merge pairs that lie on a ring. No labels are used.

disent align runs/x --out runs/x-aligned

The new run decodes the same images, and is scored as its parent was. The parent is left untouched.
"""

import argparse
from pathlib import Path

from disent.cli.options import add_run
from disent.runs.folder import Run
from disent.runs.title import headline
from disent.utils.importing import import_lightning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new run's folder")
    parser.add_argument(
        "--no-independence", action="store_true", help="leave out the term that assumes independent factors"
    )
    parser.add_argument(
        "--kinds", action="store_true", help="also turn latents that lie on several rings into a kind and an angle"
    )


def run(args: argparse.Namespace) -> int:
    import_lightning()
    from disent.cli.outcome import report_run
    from disent.training.aligning import align
    from disent.utils.hardware import keep_memory

    keep_memory()
    options = {"independence": not args.no_independence, "device": args.accelerator, "config_dir": args.config_dir}
    print(align(args.run, out=args.out, kinds=args.kinds, data_path=args.data_path, **options).alignment)
    parent, child = Run.holding(args.run), Run(args.out)
    assert parent is not None
    before, after = parent.read_results(), child.read_results()
    if before.step == after.step and headline(before.scores):
        print(f"Before: {headline(before.scores)}\nAfter:  {headline(after.scores)}")
    return report_run(child)
