"""The `disent` command. Each sub-command is a module with `add_arguments` and `run`, imported only when chosen."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from disent import __version__
from disent.errors import DisentError

COMMANDS = {
    "train": "train a model, or a sweep of them with -m",
    "evaluate": "show all of a run's scores and how far to trust them, or add a score to a sweep",
    "traverse": "draw a run's latent traversals as PNG and GIF",
    "align": "solve for a run's latent axes, as a new run",
    "encode": "write every image's code to a table",
    "decode": "write the images of a table of codes, or draw new ones",
    "export": "write a run's encoder and decoder as ONNX or .pt2 files",
    "compare": "compare runs across settings and seeds",
    "board": "move a run's latents by hand, beside its curves, in TensorBoard",
    "score": "score codes and factors from any model",
    "stress": "map where each metric misleads",
    "data": "fetch a public dataset, or check the drawn images against a dSprites or 3D Shapes file",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        if not argv or argv[0] not in COMMANDS:
            _overview().parse_args(argv or ["--help"])
        command = import_module(f"disent.cli.{argv[0]}")
        parser = argparse.ArgumentParser(
            prog=f"disent {argv[0]}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        command.add_arguments(parser)
        return command.run(parser.parse_intermixed_args(argv[1:])) or 0
    except BrokenPipeError:  # as in `disent ... | head`; Python flushes once more at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DisentError, OSError) as error:
        from disent.utils.text import printable

        print(printable(f"disent: error: {error}", keep="\n\t"), file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:  # torch reports a failed allocation as a RuntimeError
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        print("disent: error: out of memory; try a smaller batch_size, network or input", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("disent: interrupted", file=sys.stderr)
        return 130


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="disent",
        description="Train models that find what varies in a set of images, and score how well they separate it.",
        epilog="Start with: disent train",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"disent {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
