"""Open TensorBoard on a run, a sweep or a folder of them. It listens on this machine only, and keeps every picture."""

import argparse
import contextlib
import io
import logging
import threading
from pathlib import Path

from disent.errors import DisentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs"), metavar="DIR", help="by default, runs")
    parser.add_argument("--port", type=int, help="by default, the first free one from 6006")


def run(args: argparse.Namespace) -> None:
    if not args.folder.is_dir():
        raise DisentError(f"there is no folder {args.folder}: train a model first, or name a folder of runs")
    if not 0 <= (args.port or 0) < 2**16:
        raise DisentError(f"--port must be from 0 to 65535, not {args.port}")
    for name in ("tensorboard", "werkzeug", "absl"):
        logging.getLogger(name).disabled = True
    from tensorboard import program

    with contextlib.redirect_stderr(io.StringIO()):  # its notice that TensorFlow is absent
        board = program.TensorBoard()
        board.configure(
            logdir=str(args.folder),
            host="127.0.0.1",
            port=args.port,
            samples_per_plugin={"images": 1_000_000},  # not ten; and 0, documented as all, serves none
            load_fast="false",  # one process and one port
        )
        try:
            url = board.launch()
        except program.TensorBoardServerException as error:
            raise DisentError(error.msg) from error
    print(f"TensorBoard is at {url} (Ctrl-C stops it)", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
