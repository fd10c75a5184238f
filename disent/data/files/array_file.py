"""A file of arrays whose images are read a block at a time, so that its size does not matter."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from disent.data.files.cache import CachedImages
from disent.data.files.pixels import Conversion, ImageSource, channel_axis
from disent.errors import DisentError
from disent.readers.archives import Archive, hdf5_dataset, npy_header
from disent.readers.formats import reading

_BLOCK = 2**24  # bytes read at a time where rows are stored one after another
_LARGEST_BLOCK = 2**28  # and where they are not; two blocks are in memory at once
_IMAGE_NAMES = ("images", "imgs", "image", "x", "data")


class ArrayFile(Archive):
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise DisentError(f"{path} is a folder; name a file, or for a folder of images use data=folder")
        super().__init__(path)

    def image_name(self, given: str | None) -> str:
        if given is None:
            found = [name for name, shape in self.shapes.items() if len(shape) >= 3]
            named = [name for name in self.shapes if name.lower() in _IMAGE_NAMES]
            found = [name for name in found if name in named] or found or named[:1]
            if len(found) != 1:
                raise DisentError(
                    f"{self.path} has {'more than one' if found else 'no'} array of images; set data.images_key to "
                    f"one of: {', '.join(f'{name} {shape}' for name, shape in self.shapes.items()) or '(it is empty)'}"
                )
            given = found[0]
        name = self.known(given)
        channel_axis(f"{name!r} in {self.path}", self.shapes[name])
        return name

    def cache(self, name: str, conversion: Conversion, cache_dir: str | Path | None) -> CachedImages:
        return conversion.cache(self.images(name), cache_dir)

    def images(self, name: str) -> ImageSource:
        what, shape, _, dtype = self[name]
        axis = channel_axis(what, shape)
        if dtype.kind not in "biuf":
            found = "Python objects, which are never unpickled" if dtype.hasobject else dtype
            raise DisentError(f"images are numbers, but {what} holds {found}")
        read = {"npy": self._npy_blocks, "npz": self._npy_blocks, "HDF5": self._hdf5_blocks}.get(self.format)

        def blocks() -> Iterator[np.ndarray]:
            with reading(self.path):
                for block in read(name) if read else [self.read(name)]:
                    yield block[:, None] if axis is None else np.moveaxis(block, axis, 1)

        channels = 3 if axis is not None and shape[axis] >= 3 else 1
        return ImageSource(what, self.path, [self.path], {"array": name}, shape[0], lambda: channels, blocks)

    def _npy_blocks(self, name: str) -> Iterator[np.ndarray]:
        path = self.path if self.format == "npy" else zipfile.Path(self.path, f"{name}.npy")
        with path.open("rb") as file:
            (rows, *image), fortran, dtype = npy_header(file)
            pixels, beginning = math.prod(image), file.tell()
            step = max(1, (_LARGEST_BLOCK if fortran else _BLOCK) // (pixels * dtype.itemsize))
            for start in range(0, rows, step):
                count = min(step, rows - start)
                if not fortran:
                    yield np.frombuffer(file.read(count * pixels * dtype.itemsize), dtype).reshape(count, *image)
                    continue
                # Stored pixel by pixel, as a transposed array is: each block takes a pass over the whole.
                file.seek(beginning)
                block = np.empty((pixels, count), dtype)
                for pixel in block:
                    pixel[:] = np.frombuffer(file.read(rows * dtype.itemsize), dtype, rows)[start : start + count]
                yield block.reshape(*image[::-1], count).T

    def _hdf5_blocks(self, name: str) -> Iterator[np.ndarray]:
        with hdf5_dataset(self.path, name) as images:
            # A chunk can span thousands of rows and is decompressed whole, so blocks follow the chunks.
            row, tall = math.prod(images.shape[1:]) * images.dtype.itemsize, images.chunks[0] if images.chunks else 1
            step = max(1, min(tall * max(1, _BLOCK // (tall * row)), _LARGEST_BLOCK // row))
            for start in range(0, len(images), step):
                yield images[start : start + step]
