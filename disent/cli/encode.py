"""Write every image's code, in order, under its file name or row and with its reconstruction error.

disent encode runs/x --out codes.csv               the run's own images, with the columns of your table
disent encode runs/x new_photos/ --out codes.npz   others, prepared as the run's were
"""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disent.cli.options import add_condition, add_run
from disent.errors import DisentError
from disent.utils.files import atomic, make_folder
from disent.utils.importing import import_lightning
from disent.utils.terminal import pasteable, progress_bar, say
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
    add_condition(parser, "the class or number of the images, which only their reconstruction error needs")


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
    from disent.evaluation.codes import ERROR, HELD_OUT, encode

    options = {"batch_size": args.batch_size, "device": args.accelerator, "config_dir": args.config_dir}
    options |= {"condition": dict(args.condition), "data_path": args.data_path}
    with progress_bar() as progress:
        frame = encode(args.run, args.images, progress=progress, **options)
    latents = list(frame.columns[1 : frame.columns.get_loc(ERROR)])
    if suffix == ".csv":
        _write_csv(out, frame)
    else:
        with atomic(out) as partial, partial.open("wb") as file:
            if suffix == ".parquet":
                frame.to_parquet(file, index=False)
            else:
                np.savez(file, **_arrays(frame, latents))
    rest = [str(name) for name in frame.columns[len(latents) + 2 :] if name != HELD_OUT]
    held = f" {HELD_OUT} marks the {frame[HELD_OUT].sum():,} that training never saw." if HELD_OUT in frame else ""
    say(
        f"Wrote {pasteable(out)}: for {count(len(frame), 'image')} in order, the {frame.columns[0]}, "
        f"{count(len(latents), 'latent')} and the {ERROR} (a pixel's mean squared error).{held}"
        + f" The data's own columns follow: {', '.join(rest)}."
        * bool(rest),
        stderr=False,
    )


def _arrays(frame: "DataFrame", latents: list[str]) -> dict[str, Any]:
    """The codes as one array, and one for each other column. None needs unpickling, so a gap in text is empty."""
    identity, arrays = frame.columns[0], {"codes": frame[latents].to_numpy(), "code_names": np.array(latents)}
    for name, column in frame.drop(columns=latents).items():
        key = f"{name}s" if name == identity else f"{name}_label" if name in (*arrays, "allow_pickle") else str(name)
        numbers = column.dtype.kind in "fiub"
        arrays[key] = column.to_numpy() if numbers else column.astype("string").fillna("").to_numpy(str)
    return arrays


def _write_csv(path: Path, frame: "DataFrame") -> None:
    from disent.reports.spreadsheets import FORMULA, write_csv

    # An apostrophe would keep such a name from being run as a formula, but it would no longer be the file's.
    if frame.columns[0] == "file" and (odd := frame["file"].map(FORMULA.match).notna()).any():
        frame.loc[odd, "file"] = "./" + frame.loc[odd, "file"]
        say(f"Names that a spreadsheet would take for formulas begin with ./, as in {frame['file'][odd].iloc[0]}")
    singles = frame.select_dtypes(np.float32).columns  # they would be written with 17 digits
    frame[singles] = frame[singles].astype(str).astype(float)
    write_csv(path, frame)
