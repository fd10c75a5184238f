"""A run's TensorBoard events."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from disent.runs.folder import flatten

_MEASURES = ("reconstruction", "kl", "step")  # the step is here, since the tab keeps an extended run's first settings


class Board(Logger):
    """Writes straight into the run's folder, so that TensorBoard's legend shows the run's name."""

    name, version = "disent", ""

    def __init__(self, folder: Path, step: int) -> None:
        super().__init__()
        self._folder, self._step = folder, step
        self._writer: SummaryWriter | None = None

    @property
    def writer(self) -> SummaryWriter:
        if self._writer is None:
            # Hide what a killed run logged after its last checkpoint. TensorBoard ignores the first such mark,
            # so a new run leaves one too.
            self._writer = SummaryWriter(str(self._folder), purge_step=self._step + 1, flush_secs=10)
        return self._writer

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        for tag, value in metrics.items():
            self.writer.add_scalar(tag, value, step)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Lightning's call brings neither the config nor the score keys: see `declare`."""

    def declare(self, config: Mapping[str, Any], score_keys: Sequence[str]) -> None:
        """Fill the HParams tab. It takes its columns from one run, so all runs give the same keys and types."""
        tags = [f"metrics/{key}" for key in score_keys] + [f"validation/{key}" for key in _MEASURES]
        for summary in hparams(_columns(config), dict.fromkeys(tags, 0.0)):
            self.writer._get_file_writer().add_summary(summary)

    def log_picture(self, tag: str, content: bytes, step: int) -> None:
        """PNG or GIF as it is. `add_video` would need moviepy."""
        width, height = Image.open(io.BytesIO(content)).size
        image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=content)
        self.writer._get_file_writer().add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]), step)

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _columns(config: Mapping[str, Any]) -> dict[str, Any]:
    def last(weight: Any) -> float:
        value = weight.get("end") if isinstance(weight, Mapping) else weight
        return float(value) if isinstance(value, int | float) else 0.0  # a user's model may take anything

    model = config["model"]
    others = {
        key: value
        for key, value in flatten({key: config[key] for key in ("model", "data", "lr")}).items()
        if not key.endswith((".name", "._target_")) and key not in ("model.beta", "model.gamma", "lr")
    }
    return {  # the tab starts with the first five in the alphabet
        "beta": last(model.get("beta", 1)),
        "gamma": last(model.get("gamma", 0)),
        "model": str(model["name"]),
        "network": str(config["network"]["name"]),
        "seed": float(config["seed"]),
        **{f"setup.{key}": last(config[key]) for key in ("batch_size", "lr")},
        "setup.data": str(config["data"]["name"]),
        "setup.latents": float(config["network"].get("latents", 10)),
        "setup.other": " ".join(f"{key}={value}" for key, value in others.items() if value not in (None, [])),
    }
