"""Any torch dataset of `image`, `(image, factors)` or dicts as one of disent's."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence, Sized
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import data as torch_data
from torchvision.datasets import DatasetFolder

from disent.data.base import INFERRED, Dataset
from disent.data.torch_items import choose_keys, seeded, split_item
from disent.errors import DisentError
from disent.factors import Kind
from disent.utils.components import build, keywords, resolve
from disent.utils.files import plain
from disent.utils.terminal import say

_FINGERPRINT_ROWS = 128
_ROWS_FOR_ONE_CLASS = 1000  # if as many have the same labels, any other class is too rare to score
_MOST_EXAMPLES = 2**24  # a dataset that makes its items on demand may claim any length


class TorchDataset(Dataset):
    """Wrap a torch dataset yourself to name its factors or declare their kinds; its own attributes also serve.

    Where items are dicts with an `image`, their numbers are the factors, and `factor_names` can choose among the keys.
    `groups` has a label for each item, and a model that trains on pairs draws each from one group.
    Items are row numbers. Random transforms are seeded from the batch's generator, so that runs repeat and resume.
    """

    def __init__(
        self,
        dataset: Any,
        factor_names: Sequence[str] | None = None,
        kinds: Sequence[Kind] | None = None,
        groups: Any = None,
        *,
        pin: Sequence[str] = (),
        pin_labels: int | None = None,
        condition: Sequence[str] = (),
    ) -> None:
        if not isinstance(dataset, Sized) or not hasattr(dataset, "__getitem__") or isinstance(dataset, str | Mapping):
            hint = ": pass its .dataset" if isinstance(dataset, torch_data.DataLoader) else ""
            raise DisentError(f"data must be a dataset with a length and indexes, not a {type(dataset).__name__}{hint}")
        if not len(dataset):
            raise DisentError("the dataset is empty")
        self.dataset: Any = dataset
        self._factors: dict[int, np.ndarray] = {}
        given = plain(factor_names) or plain(getattr(dataset, "factor_names", None))  # also from a frame's columns
        with seeded(0):
            first = self.dataset[0]
        self._keys, own_names = choose_keys(first, given) if isinstance(first, Mapping) else ([], [])
        image, factors = split_item(first, 0, self._keys)
        self.shape, self._factor_count = (image.shape[0], image.shape[1], image.shape[2]), len(factors)
        names = own_names if given == self._keys[1:] else given or own_names or [f"f{i}" for i in range(len(factors))]
        if len(names) != len(factors):
            raise DisentError(f"there are {len(names)} factor_names, but an item has {len(factors)} factors")
        self.factor_names, self.kinds = list(names), plain(kinds) or getattr(dataset, "kinds", None)
        if self._keys and not given and (unused := [str(key) for key in first if key not in self._keys]):
            say(f"Left out of each item: {', '.join(unused)}. TorchDataset(dataset, factor_names=KEYS) chooses factors")
        if names and not given and not self.kinds and self._has_one_class():
            say("The dataset's items all have the same label, so it is taken to have no factors")
            self.factor_names = []
        self.use_factors(pin, pin_labels, condition)
        self.short_name = type(dataset).__name__
        if isinstance(dataset, DatasetFolder):
            self.short_name = Path(dataset.root).resolve().name
        if groups is not None:
            from disent.readers.labels import as_groups  # imports pandas

            self.groups = as_groups(groups, len(dataset))

    def __len__(self) -> int:
        return len(self.dataset)

    @cached_property
    def file_names(self) -> list[str] | None:  # type: ignore[override]
        if not isinstance(folder := self.dataset, DatasetFolder) or len(folder.samples) != len(self):
            return None
        return [Path(os.path.relpath(file, folder.root)).as_posix() for file, _ in folder.samples]

    @property
    def transform(self) -> Callable[[Any], Any] | None:
        """What one of torchvision's datasets does to each Pillow image."""
        dataset = self.dataset
        while isinstance(dataset, torch_data.Subset):
            dataset = dataset.dataset
        return dataset.transform if type(dataset).__module__.startswith("torchvision.datasets") else None

    def examples(self, rows: int) -> np.ndarray:
        return np.resize(np.random.default_rng(0).permutation(min(len(self), _MOST_EXAMPLES)), rows)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(len(self), size=rows)

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        if independent:
            return super().pool(rows, rng, independent)
        return rng.choice(len(self), min(rows, len(self)), replace=False)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        with seeded(int(rng.integers(2**32))):
            return torch.stack([self._read(row) for row in items.tolist()]).to(device)

    def factors(self, items: np.ndarray) -> np.ndarray:
        return self._labels(items) if self.factor_names else super().factors(items)

    def fingerprint(self) -> str:
        """Of the size and some labels, and after a hyphen, of some images. Earlier releases recorded the first part."""
        labels = self._labels(np.linspace(0, len(self) - 1, 32).astype(np.int64)).astype("<f4")
        groups = b"" if self.groups is None else self.groups.astype("<i8").tobytes()
        first = hashlib.sha256(repr((len(self), self.shape)).encode() + labels.tobytes() + groups).hexdigest()[:12]
        sketch = self._sketch()
        if np.array_equal(sketch, self._sketch(), equal_nan=True):
            return f"{first}-{hashlib.sha256(sketch.astype('<f4').tobytes()).hexdigest()[:8]}"
        say(
            "warning: the dataset gives other pixels each time it is read, even with torch's, NumPy's and Python's "
            "generators seeded, so a run on it cannot be repeated, and a change in its images goes unnoticed"
        )
        return f"{first}-random"

    def _sketch(self) -> np.ndarray:
        """A random projection of each of some images, rounded, since transforms round differently on other machines.

        Random transforms are seeded, so they count as a part of the data.
        """
        size, rows = int(np.prod(self.shape)), np.linspace(0, len(self) - 1, min(len(self), _FINGERPRINT_ROWS))
        direction = np.random.RandomState(0).standard_normal(size) / np.sqrt(size)  # NumPy never changes this stream
        with seeded(0):
            projections = [self._read(row).numpy(force=True).ravel() @ direction for row in rows.astype(int).tolist()]
        return np.round(projections, 2) + 0.0  # −0.0 has other bytes than 0.0

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        if not self._factor_count:
            return super().factors(rows)
        with seeded(0):
            for row in rows.tolist():
                if row not in self._factors:
                    self._read(row)
        return np.array([self._factors[row] for row in rows.tolist()])

    def _has_one_class(self) -> bool:
        rows = np.random.default_rng(0).choice(len(self), min(len(self), _ROWS_FOR_ONE_CLASS), replace=False)
        first = self._labels(rows[:1])
        return all((self._labels(some) == first).all() for some in np.split(rows, [4, 32]) if len(some))

    def _read(self, row: int) -> Tensor:
        image, factors = split_item(self.dataset[row], row, self._keys)
        if (image.shape, len(factors)) != (self.shape, self._factor_count):
            raise DisentError(
                f"item {row} has an image of shape {tuple(image.shape)} and {len(factors)} factors, but item 0 has "
                f"{self.shape} and {self._factor_count}: give the dataset a transform that resizes"
            )
        if not np.array_equal(self._factors.setdefault(row, factors), factors, equal_nan=True):
            raise DisentError(f"item {row} gave other factors when it was read again: an index must keep its labels")
        return image


def require_unit_range(images: Tensor) -> None:
    low, high = images.aminmax()
    if not 0 <= low <= high <= 1:
        raise DisentError(f"images must lie in [0, 1], but these span {low:g} to {high:g}: do not normalise")


def as_dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else TorchDataset(data)


def build_dataset(spec: Mapping[str, Any]) -> Dataset:
    """From a `data` config. A torch dataset's arguments may hold `_target_`s too: transforms and other datasets."""
    target = resolve("data", spec, torch_data.Dataset)
    if target is TorchDataset or not issubclass(target, Dataset):
        spec = {key: build_nested(value) for key, value in spec.items()}
    # A user's class need not take these itself.
    uses = {key: spec[key] for key in spec.keys() & {"pin", "pin_labels", "condition"} - set(keywords(target)[0])}
    dataset = as_dataset(build("data", spec, torch_data.Dataset, labels=("name", "fingerprint", INFERRED, *uses)))
    if uses:
        dataset.use_factors(**uses)
    return dataset


def build_nested(value: Any) -> Any:
    """A torch dataset's argument, with the transforms and datasets that it names built."""
    if isinstance(value, list):
        return [build_nested(item) for item in value]
    if not isinstance(value, Mapping) or "_target_" not in value:
        return value
    target = resolve("data's transform", value, object)
    allowed = issubclass(target, nn.Module | torch_data.Dataset)
    if not allowed and not target.__module__.startswith("torchvision.transforms."):
        raise DisentError(f"{value['_target_']} is not a torch dataset, an nn.Module or a torchvision transform")
    return build("data's transform", {key: build_nested(item) for key, item in value.items()}, object, labels=())
