"""Checkpoints: tensors and plain values only, and enough of them to rebuild the model with no other file."""

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from disent.errors import DisentError
from disent.models import VAE, Network
from disent.runs.folder import FORMAT, Run, check_format
from disent.utils.components import build
from disent.utils.files import write_bytes


def build_model(config: Mapping[str, Any], shape: tuple[int, int, int]) -> VAE:
    """A new model, initialised from the config's seed. The caller's random stream is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config["seed"])
        network = build("network", config["network"], Network, shape=shape)
        return build("model", config["model"], VAE, network=network, lr=config["lr"])


def save(path: Path, model: VAE, config: Mapping[str, Any], optimizer: torch.optim.Optimizer, scaler: dict) -> None:
    checkpoint = {
        "format": FORMAT,
        "config": config,
        "shape": list(model.network.shape),
        "global_step": model.step,
        "state_dict": {name: value.cpu().contiguous() for name, value in model.state_dict().items()},
        "optimizer_states": [optimizer.state_dict()],
        "scaler": scaler,  # float16's loss scale; otherwise empty
    }
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    path.parent.mkdir(exist_ok=True)
    write_bytes(path, buffer.getvalue())


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checkpoint in a file or in a run's folder."""
    file = Run(Path(path)).checkpoint if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise DisentError(f"there is no checkpoint at {file}")
    content = io.BytesIO(file.read_bytes())  # once, since a run in progress may replace the file
    try:
        with zipfile.ZipFile(content) as archive:
            if archive.testzip():  # torch.load would not notice a flipped bit
                raise zipfile.BadZipFile
        content.seek(0)
        checkpoint = torch.load(content, map_location="cpu", weights_only=True)
    except Exception as error:  # damage shows as almost any type
        raise DisentError(f"the checkpoint {file} is damaged, or holds more than tensors and plain values") from error
    check_format(checkpoint, file)
    if missing := {"config", "shape", "global_step", "state_dict", "optimizer_states", "scaler"} - set(checkpoint):
        raise DisentError(f"the checkpoint {file} is damaged: it lacks {', '.join(sorted(missing))}")
    return checkpoint


def restore(checkpoint: Mapping[str, Any]) -> VAE:
    model = build_model(checkpoint["config"], tuple(checkpoint["shape"]))
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        raise DisentError(f"the checkpoint's weights do not fit its model: {' '.join(str(error).split())}") from error
    model.step = checkpoint["global_step"]
    return model


def load(path: str | os.PathLike[str]) -> VAE:
    """The model of a run's folder or a checkpoint, on the CPU, ready to `encode` and `decode`."""
    return restore(read(path)).eval()
