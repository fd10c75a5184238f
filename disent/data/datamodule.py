"""Batches for a Lightning Trainer. Each is a function of (seed, its number, rank), so no state needs saving."""

import math
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import LightningDataModule

from disent.data.base import send
from disent.data.pairs import Changed, Sampler, pair_sampler
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, check_integer
from disent.utils.seeding import Stream, generator

VALIDATION_BATCHES = 32
_MOST_IN_EPOCH = 1000
_PIXELS_AHEAD = 2**21


class DataModule(LightningDataModule):
    """Draws batches with replacement, on the model's device: `(images, factors)`, or images if there are no `labels`.

    An epoch is `epoch_batches`: by default as many images as the dataset has, up to 1,000 batches. Validation is on
    32 fixed batches from the same distribution.

    With `pairs`, or for a model that `uses_pairs`, a batch is `(images, partners)`, each half of `batch_size`.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 64,
        seed: int = 0,
        labels: bool = True,
        epoch_batches: int | None = None,
        *,
        pairs: bool = False,
        changed: Changed = None,
    ) -> None:
        super().__init__()
        self.dataset = as_dataset(dataset)
        self.batch_size, self.seed = check_integer("batch_size", batch_size), check_integer("seed", seed, 0)
        self.labels = labels and bool(self.dataset.factor_names)
        whole = math.ceil(len(self.dataset) / batch_size) if isinstance(self.dataset, Sized) else _MOST_IN_EPOCH
        length = min(whole, _MOST_IN_EPOCH) if epoch_batches is None else epoch_batches
        self.epoch_batches = check_integer("epoch_batches", length)
        self._drawn = 0  # the place in the stream, where no Trainer keeps it
        self._changed = changed
        self._own_pairs = self._pairs = self._pair_sampler(changed) if pairs or changed is not None else None

    def _pair_sampler(self, changed: Changed) -> Sampler:
        if self.batch_size % 2:
            raise DisentError(f"batch_size counts images, so for pairs it must be even, not {self.batch_size}")
        return pair_sampler(self.dataset, changed)

    def setup(self, stage: str) -> None:
        model, self._pairs = self.trainer and self.trainer.lightning_module, self._own_pairs
        if getattr(model, "uses_pairs", False):
            changed = getattr(model, "changed", None)
            if None not in (changed, self._changed) and changed != self._changed:
                raise DisentError(f"changed is {changed} for the model, but {self._changed} for the DataModule")
            self._pairs = self._pair_sampler(self._changed if changed is None else changed)

    def train_dataloader(self) -> Any:
        return _SizedLoader(self._epoch, self.epoch_batches)

    def val_dataloader(self) -> Any:
        return _SizedLoader(self._validation, VALIDATION_BATCHES)

    def batches(self, numbers: range, stream: Stream = Stream.BATCHES) -> Iterator[Any]:
        # A step empties the processor's caches, so a few batches in a row cost less than one between steps.
        ahead = max(1, _PIXELS_AHEAD // (self.batch_size * math.prod(self.dataset.shape)))
        for start in range(0, len(numbers), ahead):
            yield from [self._batch(stream, number) for number in numbers[start : start + ahead]]

    def _epoch(self) -> Iterator[Any]:
        first = self.trainer.fit_loop.total_batch_idx + 1 if self.trainer else self._drawn
        self._drawn = first + self.epoch_batches
        yield from self.batches(range(first, self._drawn))

    def _validation(self) -> Iterator[Any]:
        return self.batches(range(VALIDATION_BATCHES), Stream.VALIDATION_BATCHES)

    def _batch(self, stream: Stream, number: int) -> Any:
        trainer = self.trainer
        rank, device = (trainer.global_rank, trainer.strategy.root_device) if trainer else (0, torch.device("cpu"))
        rng = generator(stream, self.seed, number, rank)
        if self._pairs is not None:
            return self.dataset.images(self._pairs(self.batch_size // 2, rng), rng, device).chunk(2)
        items = self.dataset.sample(self.batch_size, rng)
        images = self.dataset.images(items, rng, device)
        if not self.labels:
            return images
        factors = self.dataset.factors(items)
        return images, send(factors.astype("float32" if factors.dtype.kind == "f" else "int64"), device)


@dataclass
class Loader:
    """Lightning iterates once an epoch, which a bare generator would not allow."""

    iterate: Callable[[], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return self.iterate()


@dataclass
class _SizedLoader(Loader):
    length: int

    def __len__(self) -> int:
        return self.length
