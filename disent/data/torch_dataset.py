"""Any torch dataset of `image` or `(image, factors)` as one of disent's."""

import hashlib
import random
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils import data as torch_data
from torchvision.transforms.functional import pil_to_tensor

from disent.data.base import Dataset
from disent.errors import DisentError
from disent.factors import Kind
from disent.utils.components import build, resolve
from disent.utils.files import plain


class TorchDataset(Dataset):
    """Wrap a torch dataset yourself to name its factors or declare their kinds; its own attributes also serve.

    `groups` has a label for each item, and a model that trains on pairs draws each from one group.
    Items are row numbers. Random transforms are seeded from the batch's generator, so that runs repeat and resume.
    """

    def __init__(
        self,
        dataset: Any,
        factor_names: Sequence[str] | None = None,
        kinds: Sequence[Kind] | None = None,
        groups: Any = None,
    ) -> None:
        if not isinstance(dataset, Sized) or not hasattr(dataset, "__getitem__") or isinstance(dataset, str | Mapping):
            hint = ": pass its .dataset" if isinstance(dataset, torch_data.DataLoader) else ""
            raise DisentError(f"data must be a dataset with a length and indexes, not a {type(dataset).__name__}{hint}")
        if not len(dataset):
            raise DisentError("the dataset is empty")
        self.dataset: Any = dataset
        self._factors: dict[int, np.ndarray] = {}
        with _seeded(0):
            image, factors = _split(self.dataset[0], 0)
        self.shape = (image.shape[0], image.shape[1], image.shape[2])
        names = plain(factor_names) or plain(getattr(dataset, "factor_names", None))  # also from a frame's columns
        names = names or [f"f{index}" for index in range(len(factors))]
        if len(names) != len(factors):
            raise DisentError(f"there are {len(names)} factor_names, but an item has {len(factors)} factors")
        self.factor_names, self.kinds = list(names), plain(kinds) or getattr(dataset, "kinds", None)
        if groups is not None:
            from disent.readers.labels import as_groups  # imports pandas

            self.groups = as_groups(groups, len(dataset))

    def __len__(self) -> int:
        return len(self.dataset)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(len(self), size=rows)

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        if independent:
            return super().pool(rows, rng, independent)
        return rng.choice(len(self), min(rows, len(self)), replace=False)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        with _seeded(int(rng.integers(2**32))):
            return torch.stack([self._read(row) for row in items.tolist()]).to(device)

    def factors(self, items: np.ndarray) -> np.ndarray:
        if not self.factor_names:
            return super().factors(items)
        with _seeded(0):
            for row in items.tolist():
                if row not in self._factors:
                    self._read(row)
        return np.array([self._factors[row] for row in items.tolist()])

    def fingerprint(self) -> str:
        """Of the size and some labels. Pixels are left out, since transforms round differently on other machines."""
        labels = self.factors(np.linspace(0, len(self) - 1, 32).astype(np.int64)).astype("<f4")
        groups = b"" if self.groups is None else self.groups.astype("<i8").tobytes()
        return hashlib.sha256(repr((len(self), self.shape)).encode() + labels.tobytes() + groups).hexdigest()[:12]

    def _read(self, row: int) -> Tensor:
        image, factors = _split(self.dataset[row], row)
        if (image.shape, len(factors)) != (self.shape, len(self.factor_names)):
            raise DisentError(
                f"item {row} has an image of shape {tuple(image.shape)} and {len(factors)} factors, but item 0 has "
                f"{self.shape} and {len(self.factor_names)}: give the dataset a transform that resizes"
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
    if issubclass(target, Dataset) and target is not TorchDataset:
        return build("data", spec, Dataset)
    return as_dataset(build("data", {key: _nested(value) for key, value in spec.items()}, torch_data.Dataset))


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    if not isinstance(value, Mapping) or "_target_" not in value:
        return value
    target = resolve("data's transform", value, object)
    allowed = issubclass(target, nn.Module | torch_data.Dataset)
    if not allowed and not target.__module__.startswith("torchvision.transforms."):
        raise DisentError(f"{value['_target_']} is not a torch dataset, an nn.Module or a torchvision transform")
    return build("data's transform", {key: _nested(item) for key, item in value.items()}, object, labels=())


def _split(item: Any, row: int) -> tuple[Tensor, np.ndarray]:
    """A (channels, height, width) float image, and (factors,) numbers."""
    image, *labels = item if isinstance(item, tuple | list) else (item,)
    try:
        if isinstance(image, Image.Image) and image.mode.startswith("I;16"):
            image = np.asarray(image) / 65535
        elif isinstance(image, Image.Image):
            image = pil_to_tensor(image if image.mode in ("L", "F", "I") else image.convert("RGB"))
        image = torch.as_tensor(image).detach()
        factors = np.concatenate([np.empty(0, np.int64), *(np.ravel(torch.as_tensor(x).tolist()) for x in labels)])
    except (TypeError, ValueError, RuntimeError) as error:
        raise DisentError(f"item {row} must be an image or (image, factors), with numbers for both: {error}") from error
    image = image[None] if image.ndim == 2 else image
    if image.ndim != 3 or image.shape[2] <= 4 < image.shape[0]:
        raise DisentError(f"item {row} has an image of shape {tuple(image.shape)}, not (channels, height, width)")
    return (image / 255 if image.dtype == torch.uint8 else image).float().as_subclass(Tensor), factors


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Transforms draw from the global generators of torch, NumPy and Python. Each is put back afterwards."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        for generator in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            generator(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
