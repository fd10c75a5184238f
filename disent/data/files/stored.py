"""Images that are read by row number, and which of them training and scoring draw."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
import torch
from torch import Tensor

from disent.data.base import Dataset
from disent.data.files import holding_out
from disent.data.files.cache import CachedImages
from disent.data.files.near_copies import Likeness, digest, likeness
from disent.data.grid import FactorGrid, find_grid
from disent.data.pins import divide_labelled
from disent.errors import DisentError, check_number, unknown
from disent.readers.formats import reading
from disent.utils.files import atomic
from disent.utils.terminal import say

if TYPE_CHECKING:
    from disent.readers.labels import Labels

_SPLITS = ("content", "position")
_SPLIT_FILE = "split.npz"


class StoredDataset(Dataset):
    """Items are row numbers. Training never draws those that `hold_out` names, or a `test_share`.

    The share does not depend on a run's seed, so all runs are tested on the same images.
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
        split: str = "content",
    ) -> None:
        if split not in _SPLITS:
            raise unknown("data.split", split, _SPLITS)
        self._split = split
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

    def _divide(self, convert: Callable[[], CachedImages]) -> None:
        """Convert the images, and divide them. `hold_out` comes first, so that a mistake in it costs nothing."""
        named, which = np.zeros(1, bool), []
        if self._labels is not None and self._regions:
            named = holding_out.rows_in(self._regions, self._labels)
            which.append(holding_out.describe(self._regions, self._labels))
        self._named, self._cached = named, convert()
        self._hold(self._test_share() if self._share else np.zeros(len(self), bool))
        if self._share:
            which.append("the test share" + ("" if self.groups is None else ", in whole groups"))
        if which:
            say(f"{len(self._held):,} of the {len(self):,} images are held out of training: {'; '.join(which)}")

    def _hold(self, tested: np.ndarray) -> None:
        self._tested, held = tested, tested | self._named
        self._seen, self._held = np.flatnonzero(~held), np.flatnonzero(held)
        if not len(self._seen):
            advice = "; data.test_share=null keeps none for testing" * bool(self._share)
            raise DisentError(f"all {len(self):,} images are held out, so none is left to train on{advice}")
        if self._share and self._split == "content" and self.groups is None:
            tested = holding_out.without_ends(tested, held, self._likeness.steps)
        self._measured = np.flatnonzero(tested | self._named)

    def _test_share(self) -> np.ndarray:
        if self._split == "position" or self._share == 1:
            return holding_out.share_by_position(self._share, len(self), self.groups)
        digests, sets, _ = self._likeness
        names = [digest(os.fsencode(normalize("NFC", name))) for name in self.file_names or ()]
        sets = sets if self.groups is None else holding_out.with_strays(self.groups, sets)
        tested = holding_out.share_by_identity(self._share, np.array(names) if names else digests, sets)
        return tested & ~np.isin(digests, digests[~tested])  # a copy in another group has been trained on

    @cached_property
    def _likeness(self) -> Likeness:
        return likeness(self._cached, self.file_names)

    def save_split(self, folder: Path) -> None:
        if self._share or self.pin:
            with atomic(folder / _SPLIT_FILE) as partial, partial.open("wb") as file:
                np.savez(file, digests=self._likeness.digests, tested=self._tested, pinned=self._pinned())

    def keep_split(self, folder: Path) -> bool:
        if not (self._share or self.pin) or not (path := folder / _SPLIT_FILE).exists():
            return False
        with reading(path), np.load(path) as recorded:
            theirs, tested, pinned = recorded["digests"], recorded["tested"], recorded.get("pinned", [])
        if not np.array_equal(digests := self._likeness.digests, theirs):
            # An image that looks new is not tested on: it may be a training image that was saved again.
            tested = np.isin(digests, np.setdiff1d(theirs[tested], theirs[~tested]))
        if found := bool(self._share and tested.any()):
            self._hold(tested)
        if (used := np.isin(digests, pinned)).any() and not np.array_equal(self._pinned(), pinned):
            self.used_by_pins = np.flatnonzero(used)
        return found

    def _pinned(self) -> np.ndarray:
        """The digests of the images that the pins use."""
        return self._likeness.digests[divide_labelled(self).used if self.pin else []]

    def drop_test_share(self) -> None:
        self._hold(np.zeros(len(self), bool))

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
        return rng.choice(self._measured, min(rows, len(self._measured)), replace=False)

    def fingerprint(self) -> str:
        groups = b"" if self.groups is None else self.groups.astype("<i8").tobytes()
        return self._cached.fingerprint(self.factors(np.arange(len(self))).astype("<f8").tobytes() + groups)

    def examples(self, rows: int) -> np.ndarray:
        return np.resize(np.random.default_rng(0).permutation(len(self)), rows)
