"""How well each of `data.pin` holds, on labelled images that it did not use."""

import math
from typing import Any

import numpy as np
import torch

from disent.data import Dataset
from disent.data.pins import divide_labelled, pin_labels
from disent.evaluation import encoders
from disent.evaluation.images import Images
from disent.models import Categorical, Latent, Periodic

_MOST_CHECKED, _LEAST_CHECKED = 2000, 3


def check_pins(model: Any, dataset: Dataset, batch_size: int = 128) -> dict[str, dict[str, Any]]:
    """By name: the labels `used`, the images `checked`, and a `measure` with how well it `holds` and its `chance`."""
    if not dataset.pin or [pin.name for pin in getattr(model, "pins", ())] != list(dataset.pin):
        return {}
    used, others = divide_labelled(dataset)
    known = ~np.isnan(pin_labels(dataset, others))
    others = others[(known & (known.cumsum(0) <= _MOST_CHECKED)).any(1)]
    codes = np.empty((0, len(dataset.pin)))
    if len(others):
        with encoders.frozen(model):
            batches = Images(dataset, others, 0).batches(model, batch_size)
            codes = torch.cat([encoders.infer(model, images).codes for images in batches]).cpu().double().numpy()
    labels, counts = pin_labels(dataset, others), (~np.isnan(pin_labels(dataset, used))).sum(0)
    checks = {}
    for column, latent in enumerate(model.latent_space[: len(dataset.pin)]):
        rows = ~np.isnan(labels[:, column])
        agreement = _agreement(latent, codes[rows, column], labels[rows, column])
        checks[latent.name] = {"used": int(counts[column]), "checked": int(rows.sum()), **agreement}
    return checks


def _agreement(latent: Latent, codes: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Chance is what the best constant gets."""
    holds, chance, enough = math.nan, math.nan, len(labels) >= _LEAST_CHECKED
    measure = {Categorical: "accuracy", Periodic: "mean cosine"}.get(type(latent), "correlation")
    if enough and isinstance(latent, Categorical):
        right = codes.astype(np.float32) == labels.astype(np.float32)
        holds, chance = right.mean(), np.unique(labels, return_counts=True)[1].max() / len(labels)
    elif enough and isinstance(latent, Periodic):
        found, wanted = (np.exp(2j * math.pi * angles / latent.period) for angles in (codes, labels))
        holds, chance = (found / wanted).real.mean(), abs(wanted.mean())
    elif enough and np.ptp(labels) > 0:
        holds, chance = np.corrcoef(codes, labels)[0, 1] if np.ptp(codes) > 0 else 0.0, 0.0
    return {"measure": measure, "holds": float(holds), "chance": float(chance)}
