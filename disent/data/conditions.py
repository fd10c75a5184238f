"""The factors that `data.condition` names, as a model is told them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from disent.conditions import Condition
from disent.data.base import Dataset
from disent.errors import DisentError
from disent.utils.components import arguments

_DRAWN = 20_000  # items that stand for data whose items are not rows


def give_conditions(model: Any, dataset: Dataset) -> Sequence[Condition]:
    """Let a model's decoder take the data's conditions, or check that it takes the same ones already."""
    own = [one.name for one in model.conditions]
    if own and set(own) != set(dataset.condition):
        raise DisentError(f"this model's decoder is told {', '.join(own)}: set 'data.condition=[{','.join(own)}]'")
    if own:
        condition_values(model.conditions, dataset, _items(dataset))
    elif dataset.condition:
        model.condition_on([_describe(name, dataset) for name in dataset.condition])
    return model.conditions


def condition_values(conditions: Sequence[Condition], dataset: Dataset, items: np.ndarray) -> np.ndarray:
    """(items, conditions). Classes are matched by their labels, since other data may number them differently."""
    values = np.empty((len(items), len(conditions)), np.float32)
    for column, one in enumerate(conditions):
        if one.name not in dataset.factor_names:
            raise DisentError(f"this model's decoder is told each image's {one.name}, which this data lacks")
        levels, places = np.unique(factor_column(one.name, dataset, items), return_inverse=True)
        values[:, column] = one.values(_labels(one.name, dataset, levels))[places]
    return values


def factor_column(name: str, dataset: Dataset, items: np.ndarray) -> np.ndarray:
    return dataset.factors(items)[:, list(dataset.factor_names).index(name)].astype(float)


def has_classes(name: str, dataset: Dataset) -> bool:
    return dataset.kinds is None or dataset.kinds[list(dataset.factor_names).index(name)] == "categorical"


def _describe(name: str, dataset: Dataset) -> Condition:
    items = _items(dataset)
    column, unseen = factor_column(name, dataset, items), dataset.unseen(items)
    seen, held = (column[rows & ~np.isnan(column)] for rows in (~unseen, unseen))
    levels, counts = np.unique(seen, return_counts=True)
    if len(levels) < 2:
        raise DisentError(f"{name} does not vary among the training images, so it cannot be a condition")
    if not has_classes(name, dataset):
        return Condition(name, float(seen.mean()), low=float(levels[0]), high=float(levels[-1]))
    if 2 * len(levels) > len(seen):
        raise DisentError(
            f"{name} has {len(levels):,} classes in {len(seen):,} training images, so a decoder that is told it would "
            f"learn them by heart. If it is a measurement, set 'data.kinds={{{name}:continuous}}'"
        )
    untrained = _labels(name, dataset, np.setdiff1d(held, levels))
    if untrained and (arguments(dataset).get("hold_out") or not np.isin(held, levels).any()):
        raise DisentError(
            f"{name} {untrained[0]!r} is held out whole, and a decoder cannot draw a class that it was never trained "
            "on: hold images out by something else (see data.hold_out and data.group_column)"
        )
    return Condition(name, float(counts.argmax()), _labels(name, dataset, levels), counts.tolist(), untrained)


def _items(dataset: Dataset) -> np.ndarray:
    drawn = dataset.examples(_DRAWN)
    return np.arange(len(dataset)) if drawn.ndim == 1 else drawn  # type: ignore[arg-type]


def _labels(name: str, dataset: Dataset, levels: np.ndarray) -> list[Any]:
    words = dataset.class_names.get(name)
    return [None if np.isnan(level) else words[int(level)] if words else f"{level:.15g}" for level in levels]
