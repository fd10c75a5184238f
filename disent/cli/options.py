"""Options that several commands share."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disent.utils.importing import import_lightning

if TYPE_CHECKING:
    from disent.evaluation import Evaluator
    from disent.models import Autoencoder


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


def open_run(
    args: argparse.Namespace, metrics: list[str] | None = None, data: Sequence[str] = (), **scoring: Any
) -> "tuple[Autoencoder, Evaluator]":
    """The model that `add_run`'s arguments name, and the evaluator that its run used. `data` holds overrides."""
    import_lightning()
    import torch

    from disent.evaluation.subject import from_checkpoint
    from disent.runs import checkpoints
    from disent.utils.hardware import choose_device, keep_memory

    device, checkpoint = choose_device(args.accelerator), checkpoints.read(args.run)
    config = checkpoint["config"]
    find_own_modules(config_dir := args.config_dir or config.get("config_dir"))
    dataset = _other_dataset(config, data, config_dir) if data else None
    model, evaluator = from_checkpoint(checkpoint, dataset, metrics, **scoring)
    if "trainer" in config:  # a plain Trainer's checkpoint has none
        torch.set_num_threads(config["trainer"]["threads"])  # sums round as they did in training
    keep_memory()
    return model.to(device), evaluator


def _other_dataset(config: dict[str, Any], overrides: Sequence[str], config_dir: Path | str | None) -> Any:
    from disent.data.torch_dataset import build_dataset
    from disent.training.other_data import other_data

    folder = Path(config_dir) if config_dir and Path(config_dir).is_dir() else None
    return build_dataset(other_data(config.get("data", {}), overrides, folder))
