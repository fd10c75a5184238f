"""A checkpoint's model, and the evaluator that its run used."""

import argparse
from typing import Any

import torch

from disent.cli.options import find_own_modules
from disent.data import Dataset
from disent.errors import DisentError
from disent.evaluation.evaluator import Evaluator, scoring_options
from disent.models import VAE
from disent.runs import checkpoints
from disent.utils.components import build
from disent.utils.hardware import choose_device, keep_memory
from disent.utils.terminal import say


def restore(args: argparse.Namespace, metrics: list[str] | None = None, **scoring: Any) -> tuple[VAE, Evaluator]:
    device, checkpoint = choose_device(args.accelerator), checkpoints.read(args.run)
    config = checkpoint["config"]
    find_own_modules(args.config_dir or config.get("config_dir"))
    model, dataset = checkpoints.restore(checkpoint).to(device).eval(), build("data", config["data"], Dataset)
    if tuple(dataset.shape) != model.network.shape:
        raise DisentError(
            f"the model takes images of shape {model.network.shape}, but its data now has {dataset.shape}"
        )
    if dataset.fingerprint() != config["data"].get("fingerprint"):
        say("warning: the data's images or factors have changed since the run, so its scores will not repeat")
    torch.set_num_threads(config["trainer"]["threads"])  # sums round as they did in training
    keep_memory()
    return model, Evaluator(dataset, metrics or config["metrics"], **(scoring_options(config) | scoring))
