"""Lightning checkpoints of tensors and plain values only, with enough to rebuild the model from no other file."""

import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities import move_data_to_device

from disent.errors import DisentError
from disent.models import Autoencoder, Network
from disent.models.checkpointing import CHECKPOINT_FORMAT
from disent.runs.folder import Run, format_of
from disent.runs.migrations import ADAM, migrate_checkpoint
from disent.runs.moving import locate_config_dir
from disent.utils.components import build, find_own_modules, keywords, resolve
from disent.utils.files import write_bytes


class AtomicCheckpointIO(TorchCheckpointIO):
    """A kill or a full disk leaves the previous file whole, and nothing is written that could not be read back."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(move_data_to_device(checkpoint, "cpu"), buffer)
        content = buffer.getvalue()
        if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content)):
            raise DisentError(
                f"a checkpoint may hold only tensors and plain values, but the state of the model, its optimiser or "
                f"a callback has {', '.join(sorted(unsafe))}"
            )
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(Path(path), content)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        # A run's place is its step alone. Lightning's own record would tie it to val_every, which may change.
        return {key: value for key, value in read(path).items() if key != "loops"}


def build_model(config: Mapping[str, Any], shape: tuple[int, int, int]) -> Autoencoder:
    """A new model, initialised from the config's seed. The caller's random stream is left as it was."""
    accepted, _ = keywords(resolve("model", config["model"], Autoencoder))
    given = {"lr": config["lr"]} if "lr" in accepted else {}
    # A subclass need not know of optimisers unless another is asked for.
    if any(ADAM.get(key) != value for key, value in config["optimizer"].items() if key != "name"):
        given["optimizer"] = config["optimizer"]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.get("seed", 0))
        if "network" in accepted:
            given["network"] = build("network", config["network"], Network, shape=shape)
        return build("model", config["model"], Autoencoder, **given)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checkpoint in a file or in a run's folder, in the current format."""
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
    if isinstance(checkpoint, dict) and "format" not in checkpoint and "pytorch-lightning_version" in checkpoint:
        raise DisentError(f"{file} is not of a disent.models.Autoencoder: use its own class's load_from_checkpoint")
    number = format_of(checkpoint, file, CHECKPOINT_FORMAT)
    if missing := {"config", "shape", "global_step", "state_dict"} - set(checkpoint):
        raise DisentError(f"the checkpoint {file} is damaged: it lacks {', '.join(sorted(missing))}")
    return migrate_checkpoint(checkpoint, number)


def drop_optimizer(run: Run) -> None:
    """Most of a checkpoint is its optimiser's state, which only further steps need."""
    kept = {
        key: value for key, value in read(run.checkpoint).items() if key not in ("optimizer_states", "lr_schedulers")
    }
    AtomicCheckpointIO().save_checkpoint(kept | {"format": CHECKPOINT_FORMAT}, run.checkpoint)


def restore(checkpoint: dict[str, Any], model: Autoencoder | None = None) -> Autoencoder:
    """Into `model`, or else into one built from the checkpoint's config. Its loggers and callbacks are never built."""
    if model is None:
        model = build_model(checkpoint["config"], tuple(checkpoint["shape"]))
    model.on_load_checkpoint(checkpoint)
    model.step = checkpoint.get("step", checkpoint["global_step"])
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        raise DisentError(f"the checkpoint's weights do not fit its model: {' '.join(str(error).split())}") from error
    return model


def load(path: str | os.PathLike[str]) -> Autoencoder:
    """The model of a run's folder or a checkpoint, on the CPU, ready to `encode` and `decode`."""
    checkpoint = read(path)
    find_own_modules(locate_config_dir(checkpoint["config"], Path(path)))
    return restore(checkpoint).eval()
