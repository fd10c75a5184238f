"""`disent.encode`: every image's code, in order and under its name."""

import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disent.conditions import usual_values, with_labels
from disent.data import Dataset
from disent.data.conditions import condition_values
from disent.data.streams import ImageStream, all_images, open_images
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, check_integer
from disent.evaluation import encoders
from disent.evaluation.opening import OpenRun, PathName, open_run
from disent.evaluation.survey import survey
from disent.metrics.base import Progress
from disent.models import Autoencoder
from disent.utils.hardware import torch_threads
from disent.utils.terminal import say

ERROR, HELD_OUT = "reconstruction_error", "held_out"


def encode(
    run: Any,
    data: Any = None,
    *,
    condition: Mapping[str, Any] | None = None,
    data_path: PathName | None = None,
    batch_size: int = 128,
    device: str | None = None,
    config_dir: PathName | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Every image's code, as a frame: its `file` or `row`, a column for each latent, and `reconstruction_error`.

    `run` is a run, its folder or checkpoint, or a model with `encode`. `data` is a folder, a file, an array or a
    dataset, whose images are prepared as the run's were. By default it is the run's own, from `data_path` if they have
    moved; the frame then also has `held_out` and the columns of the user's table.

    The error is the mean squared difference between an image's pixels and its reconstruction's. For new images of a
    run with `data.condition` it needs their `condition`, such as {"batch": "B"}. The codes never do.
    """
    opened = open_run(run, config_dir, device, data_path=data_path)
    model, own = opened.model, opened.dataset() if data is None else None
    stream = _open(opened, data) if own is None else all_images(own)
    if not stream.rows:
        raise DisentError(f"{stream.name} has no images")
    decodes, overridden = callable(getattr(model, "decode", None)), encoders.overrides_encode(model)
    given = _given(model, data if own is None else own, stream.rows, condition or {}) if decodes else None
    batches = stream.batches(check_integer("batch_size", batch_size))
    advance = partial(progress, f"encoding {stream.rows:,} images") if progress else None
    with torch_threads(opened.threads):
        found = survey(model, batches, stream.rows, given, encoders.encode if overridden else encoders.infer, advance)

    latents = found.latents if overridden else encoders.renamed(found.latents, opened.latent_names())
    (identity, values), names = stream.identity, [latent.name for latent in latents]
    if taken := {identity, ERROR, HELD_OUT} & set(names):
        raise DisentError(f"a latent is named {min(taken)}, as another column is: rename it")
    frame = pd.DataFrame(found.codes, columns=names, copy=False)
    frame.insert(0, identity, values)
    if decodes:
        frame[ERROR] = found.errors
    if own is None:
        return frame
    if opened.restore_split(own):
        frame[HELD_OUT] = stream.unseen
    return pd.concat([frame, _own_columns(own, stream.rows).rename(columns=lambda name: own_name(name, names))], axis=1)


def own_name(column: str, latents: Collection[str]) -> str:
    """What the table calls a column of the user's. A pinned latent, for one, has taken its factor's name."""
    return f"{column}_label" if column in (*latents, "file", "row", ERROR, HELD_OUT) else column


def _own_columns(dataset: Dataset, rows: int) -> pd.DataFrame:
    if dataset.table is not None:
        return dataset.table.reset_index(drop=True)
    factors = dataset.factors(dataset.items_in(np.arange(rows)))
    table = pd.DataFrame(factors, columns=list(dataset.factor_names))
    return table.assign(
        **{name: table[name].map(dict(enumerate(words))) for name, words in dataset.class_names.items()}
    )


def _given(model: Any, data: Any, rows: int, labels: Mapping[str, Any]) -> np.ndarray | None:
    """The (rows, conditions) values that the `labels` or else a dataset give; None if neither gives one of them."""
    conditions = encoders.conditions_of(model)
    values = with_labels(usual_values(conditions, rows), conditions, labels)
    for column, one in enumerate(conditions):
        if one.name in labels:
            continue
        if not isinstance(data, Dataset) or one.name not in data.factor_names:
            say(f"The {ERROR} is left empty, since it needs the images' {one.name}: see --condition")
            return None
        values[:, [column]] = condition_values([one], data, data.items_in(np.arange(rows)))
    return values


def _open(opened: OpenRun, data: Any) -> ImageStream:
    if isinstance(opened.model, Autoencoder):
        return open_images(data, opened.preparation(), opened.model.network.shape)
    if isinstance(data, str | os.PathLike):
        name = "ImageFolder" if Path(data).is_dir() else "ImageFile"
        raise DisentError(f"only a run knows how to prepare files: give disent.data.{name}(path, size=...)")
    return all_images(as_dataset(data))
