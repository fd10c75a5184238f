"""What training and scoring need from a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from disent.data.grid import FactorGrid
from disent.errors import DisentError, check_integer, unknown
from disent.factors import FactorSpace, Kind
from disent.readers.names import as_list
from disent.utils.components import Component

if TYPE_CHECKING:
    from pandas import DataFrame

INFERRED = "inferred_range"  # in a run's `data` config: what was read as black and white, by depth


class Dataset(torch.utils.data.Dataset, Component, ABC):
    """Draws *items*, cheap integer handles, and turns them into images and factors.

    All randomness comes from the `rng` that is passed in: that is what makes a batch a function of (seed, step, rank).
    One with a length is also a torch dataset of `(image, factors)`, or of images if it has no factors.
    """

    shape: tuple[int, int, int]  # channels, height, width
    factor_names: Sequence[str] = ()  # empty for images without labels
    kinds: Sequence[Kind] | None = None  # None has scoring guess them
    class_names: Mapping[str, Sequence[str]] = {}  # for some factors, what to call each class
    groups: np.ndarray | None = None  # where items are row numbers: each row's group, from which pairs are drawn
    short_name: str | None = None  # the user's own name for it, such as its folder's, for captions
    file_names: Sequence[str] | None = None  # where each row is a file: its path within the folder
    table: "DataFrame | None" = None  # the user's own columns, with a row for each image
    factor_grid: FactorGrid | None = None  # where there is an image for every combination of factors
    images_use_rng = True  # False if the items alone decide the images, so that many batches can be drawn in one call
    pin: Sequence[str] = ()  # factors that get a latent of their own
    pin_labels: int | None = None  # the most labelled images that the pins may use
    used_by_pins: np.ndarray | None = None  # the rows that a run's pins used, if they would now choose others
    condition: Sequence[str] = ()  # factors that the decoder is given
    _why_no_grid = "this dataset does not declare one"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).keys() & {"images", "render"} and "images_use_rng" not in vars(cls):
            cls.images_use_rng = True  # its parent's promise was about other code

    def use_factors(self, pin: Any = (), pin_labels: int | None = None, condition: Any = ()) -> None:
        """Say which factors training may use. Each of disent's datasets takes these as keywords."""
        self.pin, self.condition = as_list(pin or []), as_list(condition or [])
        self.pin_labels = None if pin_labels is None else check_integer("data.pin_labels", pin_labels)
        for setting, names in [("data.pin", self.pin), ("data.condition", self.condition)]:
            for name in names:
                if not self.factor_names:
                    raise DisentError(f"{setting} names {name}, but this data has no factors; see data.factors_path")
                if name not in self.factor_names:
                    raise unknown(f"factor in {setting}:", name, self.factor_names)
                if [*self.pin, *self.condition].count(name) > 1:
                    raise DisentError(f"{name} is named twice in data.pin and data.condition")

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Items for a training batch."""

    @abstractmethod
    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        """(n, channels, height, width) floats in [0, 1], on the device."""

    def factors(self, items: np.ndarray) -> np.ndarray:
        """(n, factors) numbers, with NaN where an image is unlabelled."""
        return np.empty((len(items), 0))

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        """Items for scoring, in random order. A small finite dataset returns fewer rather than repeat any."""
        if independent:
            grid = self.require_grid("scoring.distribution=independent")
            return grid.items(grid.space.sample(rows, rng))
        return self.sample(rows, rng)

    def held_out(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `rows` different items that `sample` never draws, in random order."""
        raise DisentError(
            "scoring.distribution=held_out needs images that training never sees: set data.hold_out, or for a file "
            "or folder data.test_share"
        )

    def training_rows(self) -> np.ndarray:
        """Where items are row numbers: those that training may see."""
        return np.arange(len(self))  # type: ignore[arg-type]

    def items_in(self, rows: np.ndarray) -> np.ndarray:
        """For a dataset with a length: the items at these places in its own order."""
        return rows

    def rows_of(self, items: np.ndarray) -> np.ndarray:
        """The inverse of `items_in`."""
        return items

    def unseen(self, items: np.ndarray) -> np.ndarray:
        """(n,) whether each item is held out of training."""
        grid = self.factor_grid
        return np.zeros(len(items), bool) if grid is None else ~grid.allows(grid.classes(items))

    def release(self) -> None:
        """Let go of the memory that reading images has taken, as a pass over all of them must."""

    def require_grid(self, purpose: str) -> FactorGrid:
        """`factor_grid`, or an error that says why there is none."""
        if self.factor_grid is None:
            raise DisentError(f"{purpose} needs a full grid of factors, but {self._why_no_grid}")
        return self.factor_grid

    def items_of(self, factors: np.ndarray) -> np.ndarray | None:
        """The inverse of `factors`, or None unless every combination has an image."""
        if (grid := self.factor_grid) is None:
            return None
        every_class = np.minimum.outer(np.arange(max(grid.space.sizes)), np.array(grid.space.sizes) - 1)
        levels = self.factors(grid.items(every_class))
        classes = np.zeros((len(factors), len(grid.space)), np.int64)
        for name, known, wanted in zip(self.factor_names, levels.T, factors.T, strict=True):
            classes[:, grid.space.column(name)] = known.searchsorted(wanted)
        return grid.items(classes)

    def examples(self, rows: int) -> np.ndarray:
        """Items for pictures, the same in every run. Traversals start from the first."""
        return self.sample(rows, np.random.default_rng(0))

    def fingerprint(self) -> str | None:
        """For images from files, which can change while their path stays the same."""
        return None

    def findings(self) -> dict[str, Any]:
        """What a run records in its `data` config, so that it can prepare new images without these."""
        return {}

    def save_split(self, folder: Path) -> None:
        """Record in a run's folder which images a test share kept from it, and which its pins used."""

    def keep_split(self, folder: Path) -> bool:
        """Divide the images as that run did, even if some have come or gone. Return whether that was possible."""
        return False

    def drop_test_share(self) -> None:
        """Hold out only what `hold_out` names."""

    def __getitem__(self, index: int) -> Tensor | tuple[Tensor, Tensor]:
        if not isinstance(self, Sized):
            raise DisentError(f"{type(self).__name__} has no length, so it cannot be indexed: use data.DataModule")
        index = range(len(self))[index]
        rng = np.random.default_rng(index)
        # Correlated or held-out factors are drawn instead, so that a DataLoader keeps their distribution.
        items = self.items_in(np.array([index])) if self._trains_on_all() else self.sample(1, rng)
        image = self.images(items, rng, torch.device("cpu"))[0]
        return (image, torch.as_tensor(self.factors(items)[0])) if self.factor_names else image

    def _trains_on_all(self) -> bool:
        return self.factor_grid is None or self.factor_grid.independent


class GridDataset(Dataset):
    """An image for every combination of factors. A subclass gives `space`, `shape` and `render`.

    Its items are (n, factors) classes. `correlate` and `hold_out` shape their distribution: see `FactorGrid`.
    """

    space: FactorSpace
    factor_grid: FactorGrid

    def __init__(
        self,
        correlate: Sequence[Any] = (),
        hold_out: Sequence[Mapping[str, Any]] = (),
        *,
        pin: Sequence[str] = (),
        pin_labels: int | None = None,
        condition: Sequence[str] = (),
    ) -> None:
        self.factor_grid = FactorGrid(self.space, correlate, hold_out)
        # A factor with one class does not vary, so there is nothing to score.
        self._varying = [column for column, size in enumerate(self.space.sizes) if size > 1]
        self.factor_names = [self.space.names[column] for column in self._varying]
        self.kinds = [self.space.kinds[column] for column in self._varying]
        self.use_factors(pin, pin_labels, condition)

    @abstractmethod
    def render(self, classes: Tensor) -> Tensor:
        """(n, factors) integer classes -> (n, channels, height, width) floats in [0, 1], on the classes' device."""

    def check(self, classes: Any) -> Tensor:
        """Refuse classes outside the grid. The range is read on the CPU only, since on a GPU that would stall it."""
        classes = torch.as_tensor(classes)
        if classes.ndim != 2 or classes.shape[1] != len(self.space) or classes.is_floating_point():
            raise DisentError(
                f"classes must be integers of shape (n, {len(self.space)}), for {', '.join(self.space.names)}; "
                f"got {classes.dtype} of shape {tuple(classes.shape)}"
            )
        if classes.device.type == "cpu":
            outside = (classes.numpy() < 0) | (classes.numpy() >= self.space.sizes)
            if outside.any():
                row, column = np.argwhere(outside)[0]
                factor, value = self.space.factors[column], classes[row, column]
                raise DisentError(f"{factor.name} has classes 0 to {factor.size - 1}, but row {row} has {value}")
        return classes.long()

    def __len__(self) -> int:
        return self.space.count

    def items_in(self, rows: np.ndarray) -> np.ndarray:
        return self.space.classes(rows)

    def rows_of(self, items: np.ndarray) -> np.ndarray:
        return self.space.index(items)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return self.factor_grid.sample(rows, rng)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        return self.render(send(items, device))

    def factors(self, items: np.ndarray) -> np.ndarray:
        return items[:, self._varying]

    def held_out(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        regions = self.factor_grid.regions
        return regions.distinct(rows, rng) if regions else super().held_out(rows, rng)

    def examples(self, rows: int) -> np.ndarray:
        # From the whole grid, so that runs with different distributions show the same images.
        classes = self.space.sample(rows, np.random.default_rng(0))
        classes[0] = self.first_example()
        return classes

    def first_example(self) -> np.ndarray:
        """The classes from which traversals start: the middle of the grid, unless other classes show more."""
        return np.array(self.space.sizes) // 2


def check_renderer_version(name: str, recorded: int, current: int) -> None:
    """A run records the version that drew its images, so that it is never resumed or pooled with other pixels."""
    if recorded != current:
        raise DisentError(
            f"data.renderer_version is {recorded!r}, but this release draws {name} with version {current}, and their "
            f"pixels differ: use the release that made the run, or start a new run with version {current}"
        )


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device. From pinned memory the host does not wait for a GPU's queue."""
    tensor = torch.from_numpy(array)
    return tensor.to(device) if device.type in ("cpu", "mps") else tensor.pin_memory().to(device, non_blocking=True)
