"""Images that are read by row number, and which of them training and scoring draw."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from disent.data.base import Dataset
from disent.data.distribution import Distribution
from disent.data.files import holding_out
from disent.data.files.cache import CachedImages
from disent.data.files.grid import distinct_points, find_grid
from disent.errors import DisentError, check_number
from disent.factors import FactorSpace
from disent.utils.terminal import say

if TYPE_CHECKING:
    from disent.readers.labels import Labels


class StoredDataset(Dataset):
    """Items are row numbers. Training never draws those that `hold_out` names, or a random `test_share`.

    `correlate` applies if the factors form a full grid.
    """

    _cached: CachedImages

    def __init__(
        self,
        labels: "Labels | None",
        correlate: Sequence[Any] = (),
        hold_out: Sequence[Mapping[str, Any]] = (),
        test_share: float | None = None,
    ) -> None:
        self._labels, self._share = labels, 0.0 if test_share is None else check_number("test_share", test_share, 0, 1)
        self._regions: list[dict[str, Any]] = []
        self._distribution: Distribution | None = None
        self._no_grid = "these images have no factors"
        if labels is not None:
            self.factor_names, self.kinds = list(labels.names), list(labels.kinds)
            self._regions = holding_out.as_classes(hold_out, labels)
            try:
                space, self._rows = find_grid(labels.values, labels.names, labels.kinds)
            except DisentError as error:
                self._no_grid = str(error)
            else:
                self._no_grid = "data.test_share leaves gaps in it"
                self._distribution = None if self._share else Distribution(space, correlate, self._regions)
        elif hold_out:
            raise DisentError("these images have no factors for hold_out to name: data.test_share needs none")
        if correlate and self._distribution is None:
            raise DisentError(f"correlate needs a full grid of factors, but {self._no_grid}")

    def _divide(self, rows: int) -> None:
        """Into seen and held-out rows. It comes before the images are converted, so that a mistake costs nothing."""
        held, which = np.zeros(rows, bool), []
        if self._labels is not None and self._regions:
            held |= holding_out.rows_in(self._regions, self._labels)
            which.append(holding_out.describe(self._regions, self._labels))
        if self._share:
            held |= holding_out.rows_in_share(self._share, rows, self.groups)
            which.append("the test share" + ("" if self.groups is None else ", in whole groups"))
        self._seen, self._held = np.flatnonzero(~held), np.flatnonzero(held)
        if not len(self._seen):
            raise DisentError(f"all {rows:,} images are held out, so none is left to train on")
        if which:
            say(f"{len(self._held):,} of the {rows:,} images are held out of training: {'; '.join(which)}")

    @property
    def grid(self) -> tuple[FactorSpace, np.ndarray] | None:
        """If the factors form a full grid: that, and the row that holds each of its points."""
        return None if self._distribution is None else (self._distribution.space, self._rows)

    @property
    def distribution(self) -> Distribution | None:
        """Of the training images, over `grid`."""
        return self._distribution

    def __len__(self) -> int:
        return len(self._cached)

    def training_rows(self) -> np.ndarray:
        """The rows that training may see."""
        return self._seen

    def _items_at(self, index: int, rng: np.random.Generator) -> np.ndarray:
        every_row = self._distribution.independent if self._distribution else not len(self._held)
        return np.array([index]) if every_row else self.sample(1, rng)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        if self._distribution is None:
            return self._seen[rng.integers(len(self._seen), size=rows)]
        return self._rows[self._distribution.space.index(self._distribution.sample(rows, rng))]

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        return self._cached.images(items, device)

    def factors(self, items: np.ndarray) -> np.ndarray:
        return super().factors(items) if self._labels is None else self._labels.values[items]

    def items_of(self, factors: np.ndarray) -> np.ndarray | None:
        if self.grid is None:
            return None
        space, rows = self.grid
        classes = map(np.searchsorted, map(np.unique, self.factors(rows).T), factors.T)
        return rows[space.index(np.column_stack(list(classes)))]

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        if self._distribution is not None:
            return self._rows[distinct_points(self._distribution, rows, rng, independent)]
        if independent:
            raise DisentError(f"scoring.distribution=independent needs a full grid of factors, but {self._no_grid}")
        return rng.choice(self._seen, min(rows, len(self._seen)), replace=False)

    def held_out(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        if not len(self._held):
            return super().held_out(rows, rng)
        return rng.choice(self._held, min(rows, len(self._held)), replace=False)

    def fingerprint(self) -> str:
        groups = b"" if self.groups is None else self.groups.astype("<i8").tobytes()
        return self._cached.fingerprint(self.factors(np.arange(len(self))).astype("<f8").tobytes() + groups)

    def examples(self, rows: int) -> np.ndarray:
        return np.resize(np.random.default_rng(0).permutation(len(self)), rows)
