"""The images that are scored, in batches that suit a model."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from disent.data import Dataset
from disent.data.conditions import condition_values
from disent.data.torch_dataset import TorchDataset, require_unit_range
from disent.evaluation import encoders
from disent.models import Autoencoder

_BLOCK = 128
_MOST_KEPT = 300 << 20  # bytes: enough for 15,000 grey images of 64 × 64 floats, or colour ones of bytes
_CPU = torch.device("cpu")


class Images:
    """Drawn on the CPU and in fixed blocks, so that noise depends on neither the device nor the batch size.

    With `keep`, they are drawn only once where memory allows.
    """

    def __init__(self, dataset: Dataset, items: np.ndarray, seed: Any, keep: bool = False) -> None:
        self.dataset, self.items, self.seed, self.keep = dataset, items, seed, keep
        self._kept: list[Tensor] = []

    def batches(self, model: Any, batch_size: int, rows: int | None = None) -> Iterator[Tensor]:
        """Of the first `rows`, on the model's device and with its channels."""
        device, channels = encoders.parameter_of(model).device, encoders.image_shape(model, self.dataset.shape)[0]
        left, waiting = len(self.items[:rows]), []
        for block in self._blocks():
            waiting.append(block[:left])
            left -= len(waiting[-1])
            if not left or (len(waiting) + 1) * _BLOCK > batch_size:
                images = torch.cat(waiting) if len(waiting) > 1 else waiting[0]
                if isinstance(model, Autoencoder) and isinstance(self.dataset, TorchDataset):
                    require_unit_range(images)
                # Anybody's encoder may write to its input.
                images = images.to(device, copy=self.keep and not isinstance(model, Autoencoder))
                yield from encoders.with_channels(images, channels).split(batch_size)
                waiting = []
            if not left and (self._kept or rows is not None):
                return

    def with_conditions(
        self, model: Any, batch_size: int, rows: int | None = None
    ) -> Iterator[tuple[Tensor, np.ndarray]]:
        """The `batches`, each with what the model's decoder is told of its images."""
        given, done = condition_values(encoders.conditions_of(model), self.dataset, self.items[:rows]), 0
        for images in self.batches(model, batch_size, rows):
            yield images, given[done : done + len(images)]
            done += len(images)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), ...) of them, with the noise that they were encoded with."""
        taken = np.empty((len(rows), *self.dataset.shape), np.float32)
        for number, block in enumerate(islice(self._blocks(), rows.max() // _BLOCK + 1)):
            inside = rows // _BLOCK == number
            taken[inside] = block[rows[inside] % _BLOCK].clamp(0, 1).numpy()
        return taken

    def _blocks(self) -> Iterator[Tensor]:
        if self._kept:
            yield from (block.float().div_(255) if block.dtype == torch.uint8 else block for block in self._kept)
            return
        rng, kept = np.random.default_rng(self.seed), []
        room = min(_MOST_KEPT, psutil.virtual_memory().available // 8) if self.keep else 0
        for start in range(0, len(self.items), _BLOCK):
            block = self.dataset.images(self.items[start : start + _BLOCK], rng, _CPU)
            if room:
                as_bytes = (255 * block).round_().to(torch.uint8)
                kept.append(as_bytes if torch.equal(as_bytes / 255, block) else block)
                if kept[-1].element_size() * math.prod(block.shape[1:]) * len(self.items) > room:
                    room, kept = 0, []
            yield block
        self._kept = kept
