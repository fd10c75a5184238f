"""Batches for a Lightning Trainer. Each is a function of (seed, its number, rank), so no state needs saving."""

import math
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule

from disent.conditions import Condition
from disent.data.base import send
from disent.data.conditions import condition_values, give_conditions
from disent.data.pairs import Changed, Sampler, pair_sampler
from disent.data.pins import give_pins
from disent.data.torch_dataset import as_dataset
from disent.errors import DisentError, check_integer
from disent.utils.seeding import Stream, generator

VALIDATION_BATCHES = 32
_MOST_IN_EPOCH = 1000
_PIXELS_AHEAD = 2**21  # on a CPU; an accelerator takes sixteen times as many


class DataModule(LightningDataModule):
    """Draws batches with replacement, on the model's device: `(images, factors)`, or images if there are no `labels`.

    An epoch is `epoch_batches`: by default as many images as the dataset has, up to 1,000 batches. Validation is on
    32 fixed batches from the same distribution.

    With `pairs`, or for a model that `uses_pairs`, a batch is `(images, partners)`, each half of `batch_size`.
    With the dataset's `condition`, an `Autoencoder`'s batches end with those values.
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
        self._changed, self._device = changed, torch.device("cpu")
        self._conditions: Sequence[Condition] = ()  # the model's
        self._own_pairs = self._pairs = self._pair_sampler(changed) if pairs or changed is not None else None

    def _pair_sampler(self, changed: Changed) -> Sampler:
        if self.batch_size % 2:
            raise DisentError(f"batch_size counts images, so for pairs it must be even, not {self.batch_size}")
        return pair_sampler(self.dataset, changed)

    def setup(self, stage: str) -> None:
        if trainer := self.trainer:
            self.prepare(None if stage == "predict" else trainer.lightning_module, trainer.strategy.root_device)
            if stage == "fit":
                give_pins(trainer.lightning_module, self.dataset)

    def prepare(self, model: Any, device: torch.device) -> None:
        """Draw the batches that this model needs, on this device."""
        self._device, self._pairs = device, self._own_pairs
        self._conditions = give_conditions(model, self.dataset) if hasattr(model, "condition_on") else ()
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
        # On a GPU each call costs more than its work, so they are drawn in one where no noise depends on that.
        on_cpu = self._device.type == "cpu"
        ahead = max(1, _PIXELS_AHEAD * (1 if on_cpu else 16) // (self.batch_size * math.prod(self.dataset.shape)))
        for start in range(0, len(numbers), ahead):
            some = numbers[start : start + ahead]
            if on_cpu or self.dataset.images_use_rng:
                yield from [batch for number in some for batch in self._draw(stream, [number])]
            else:
                yield from self._draw(stream, some)

    def _epoch(self) -> Iterator[Any]:
        first = self.trainer.fit_loop.total_batch_idx + 1 if self.trainer else self._drawn
        self._drawn = first + self.epoch_batches
        yield from self.batches(range(first, self._drawn))

    def _validation(self) -> Iterator[Any]:
        return self.batches(range(VALIDATION_BATCHES), Stream.VALIDATION_BATCHES)

    def _draw(self, stream: Stream, numbers: Sequence[int]) -> list[Any]:
        rank, size = self.trainer.global_rank if self.trainer else 0, self.batch_size
        rngs = [generator(stream, self.seed, number, rank) for number in numbers]
        pairs = self._pairs
        items = np.concatenate([pairs(size // 2, rng) if pairs else self.dataset.sample(size, rng) for rng in rngs])
        members = [self.dataset.images(items, rngs[0], self._device)]
        if self.labels and not pairs:
            factors = self.dataset.factors(items)
            members.append(send(factors.astype("float32" if factors.dtype.kind == "f" else "int64"), self._device))
        if self._conditions:
            members.append(send(condition_values(self._conditions, self.dataset, items), self._device))
        batches = zip(*(member.split(size) for member in members), strict=True)
        if pairs:
            return [(*both.chunk(2), *rest) for both, *rest in batches]
        return [batch if len(batch) > 1 else batch[0] for batch in batches]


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
