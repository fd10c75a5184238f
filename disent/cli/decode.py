"""Write the image of every row of a table of codes. It is the inverse of `disent encode`.

disent decode runs/x codes.csv --out edited         a file for each row, under the row's file name
disent decode runs/x --samples 100 --out new        images of codes drawn from the prior
"""

import argparse
from pathlib import Path

from disent.cli.options import add_condition, add_run
from disent.utils.importing import import_lightning
from disent.utils.terminal import pasteable, progress_bar, say
from disent.utils.text import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("codes", nargs="?", type=Path, metavar="CODES", help="a table with a column for each latent")
    parser.add_argument("--samples", type=int, metavar="N", help="draw so many codes, in place of the table")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the samples (0)")
    parser.add_argument("--out", type=Path, default=Path("decoded"), metavar="DIR", help="for the images (decoded)")
    add_condition(parser, "decode every row as this class or number, whatever the table says")


def run(args: argparse.Namespace) -> None:
    import_lightning()
    from disent.evaluation.decoding import Decoding
    from disent.evaluation.opening import open_run

    opened = open_run(args.run, args.config_dir, args.accelerator)
    decoding = Decoding.of(opened, args.codes, args.samples, args.seed, dict(args.condition))
    with progress_bar() as progress:
        files = decoding.save(args.out, progress)
    say(f"Wrote {count(len(files), 'image')} to {pasteable(args.out)}, beginning with {files[0]}.", stderr=False)
