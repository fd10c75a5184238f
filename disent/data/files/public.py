"""The field's published datasets, from a file or by download."""

import math
import sys
import zipfile
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from disent.data.base import GridDataset
from disent.data.files.array_file import ArrayFile
from disent.data.files.cache import CachedImages, as_path, cache_folder, exclusive
from disent.data.files.pixels import Conversion
from disent.data.grid import find_grid
from disent.data.scenes.dataset import CLASS_NAMES, first_scene
from disent.data.sprites.outlines import SHAPES
from disent.errors import DisentError, check_integer, unknown
from disent.factors import Factor, FactorSpace, Kind
from disent.utils.files import atomic
from disent.utils.terminal import say

_DSPRITES = (
    "https://raw.githubusercontent.com/deepmind/dsprites-dataset/master/dsprites_ndarray_co1sh3sc6or40x32y32_64x64"
)
_MPI3D = "https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main"
_MPI3D_SIZES = [(6, 6, 2, 3, 3, 40, 40), (4, 4, 2, 3, 3, 40, 40)]  # both were published, under the same names
_TIMEOUT = 30  # seconds of silence from the server


@dataclass(frozen=True)
class PublicFile:
    url: str
    checksum: str | None = None  # algorithm:hex

    def place(self, cache_dir: str | Path | None) -> Path:
        return cache_folder(cache_dir) / "downloads" / self.url.rpartition("/")[2]

    def fetch(self, cache_dir: str | Path | None, mirror: str | None = None) -> Path:
        """Where the file is in the cache, after downloading it if need be. Under that name it is always whole."""
        path, url = self.place(cache_dir), mirror or self.url
        if not str(url).startswith(("http://", "https://")):
            raise DisentError(f"url must start with http:// or https://, not {url!r}; for a local file use data.path")
        if not path.is_file():
            with exclusive(path):
                if not path.is_file():
                    self._download(url, path)
        return path

    def matches(self, path: Path) -> bool:
        """Whether a file has the published checksum."""
        from pooch import file_hash

        algorithm, _, expected = (self.checksum or "").partition(":")
        return bool(expected) and file_hash(str(path), algorithm) == expected

    def _download(self, url: str, path: Path) -> None:
        from pooch import HTTPDownloader

        say(f"Downloading {url}")
        try:
            with atomic(path) as partial:
                HTTPDownloader(sys.stderr.isatty(), chunk_size=2**18, timeout=_TIMEOUT)(url, partial, None)
                if self.checksum and not self.matches(partial):
                    raise DisentError(f"what arrived does not have the checksum {self.checksum}")
                if path.suffix == ".npz" and not zipfile.is_zipfile(partial):  # such as a proxy's login page
                    raise DisentError("what arrived is not an npz file")
        except (OSError, ValueError) as error:
            raise DisentError(
                f"cannot download {url}: {error}. Get the file another way and save it as {path}, "
                "or point data.path at a copy"
            ) from error


class PublicDataset(GridDataset):
    """A file with one image for each combination of factors. Without a `path` it is downloaded, from `url` if given."""

    title: ClassVar[str]
    files: ClassVar[Mapping[str, PublicFile]]  # by variant; the first is the default
    factor_kinds: ClassVar[Mapping[str, Kind]]
    images_use_rng = False
    _rows: np.ndarray  # for each point of the grid, its row in the cache

    def __init__(
        self,
        path: str | Path | None = None,
        variant: str | None = None,
        url: str | None = None,
        cache_dir: str | Path | None = None,
        **options: Any,
    ) -> None:
        if variant is not None and variant not in list(self.files):
            raise unknown(f"variant of {self.title}", variant, self.files)
        published = self.files[variant or next(iter(self.files))]
        self.path = published.fetch(cache_dir, url) if path is None else as_path("path", path)
        convert = self._open(cache_dir)
        super().__init__(**options)  # before the slow part, so that a mistyped option costs nothing
        self._cached = convert()
        self.shape = self._cached.shape
        names = self.class_names  # they are those of the whole published grid
        self.class_names = {f.name: names[f.name] for f in self.space if len(names.get(f.name, ())) == f.size}

    @abstractmethod
    def _open(self, cache_dir: str | Path | None) -> Callable[[], CachedImages]:
        """Set `space` and `_rows` from what is at `path`, and return what converts its images."""

    def render(self, classes: Tensor) -> Tensor:
        classes = torch.as_tensor(classes)
        return self._cached.images(self._rows[self.space.index(self.check(classes.cpu()).numpy())], classes.device)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        return self._cached.images(self._rows[self.space.index(items)], device)

    def release(self) -> None:
        self._cached.release()

    def fingerprint(self) -> str:
        return self._cached.fingerprint()

    def pool(self, rows: int, rng: np.random.Generator, independent: bool = False) -> np.ndarray:
        return self.factor_grid.distinct(rows, rng, independent)


class _PublicArrays(PublicDataset):
    """Published as one file of arrays."""

    def _open(self, cache_dir: str | Path | None) -> Callable[[], CachedImages]:
        file = ArrayFile(self.path)
        try:
            images = file.image_name(None)
            self.space, self._rows = self._grid(file, file.shapes[images][0])
        except DisentError as error:
            raise DisentError(f"{self.path} is not laid out as {self.title} is: {error}. Try data=file") from error
        return lambda: file.cache(images, Conversion(), cache_dir)

    @abstractmethod
    def _grid(self, file: ArrayFile, rows: int) -> tuple[FactorSpace, np.ndarray]:
        """The grid, and the row that holds each of its points."""

    def _ranked(self, file: ArrayFile, name: str, rows: int, skip: int = 0) -> tuple[FactorSpace, np.ndarray]:
        labels, shape = file.read(name), (rows, skip + len(self.factor_kinds))
        if labels.shape != shape or labels.dtype.kind not in "iuf":
            raise DisentError(f"{name} should be numbers of shape {shape}, not {labels.dtype} of shape {labels.shape}")
        return find_grid(labels[:, skip:], list(self.factor_kinds), list(self.factor_kinds.values()))


class DSpritesFile(_PublicArrays):
    """The official dSprites file (Matthey, Higgins, Hassabis and Lerchner, 2017), as npz or HDF5."""

    title, class_names = "dSprites", {"shape": SHAPES}
    files: ClassVar = {
        "npz": PublicFile(f"{_DSPRITES}.npz", "md5:7da33b31b13a06f4b04a70402ce90c2e"),
        "hdf5": PublicFile(f"{_DSPRITES}.hdf5", "md5:b331c4447a651c44bf5e8ae09022e230"),
    }
    factor_kinds: ClassVar = {
        "shape": "categorical",
        "scale": "ordered",
        "orientation": "periodic",
        "x": "ordered",
        "y": "ordered",
    }

    def __init__(self, path: str | Path | None = None, variant: str | None = "npz", **options: Any) -> None:
        super().__init__(path, variant, **options)

    def _grid(self, file: ArrayFile, rows: int) -> tuple[FactorSpace, np.ndarray]:
        name = "latents/classes" if "latents/classes" in file.shapes else "latents_classes"
        return self._ranked(file, name, rows, skip=1)  # the first column, colour, is constant


class Shapes3D(_PublicArrays):
    """3D Shapes (Burgess and Kim, 2018)."""

    title, class_names = "3D Shapes", CLASS_NAMES
    files: ClassVar = {
        "hdf5": PublicFile(
            "https://storage.googleapis.com/3d-shapes/3dshapes.h5",
            "sha256:0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785",
        )
    }
    factor_kinds: ClassVar = {
        "floor_hue": "periodic",
        "wall_hue": "periodic",
        "object_hue": "periodic",
        "scale": "ordered",
        "shape": "categorical",
        "orientation": "ordered",  # an arc, not a full turn
    }

    def _grid(self, file: ArrayFile, rows: int) -> tuple[FactorSpace, np.ndarray]:
        return self._ranked(file, "labels", rows)

    def first_example(self) -> np.ndarray:
        return first_scene(self.space)


class MPI3D(_PublicArrays):
    """MPI3D (Gondal et al., 2019; CC BY 4.0). It has no labels: the row number and the `sizes` give the factors."""

    title = "MPI3D"
    files: ClassVar = {name: PublicFile(f"{_MPI3D}/mpi3d_{name}.npz") for name in ("toy", "realistic", "real")}
    factor_kinds: ClassVar = {
        "color": "categorical",
        "shape": "categorical",
        "size": "ordered",
        "camera_height": "ordered",
        "background": "categorical",
        "horizontal": "ordered",
        "vertical": "ordered",
    }

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        variant: str | None = "toy",
        sizes: Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        if sizes is not None and (not isinstance(sizes, list | tuple) or len(sizes) != len(self.factor_kinds)):
            raise DisentError(f"sizes must list the number of classes of {', '.join(self.factor_kinds)}, not {sizes}")
        self._layouts = [tuple(check_integer("each of sizes", size) for size in sizes)] if sizes else _MPI3D_SIZES
        super().__init__(path, variant, **options)

    def _grid(self, file: ArrayFile, rows: int) -> tuple[FactorSpace, np.ndarray]:
        for sizes in self._layouts:
            if math.prod(sizes) == rows:
                return FactorSpace(*map(Factor, self.factor_kinds, sizes, self.factor_kinds.values())), np.arange(rows)
        expected = " or ".join(f"{math.prod(sizes):,}" for sizes in self._layouts)
        raise DisentError(f"it has {rows:,} images, not {expected} (data.sizes describes another grid)")
