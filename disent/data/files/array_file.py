"""A file of arrays whose images are read a block at a time, so that its size does not matter."""

import math
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from disent.data.files.axes import BLOCK, RESHAPE, as_nchw, describe_axes, find_axes, in_blocks, to_nchw
from disent.data.files.cache import CachedImages
from disent.data.files.image_files import UNPACK
from disent.data.files.pixels import Conversion, ImageSource, Layout
from disent.errors import DisentError
from disent.readers.archives import Archive, npy_header
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, STACKS, TABLES, file_format, reading

_LARGEST_BLOCK = 2**28  # bytes, where images are not stored one after another; two blocks are in memory at once
_IMAGE_NAMES = ("images", "imgs", "image", "x", "data")


class ArrayImages(ImageSource):
    """`blocks` takes the axes, and reads the array in parts. Without it, the array is loaded whole."""

    def __init__(
        self,
        array: LazyArray,
        axes: str | None,
        blocks: Callable[[str], Iterator[np.ndarray]] | None = None,
        matlab: bool = False,
        alpha: bool = False,
    ) -> None:
        self.name, self._array, self._blocks, self._alpha = array.what, array, blocks, alpha
        self._axes = find_axes(array.what, array.shape, axes, matlab)
        if array.dtype.kind not in "biuf":
            found = "Python objects, which are never unpickled" if array.dtype.hasobject else array.dtype
            raise DisentError(f"images are numbers, but {array.what} holds {found}")
        self._rows, self._channels = as_nchw(array.shape, self._axes)[:2]
        if axes is None and (matlab or self._channels > 4):
            self.notes = [describe_axes(array.what, array.shape, self._axes)]

    def __len__(self) -> int:
        return self._rows

    def layouts(self) -> set[Layout]:
        return {(self._channels, self._alpha)}

    def blocks(self) -> Iterator[tuple[np.ndarray, bool]]:
        with reading(self.name):
            for block in self._blocks(self._axes) if self._blocks else in_blocks(self._array.read(), self._axes):
                yield block, self._alpha


class ArrayFile(Archive):
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise DisentError(f"{path} is a folder, so use data=folder")
        if file_format(path) in TABLES:  # as is any file with no signature that disent knows
            raise DisentError(f"{path} is not a file of many images ({', '.join(ARCHIVES + STACKS)}). {UNPACK}")
        super().__init__(path)

    def image_name(self, given: str | None) -> str:
        if given is not None:
            return self.known(given)
        found = [name for name, shape in self.shapes.items() if len(shape) >= 3]
        named = [name for name in self.shapes if name.lower() in _IMAGE_NAMES]
        found = self.distinct([name for name in found if name in named] or found or named[:1])
        held = ", ".join(f"{name} {shape}" for name, shape in self.shapes.items()) or "nothing"
        if not found:
            raise DisentError(f"{self.path} has no array of images; it holds {held}. {RESHAPE if self else UNPACK}")
        if len(found) > 1:
            raise DisentError(f"{self.path} has more than one array of images; set data.images_key to one of: {held}")
        return found[0]

    def images(self, name: str, axes: str | None = None) -> ArrayImages:
        npy, hdf5 = partial(self._npy_blocks, name), partial(self._hdf5_blocks, name)
        blocks = {"npy": npy, "npz": npy, "HDF5": hdf5, "MATLAB v7.3": hdf5}.get(self.format)
        return ArrayImages(self[name], axes, blocks, matlab=self.format.startswith("MATLAB"))

    def cache(self, name: str, conversion: Conversion, cache_dir: str | Path | None) -> CachedImages:
        return conversion.cache(self.images(name), self.path, [self.path], cache_dir, array=name)

    def _npy_blocks(self, name: str, axes: str) -> Iterator[np.ndarray]:
        if not axes.startswith("n"):
            yield from in_blocks(self.read(name), axes)
            return
        path = self.path if self.format == "npy" else zipfile.Path(self.path, f"{name}.npy")
        with path.open("rb") as file:
            (rows, *image), fortran, dtype = npy_header(file)
            pixels, beginning = math.prod(image), file.tell()
            step = max(1, (_LARGEST_BLOCK if fortran else BLOCK) // (pixels * dtype.itemsize))
            for start in range(0, rows, step):
                count = min(step, rows - start)
                if not fortran:
                    block = np.frombuffer(file.read(count * pixels * dtype.itemsize), dtype)
                    yield to_nchw(block.reshape(count, *image), axes)
                    continue
                # Stored pixel by pixel, as a transposed array is: each block takes a pass over the whole.
                file.seek(beginning)
                block = np.empty((pixels, count), dtype)
                for pixel in block:
                    pixel[:] = np.frombuffer(file.read(rows * dtype.itemsize), dtype, rows)[start : start + count]
                yield to_nchw(block.reshape(*image[::-1], count).T, axes)

    def _hdf5_blocks(self, name: str, axes: str) -> Iterator[np.ndarray]:
        from disent.readers.hdf5 import open_dataset

        axes = axes if self.format == "HDF5" else axes[::-1]  # MATLAB stores them in reverse
        with open_dataset(self.path, name) as images:
            # A chunk can span thousands of images and is decompressed whole, so blocks follow the chunks.
            axis = axes.find("n")
            row, tall = images.nbytes // images.shape[axis], images.chunks[axis] if images.chunks else 1
            yield from in_blocks(images, axes, max(1, min(tall * max(1, BLOCK // (tall * row)), _LARGEST_BLOCK // row)))
