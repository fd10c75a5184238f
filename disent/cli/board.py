"""Open TensorBoard on a run, a sweep or a folder of them. It listens on this machine only, and keeps every picture."""

import argparse
import contextlib
import io
import json
import logging
import time
from pathlib import Path
from urllib.parse import quote

from disent.errors import DisentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs"), metavar="DIR", help="by default, runs")
    parser.add_argument("--port", type=int, help="by default, the first free one from 6006")
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="trust the runs: import their classes, also from DIR"
    )


def run(args: argparse.Namespace) -> None:
    if not args.folder.is_dir():
        raise DisentError(f"there is no folder {args.folder}: train a model first, or name a folder of runs")
    if args.config_dir and not args.config_dir.is_dir():
        raise DisentError(f"--config-dir must be a folder, and there is none at {args.config_dir}")
    if not 0 <= (args.port or 0) < 2**16:
        raise DisentError(f"--port must be from 0 to 65535, not {args.port}")
    for name in ("tensorboard", "werkzeug", "absl"):
        logging.getLogger(name).disabled = True
    from tensorboard import default, program

    from disent.board.hosts import loopback_only
    from disent.board.hparams import DifferingHParamsPlugin, HParamsPlugin
    from disent.board.plugin import LatentsLoader

    with contextlib.redirect_stderr(io.StringIO()):  # its notice that TensorFlow is absent
        others = [DifferingHParamsPlugin if plugin is HParamsPlugin else plugin for plugin in default.get_plugins()]
        board = program.TensorBoard(
            plugins=list(dict.fromkeys([LatentsLoader, *others])),  # Latents as the first tab
            server_class=lambda app, flags: program.create_port_scanning_werkzeug_server(loopback_only(app), flags),
        )
        board.configure(
            logdir=str(args.folder),
            host="127.0.0.1",
            port=args.port,
            samples_per_plugin={"images": 1_000_000},  # not ten; and 0, documented as all, serves none
            load_fast="auto",  # its own quick reader where that runs, so that a large study does not slow the tab
            disent_config_dir=args.config_dir and str(args.config_dir),
        )
        try:
            url = board.launch()
        except program.TensorBoardServerException as error:
            raise DisentError(error.msg) from error
    print(f"TensorBoard is at {url}#latents (Ctrl-C stops it)")
    print(f"The scores' curves: {url}?{_pinned_scores()}#timeseries", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        while True:  # on Windows, Ctrl-C ends a sleep but not a wait for a lock
            time.sleep(3600)


def _pinned_scores() -> str:
    """Those that every validation has, unsmoothed since a run has few. TensorBoard passes over one that no run has."""
    from disent.metrics import HEADLINES
    from disent.metrics.registry import built_in

    quick = {key for metric in built_in().values() if metric.quick for key in metric.keys}
    tags = [*(f"metrics/{key}" for key in HEADLINES if key in quick), "validation/explained"]
    cards = [{"plugin": "scalars", "tag": tag} for tag in tags]
    return f"smoothing=0&pinnedCards={quote(json.dumps(cards, separators=(',', ':')), safe=':,/')}"
