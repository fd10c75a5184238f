"""Images that are read by row number, and which of them training and scoring draw."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from disent.data.base import Dataset
from disent.data.files import holding_out
from disent.data.files.cache import CachedImages
from disent.data.grid import FactorGrid, find_grid
from disent.errors import DisentError, check_number
from disent.utils.terminal import say

if TYPE_CHECKING:
    from disent.readers.labels import Labels


class StoredDataset(Dataset):
    """Items are row numbers. Training never draws those that `hold_out` names, or a random `test_share`.

    `correlate` applies if the factors form a full grid.
    """

    images_use_rng = False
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
        self._why_no_grid = "these images have no factors"
        if labels is not None:
            self.factor_names, self.kinds, self.class_names = list(labels.names), list(labels.kinds), labels.text
            self._regions = holding_out.as_classes(hold_out, labels)
            try:
                space, rows = find_grid(labels.values, labels.names, labels.kinds)
            except DisentError as error:
                self._why_no_grid = str(error)
            else:
                self._why_no_grid = "data.test_share leaves gaps in it"
                self.factor_grid = None if self._share else FactorGrid(space, correlate, self._regions, rows)
        elif hold_out:
            raise DisentError("these images have no factors for hold_out to name: data.test_share needs none")
        if correlate:
            self.require_grid("correlate")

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

    def __len__(self) -> int:
        return len(self._cached)

    def training_rows(self) -> np.ndarray:
        return self._seen

    def unseen(self, items: np.ndarray) -> np.ndarray:
        return np.isin(items, self._held)

    def release(self) -> None:
        self._cached.release()

    def _trains_on_all(self) -> bool:
        return super()._trains_on_all() and not len(self._held)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        if self.factor_grid is None:
            return self._seen[rng.integers(len(self._seen), size=rows)]
        return self.factor_grid.sample(rows, rng)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        return self._cached.images(items, device)

    def factors(self, items: np.ndarray) -> np.ndarray:
        return super().factors(items) if self._labels is None else self._labels.values[items]

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        if independent or self.factor_grid:
            return self.require_grid("scoring.distribution=independent").distinct(rows, rng, independent)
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
