"""Write every image's code, in order, under its file name or row and with its reconstruction error.

disent encode runs/x --out codes.csv               the run's own images
disent encode runs/x new_photos/ --out codes.npz   others, prepared as the run's were
"""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disent.cli.options import add_run
from disent.errors import DisentError
from disent.utils.files import atomic, make_folder
from disent.utils.importing import import_lightning
from disent.utils.terminal import pasteable, say
from disent.utils.text import count

if TYPE_CHECKING:
    from pandas import DataFrame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("images", nargs="?", type=Path, metavar="IMAGES", help="a folder or a file of other images")
    parser.add_argument(
        "--out", type=Path, default=Path("codes.csv"), metavar="FILE", help="a new .csv, .npz or .parquet (codes.csv)"
    )
    parser.add_argument("--batch-size", type=int, default=128, metavar="N", help="images encoded at once (128)")


def run(args: argparse.Namespace) -> None:
    out, suffix = args.out, args.out.suffix.lower()
    if suffix not in (".csv", ".npz", ".parquet"):
        raise DisentError(f"--out must end in .csv, .npz or .parquet, and {out} does not")
    if out.exists():
        raise DisentError(f"{out} exists already: remove it, or choose another --out")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise DisentError("writing Parquet needs pyarrow: install disent-lab with its [parquet] extra")
    make_folder(out.parent)
    import_lightning()
    from disent.cli.display import progress_bar
    from disent.evaluation.codes import ERROR, encode

    options = {"batch_size": args.batch_size, "device": args.accelerator, "config_dir": args.config_dir}
    with progress_bar() as progress:
        frame = encode(args.run, args.images, progress=progress, **options)
    if suffix == ".csv":
        _write_csv(out, frame)
    else:
        with atomic(out) as partial, partial.open("wb") as file:
            if suffix == ".parquet":
                frame.to_parquet(file, index=False)
            else:
                codes = frame.iloc[:, 1:-1]
                identity: dict[str, Any] = {f"{frame.columns[0]}s": np.array(frame.iloc[:, 0].tolist())}
                np.savez(file, codes=codes, code_names=list(codes.columns), **identity, **{ERROR: frame[ERROR]})
    say(
        f"Wrote {pasteable(out)}: for {count(len(frame), 'image')} in order, the {frame.columns[0]}, "
        f"{count(frame.shape[1] - 2, 'latent')} and the {ERROR} (a pixel's mean squared error).",
        stderr=False,
    )


def _write_csv(path: Path, frame: "DataFrame") -> None:
    from disent.reports.spreadsheets import FORMULA, write_csv

    # An apostrophe would keep such a name from being run as a formula, but it would no longer be the file's.
    if frame.columns[0] == "file" and (odd := frame["file"].map(FORMULA.match).notna()).any():
        frame.loc[odd, "file"] = "./" + frame.loc[odd, "file"]
        say(f"Names that a spreadsheet would take for formulas begin with ./, as in {frame['file'][odd].iloc[0]}")
    write_csv(path, frame.astype(dict.fromkeys(frame.columns[1:], float)).round(8))  # float32 would get 17 digits
