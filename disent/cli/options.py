"""Options that several commands share."""

import argparse
import sys
from pathlib import Path


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own configs and modules"
    )


def find_own_modules(config_dir: Path | str | None) -> list[str]:
    """Let a `_target_` name a module in --config-dir or in the current folder. Installed packages come first."""
    folders = [str(Path(folder).absolute()) for folder in (config_dir, Path.cwd()) if folder]
    sys.path += [folder for folder in folders if folder not in sys.path]
    return folders


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder or a checkpoint")
    parser.add_argument("--accelerator", default="auto", help="auto (the default), cpu, gpu, cuda or mps")
    add_config_dir(parser)
