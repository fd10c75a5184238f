"""Options that several commands share."""

import argparse
from pathlib import Path


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own configs and modules"
    )


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder or a checkpoint")
    parser.add_argument("--accelerator", default="auto", help="auto (the default), cpu, gpu, cuda or mps")
    add_config_dir(parser)
