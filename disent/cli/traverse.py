"""Draw a checkpoint's traversals as PNG and GIF, with its reconstructions, prior samples and heat map."""

import argparse
from pathlib import Path

from disent.cli.options import add_run
from disent.errors import DisentError, check_integer
from disent.runs.folder import Run
from disent.utils.files import make_folder, write_bytes

_MOST_EXAMPLES = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, the run's traversals folder")
    parser.add_argument("--image", type=int, default=0, metavar="N", help="start from the dataset's Nth example")


def run(args: argparse.Namespace) -> None:
    from disent.cli.restoring import restore
    from disent.evaluation.pictures import draw_pictures

    image = check_integer("--image", args.image, 0)
    if image > _MOST_EXAMPLES:
        raise DisentError(f"--image counts random examples, not rows of the dataset: give at most {_MOST_EXAMPLES:,}")
    model, evaluator = restore(args)
    owner = Run.holding(args.run)
    # A run's own pictures start from example 0, and comparisons rely on that.
    default = owner.pictures if owner and owner.config_file.exists() else Path(f"traversals-{args.run.stem}")
    out = make_folder(args.out or (default / f"image-{image}" if image else default))
    for name, content in draw_pictures(model, evaluator, evaluator.encode(model), image).items():
        write_bytes(out / name, content)
        print(out / name)
