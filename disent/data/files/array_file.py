"""An npz, npy or HDF5 file whose images are read a block at a time, so that its size does not matter."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from disent.data.files.cache import Store, cached
from disent.data.files.pixels import Conversion, Source, channel_axis
from disent.errors import DisentError, unknown
from disent.readers.archives import open_archive, reading
from disent.readers.formats import file_format

_BLOCK = 2**24  # bytes read at a time where rows are stored one after another
_LARGEST_BLOCK = 2**28  # and where they are not; two blocks are in memory at once
_IMAGE_NAMES = ("images", "imgs", "image", "x", "data")


class ArrayFile:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise DisentError(f"{path} is a folder; name a file, or for a folder of images use data=folder")
        self.path, self._format = path, file_format(path)
        if self._format == "table":
            raise DisentError(f"{path} is not an npz, npy or HDF5 file")
        self._arrays = open_archive(path, self._format)
        with reading(path):
            self.shapes = {name: self._shape(name) for name in self._arrays}

    def read(self, name: str) -> np.ndarray:
        """A whole array. Only those asked for are read, so a pickle beside them does no harm."""
        return self._arrays[self._known(name)]()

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

    def store(self, name: str, conversion: Conversion, cache_dir: str | Path | None) -> Store:
        """The images of one array, from the cache."""
        what, shape = f"{name!r} in {self.path}", self.shapes[name]
        axis = channel_axis(what, shape)

        def blocks() -> Iterator[np.ndarray]:
            with reading(self.path):
                for block in self._hdf5_blocks(name) if self._format == "HDF5" else self._npy_blocks(name):
                    yield block[:, None] if axis is None else np.moveaxis(block, axis, 1)

        channels = 3 if axis is not None and shape[axis] >= 3 else 1
        source = Source(str(self.path), shape[0], channels, blocks, lambda row: f"image {row} (from 0) of {what}")
        settings = {"array": name, **asdict(conversion)}
        return cached(self.path, [self.path], settings, partial(conversion.run, source), cache_dir)

    def _known(self, name: str) -> str:
        if (key := str(name).lstrip("/")) not in self.shapes:
            raise unknown(f"array of {self.path}:", name, self.shapes)
        return key

    def _shape(self, name: str) -> tuple[int, ...]:
        if self._format == "HDF5":
            import h5py

            with h5py.File(self.path, "r") as file:
                return file[name].shape or ()
        with self._stream(name) as (_, shape, _, _):
            return shape

    @contextmanager
    def _stream(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype]]:
        """The array's bytes, its shape, whether it is in Fortran order, and its type."""
        if self._format == "npy":
            file: IO[bytes] = self.path.open("rb")
        else:
            with zipfile.ZipFile(self.path) as archive:  # a member keeps its archive's file open
                file = archive.open(f"{name}.npy")
        with file:
            header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            yield file, *header(file)

    def _npy_blocks(self, name: str) -> Iterator[np.ndarray]:
        with self._stream(name) as (file, (rows, *image), fortran, dtype):
            self._check_type(name, dtype)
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
        import h5py

        with h5py.File(self.path, "r") as file:
            images = file[name]
            self._check_type(name, images.dtype)
            if images.is_virtual or images.external:
                raise DisentError(f"{name!r} in {self.path} keeps its data in other files, whose changes go unseen")
            # A chunk can span thousands of rows and is decompressed whole, so blocks follow the chunks.
            row, tall = math.prod(images.shape[1:]) * images.dtype.itemsize, images.chunks[0] if images.chunks else 1
            step = max(1, min(tall * max(1, _BLOCK // (tall * row)), _LARGEST_BLOCK // row))
            for start in range(0, len(images), step):
                yield images[start : start + step]

    def _check_type(self, name: str, dtype: np.dtype) -> None:
        if dtype.kind not in "biuf":
            found = "Python objects, which are never unpickled" if dtype.hasobject else dtype
            raise DisentError(f"images are numbers, but {name!r} in {self.path} holds {found}")
