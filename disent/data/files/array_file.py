"""A file of arrays whose images are read a block at a time, so that its size does not matter."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from disent.data.files.cache import CachedImages, cached
from disent.data.files.pixels import Conversion, ImageSource, channel_axis
from disent.errors import DisentError, unknown
from disent.readers.archives import hdf5_dataset, npy_header, open_archive
from disent.readers.formats import ARCHIVES, file_format, reading

_BLOCK = 2**24  # bytes read at a time where rows are stored one after another
_LARGEST_BLOCK = 2**28  # and where they are not; two blocks are in memory at once
_IMAGE_NAMES = ("images", "imgs", "image", "x", "data")


class ArrayFile:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise DisentError(f"{path} is a folder; name a file, or for a folder of images use data=folder")
        self.path, self._format = path, file_format(path)
        if self._format not in ARCHIVES:
            raise DisentError(f"{path} is not a file of arrays ({', '.join(ARCHIVES)})")
        self.arrays = open_archive(path, self._format)
        self.shapes = {name: array.shape for name, array in self.arrays.items()}

    def read(self, name: str) -> np.ndarray:
        """A whole array. Only those asked for are read, so a pickle beside them does no harm."""
        return self.arrays[self._known(name)].read()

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
        name = self._known(given)
        channel_axis(f"{name!r} in {self.path}", self.shapes[name])
        return name

    def cache(self, name: str, conversion: Conversion, cache_dir: str | Path | None) -> CachedImages:
        """The images of one array, from the cache."""
        what, shape, _, dtype = self.arrays[name]
        axis = channel_axis(what, shape)
        if dtype.kind not in "biuf":
            found = "Python objects, which are never unpickled" if dtype.hasobject else dtype
            raise DisentError(f"images are numbers, but {what} holds {found}")
        read = {"npy": self._npy_blocks, "npz": self._npy_blocks, "HDF5": self._hdf5_blocks}.get(self._format)

        def blocks() -> Iterator[np.ndarray]:
            with reading(self.path):
                for block in read(name) if read else [self.read(name)]:
                    yield block[:, None] if axis is None else np.moveaxis(block, axis, 1)

        channels = 3 if axis is not None and shape[axis] >= 3 else 1
        source = ImageSource(what, shape[0], channels, blocks, lambda row: f"image {row} (from 0) of {what}")
        settings = {"array": name, **asdict(conversion)}
        return cached(self.path, [self.path], settings, partial(conversion.run, source), cache_dir)

    def _known(self, name: str) -> str:
        if (key := str(name).lstrip("/")) not in self.shapes:
            raise unknown(f"array of {self.path}:", name, self.shapes)
        return key

    def _npy_blocks(self, name: str) -> Iterator[np.ndarray]:
        path = self.path if self._format == "npy" else zipfile.Path(self.path, f"{name}.npy")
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
