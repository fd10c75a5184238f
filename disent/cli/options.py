"""Options that several commands share."""

import argparse
from pathlib import Path


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own configs and modules"
    )


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", dest="data_path", type=Path, metavar="PATH", help="where the run's images are now, if they have moved"
    )


def add_run(parser: argparse.ArgumentParser, what: str = "a run's folder or a checkpoint") -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help=what)
    add_data(parser)
    parser.add_argument("--accelerator", default="auto", help="auto (the default), cpu, gpu, cuda or mps")
    add_config_dir(parser)


def add_condition(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--condition",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=LABEL",
        help=f"with data.condition: {purpose}",
    )


def assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not value:
        raise argparse.ArgumentTypeError(f"it takes a name, = and a value, not {text!r}")
    return name, value
