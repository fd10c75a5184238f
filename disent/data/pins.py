"""The labelled images that `data.pin` uses, and the others, on which its pins are checked."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np
import torch

from disent.data.base import Dataset
from disent.errors import DisentError

_SEARCHED = 10_000  # images, unless some have no labels
_MOST_USED = 2000
_MOST_PIXELS = 2**28  # of the used images, which stay in memory
_KEPT_BACK = 5  # one labelled image in so many


class Division(NamedTuple):
    """Labelled items. It depends on the dataset alone, so all seeds have the same."""

    used: np.ndarray
    others: np.ndarray


def divide_labelled(dataset: Dataset) -> Division:
    rng = np.random.default_rng(list(b"pins"))
    items = dataset.pool(_SEARCHED, rng)
    if np.isnan(pin_labels(dataset, items)).any():
        items = dataset.pool(len(dataset), rng)  # type: ignore[arg-type]
    items = items[np.sort(np.unique(items, axis=0, return_index=True)[1])]
    known = ~np.isnan(pin_labels(dataset, items))
    items, known = items[known.any(1)], known[known.any(1)]
    # Images with the same gaps stand together, so that each factor keeps its share back.
    free = np.flatnonzero((np.lexsort(known.T).argsort() + 1) % _KEPT_BACK)
    turns = np.where(known[free], known[free].cumsum(0), np.inf).min(1)  # a rare label is not crowded out
    most = min(dataset.pin_labels or _MOST_USED, _MOST_PIXELS // math.prod(dataset.shape))
    used = free[turns.argsort(kind="stable")[:most]]
    if dataset.used_by_pins is not None:
        used = np.flatnonzero(np.isin(items, dataset.used_by_pins))
    others = np.delete(items, used, axis=0)
    with contextlib.suppress(DisentError):  # nothing is held out
        held = dataset.held_out(_SEARCHED, rng)
        others = np.concatenate([others, held[~np.isnan(pin_labels(dataset, held)).all(1)]])
    return Division(items[used], others)


def without_pinned(dataset: Dataset, items: np.ndarray) -> np.ndarray:
    """The items whose labels no pin has used."""
    if not dataset.pin:
        return items
    used = {item.tobytes() for item in divide_labelled(dataset).used}
    kept = items[[item.tobytes() not in used for item in items]]
    if len(kept) < 2:
        raise DisentError(
            f"the pins use {len(used):,} images, which leaves too few to validate on: set data.pin_labels"
        )
    return kept


def pin_labels(dataset: Dataset, items: np.ndarray) -> np.ndarray:
    """(items, pins), with NaN for a gap."""
    return dataset.factors(items)[:, [list(dataset.factor_names).index(name) for name in dataset.pin]].astype(float)


def give_pins(model: Any, dataset: Dataset) -> None:
    """Hand a model the data's pins and their labelled images, or check that neither has any."""
    own = [pin.name for pin in getattr(model, "pins", ())]
    if own and own != list(dataset.pin):
        raise DisentError(f"this model has {', '.join(own)} pinned: set 'data.pin=[{','.join(own)}]'")
    if not dataset.pin:
        return
    if not hasattr(model, "pin_to"):
        raise DisentError(f"{type(model).__name__} cannot take data.pin: only a model with Gaussian latents alone can")
    used, others = divide_labelled(dataset)
    labels, every = pin_labels(dataset, used), pin_labels(dataset, np.concatenate([used, others]))
    kinds, factors = dict(zip(dataset.factor_names, dataset.kinds or (), strict=False)), []
    for name, values, all_values in zip(dataset.pin, labels.T, every.T, strict=True):
        if len(np.unique(values := values[~np.isnan(values)])) < 2:
            raise DisentError(
                f"{name} cannot be pinned without two different labels, and the pins may use {len(values):,} of its "
                "labels: label more training images, or raise data.pin_labels"
            )
        levels = np.unique(all_values[~np.isnan(all_values)])
        period = np.ptp(levels) * len(levels) / (len(levels) - 1)  # an angle's labels go once round, less one step
        factors.append((name, kinds.get(name, "continuous"), float(period), dataset.class_names.get(name, ())))
    rng, cpu = np.random.default_rng(0), torch.device("cpu")
    images = [dataset.images(used[start : start + 128], rng, cpu).half() for start in range(0, len(used), 128)]
    model.pin_to(factors, torch.cat(images), torch.from_numpy(labels))
