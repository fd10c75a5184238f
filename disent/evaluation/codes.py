"""`disent.encode`: every image's code, in order and under its name."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disent.data import Dataset
from disent.data.streams import ImageStream, all_images, open_images
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, check_integer
from disent.evaluation import encoders
from disent.evaluation.explained import squared_errors
from disent.evaluation.opening import OpenRun, open_run
from disent.metrics.base import Progress
from disent.models import Autoencoder
from disent.runs.trained import TrainedRun
from disent.utils.hardware import torch_threads

ERROR = "reconstruction_error"


def encode(
    run: Any,
    data: Any = None,
    *,
    batch_size: int = 128,
    device: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Every image's code, as a frame: its `file` or `row`, a column for each latent, and `reconstruction_error`.

    `run` is a run, its folder or checkpoint, or a model with `encode`. `data` is a folder, a file, an array or a
    dataset, whose images are prepared as the run's were; by default it is the run's own, held-out images included.
    The error is the mean squared difference between an image's pixels and its reconstruction's.
    """
    opened = open_run(run, config_dir, device)
    model, stream = opened.model, _open(opened, data)
    if not stream.rows:
        raise DisentError(f"{stream.name} has no images")
    decodes, table, done = callable(getattr(model, "decode", None)), None, 0
    with torch_threads(opened.threads), encoders.frozen(model):
        for images in stream.batches(check_integer("batch_size", batch_size)):
            channels = encoders.image_shape(model, images.shape[1:])[0]
            images = encoders.with_channels(images.to(encoders.parameter_of(model).device), channels)
            inferred, own = encoders.infer(model, images), encoders.overrides_encode(model)
            q = encoders.encode(model, images) if own else inferred
            if table is None:
                latents = encoders.latent_space(None if own else model, q, None if own else opened.latent_names())
                table = np.empty((stream.rows, len(latents) + decodes), np.float32)
            rows, done = table[done : done + len(images)], done + len(images)
            rows[:, : len(latents)] = q.codes.float().cpu().numpy()
            if decodes:
                rows[:, -1] = squared_errors(model, images, inferred.codes).numpy()
            if progress:
                progress(f"encoding {stream.rows:,} images", done / stream.rows)
    (identity, values), names = stream.identity, [latent.name for latent in latents]
    if taken := {identity, ERROR} & set(names):
        raise DisentError(f"a latent is named {min(taken)}, as another column is: rename it")
    frame = pd.DataFrame(table, columns=[*names, *[ERROR] * decodes], copy=False)
    frame.insert(0, identity, values)
    return frame


def _open(opened: OpenRun, data: Any) -> ImageStream:
    if data is None:
        return all_images(opened.dataset())
    if not isinstance(opened.model, Autoencoder):
        if isinstance(data, str | os.PathLike):
            name = "ImageFolder" if Path(data).is_dir() else "ImageFile"
            raise DisentError(f"only a run knows how to prepare files: give disent.data.{name}(path, size=...)")
        return all_images(as_dataset(data))
    like: Dataset | dict[str, Any] | None = opened.config.get("data")
    like = opened.run.dataset if isinstance(opened.run, TrainedRun) else like
    return open_images(data, like, opened.model.network.shape)
