"""Draw a checkpoint's traversals as PNG and GIF, with its reconstructions, prior samples and heat map."""

import argparse
from pathlib import Path

from disent.cli.options import add_run, open_run
from disent.runs.folder import Run
from disent.utils.files import make_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, the run's traversals folder")
    parser.add_argument("--image", type=int, default=0, metavar="N", help="start from the dataset's Nth example")


def run(args: argparse.Namespace) -> None:
    from disent.evaluation.pictures import check_example, draw_pictures

    image = check_example(args.image)
    model, evaluator = open_run(args)
    owner = Run.holding(args.run)
    # A run's own pictures start from example 0, and comparisons rely on that.
    default = owner.pictures if owner and owner.config_file.exists() else Path(f"traversals-{args.run.stem}")
    out = make_folder(args.out or (default / f"image-{image}" if image else default))
    print(*draw_pictures(model, evaluator, evaluator.encode(model), model.step, image).save(out), sep="\n")
