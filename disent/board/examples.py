"""A dataset's images by number, as `disent traverse --image` counts them, with words for their factors."""

from collections.abc import Iterator, Mapping, Sized
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data import Dataset
from disent.errors import DisentError, check_number
from disent.evaluation.galleries import SHOWN
from disent.evaluation.selection import typical_example
from disent.utils.text import printable

BLOCK = 40  # examples are drawn in blocks, so that each has the same noise on the map as under the sliders
_MOST_DRAWN = 1_000_000  # of data that is drawn at random rather than stored


class Examples:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.stored = isinstance(dataset, Sized) and dataset.examples(1).ndim == 1  # then items are row numbers
        self.count = len(dataset) if isinstance(dataset, Sized) and self.stored else _MOST_DRAWN
        self._items = dataset.examples(self.count if self.stored else SHOWN)
        self.mapped = min(self.count, SHOWN)  # the first ones, which give the map and the sliders' ranges
        # Extremes are sought among all of a user's images. A full grid of factors has no odd ones to miss.
        self.searched = self.count if self.stored and dataset.factor_grid is None else self.mapped
        self.typical, self._files = typical_example(dataset), dataset.file_names
        self.block = lru_cache(2)(self._block)

    def batches(self, start: int, end: int) -> Iterator[Tensor]:
        """The images of those examples. `start` is that of a block."""
        for first in range(start, end, BLOCK):
            yield self._block(first // BLOCK)[1][: end - first]
            self.dataset.release()

    def image(self, example: int, places: Mapping[str, float] | None = None) -> tuple[Tensor, np.ndarray, list[int]]:
        """The image, its item, and its classes on the grid. `places` move it, from 0 to 1 along a factor."""
        (items, images), row = self.block(example // BLOCK), example % BLOCK
        if (grid := self.dataset.factor_grid) is None:
            return images[row], items[row], []
        point = grid.classes(items[[row]])
        if places:
            for column, factor in enumerate(grid.space):
                if factor.name in places:
                    point[0, column] = round(check_number(factor.name, places[factor.name], 0, 1) * (factor.size - 1))
            items = items.copy()
            items[row] = grid.items(point)[0]
            images = self._draw(items, example // BLOCK)
        return images[row], items[row], point[0].tolist()

    @property
    def identity(self) -> str | None:
        return None if not self.stored else "row" if self._files is None else "file"

    def name(self, item: np.ndarray) -> str | None:
        return None if not self.stored else printable(item if self._files is None else self._files[int(item)])

    def find(self, name: str) -> int:
        """The example that has this file name or row."""
        if name not in self._numbers:
            raise DisentError(f"the data has no {self.identity or 'file'} {name!r}")
        return self._numbers[name]

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {self.name(item): example for example, item in enumerate(self._items)} if self.stored else {}

    def factors(self) -> list[dict[str, Any]]:
        """Of the mapped examples: each factor's `labels` in order, and each example's place among them, or −1."""
        found, kinds = [], self.dataset.kinds or ["ordered"] * len(self.dataset.factor_names)
        for name, kind, column in zip(self.dataset.factor_names, kinds, self.mapped_factors().T, strict=True):
            values = np.unique(column[~np.isnan(column)])
            classes = np.where(np.isnan(column), -1, values.searchsorted(column))
            found.append({"name": name, "kind": kind, "labels": self._labels(name, values), "classes": classes})
        return found

    def mapped_names(self) -> list[str | None]:
        return [self.name(item) for item in self._items[: self.mapped]]

    def mapped_factors(self) -> np.ndarray:
        """(mapped, factors) numbers, with NaN where an image has no label."""
        return self.dataset.factors(self._items[: self.mapped])

    def grid(self) -> list[dict[str, Any]]:
        """The factors that can be moved, with a label for every class."""
        found, grid = [], self.dataset.factor_grid
        for column, factor in enumerate(grid.space if grid else []):
            if grid and factor.size > 1:
                line = np.outer(np.arange(factor.size), np.arange(len(grid.space)) == column)
                values = self.dataset.factors(grid.items(line))[:, self.dataset.factor_names.index(factor.name)]
                found.append(vars(factor) | {"column": column, "labels": self._labels(factor.name, values)})
        return found

    def _labels(self, factor: str, values: np.ndarray) -> list[str]:
        names = self.dataset.class_names.get(factor)
        return [names[int(value)] if names else f"{value:g}" for value in values]

    def _block(self, number: int) -> tuple[np.ndarray, Tensor]:
        end = min((number + 1) * BLOCK, self.count)
        items = (self._items if end <= len(self._items) else self.dataset.examples(end))[number * BLOCK : end]
        return items, self._draw(items, number)

    def _draw(self, items: np.ndarray, block: int) -> Tensor:
        return self.dataset.images(items, np.random.default_rng(block), torch.device("cpu"))
