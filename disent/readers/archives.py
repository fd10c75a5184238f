"""Files of named arrays. Each one's size is checked before it is read, and no Python object is unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from disent.errors import DisentError, unknown
from disent.metrics.inputs.arrays import as_array, as_table, check_size
from disent.readers.formats import ARCHIVES, file_format, reading

if TYPE_CHECKING:
    from pandas import DataFrame


class LazyArray(NamedTuple):
    what: str  # names it in messages
    shape: tuple[int, ...]
    load: Callable[[], Any]
    dtype: np.dtype = np.dtype("f4")

    def read(self) -> np.ndarray:
        if self.dtype.hasobject:
            advice = "save it with .astype(float), or .astype(str) for text"
            raise DisentError(f"{self.what} holds Python objects, and unpickling them could run code; {advice}")
        check_size(self.what, self.shape, self.dtype.itemsize)
        with reading(self.what, extra="safetensors"):
            array = as_array(self.what, self.load())
        if array.dtype.kind == "S":
            return np.char.decode(array, "utf-8", "backslashreplace")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def table(self) -> "DataFrame":
        """A structured array's fields name its columns. Any other's are numbered."""
        from pandas import DataFrame  # slow to import, and images do not need it

        array = self.read()
        return DataFrame(array.ravel() if array.dtype.names else as_table(self.what, array), copy=False)


class Archive(dict[str, LazyArray]):
    """A file's arrays by name. A nested one's name has slashes, and a lone one has the file's.

    Only those asked for are read, so a pickle beside them does no harm.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.format = path, file_format(path)
        if self.format not in ARCHIVES:
            raise DisentError(f"{path} is not a file of arrays ({', '.join(ARCHIVES)})")
        list_arrays = {"npy": _npy, "npz": _npz, "HDF5": _hdf5, "torch": _torch, "safetensors": _safetensors}
        with reading(path, extra="safetensors"):
            self.update(
                {name: LazyArray(f"{name!r} in {path}", *rest) for name, *rest in list_arrays[self.format](path)}
            )
        self.shapes = {name: array.shape for name, array in self.items()}

    def known(self, name: str) -> str:
        if (key := str(name).lstrip("/")) not in self:
            raise unknown(f"array of {self.path}:", name, self)
        return key

    def read(self, name: str) -> np.ndarray:
        return self[self.known(name)].read()


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type."""
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


@contextmanager
def hdf5_dataset(path: Path, name: str) -> Iterator[Any]:
    """HDF5 gives zeros for whatever is absent, so only a dataset that is all there is opened."""
    import h5py

    with h5py.File(path, "r") as file:
        data = file[name]
        if data.is_virtual or data.external:
            raise DisentError(f"{name!r} in {path} keeps its data in other files; copy it into this one")
        chunks = data.chunks and math.prod(map(math.ceil, np.divide(data.shape, data.chunks)))
        if data.size and (data.id.get_num_chunks() < chunks if chunks else not data.id.get_storage_size()):
            raise DisentError(f"{name!r} in {path} was created, but all or part of it was never written")
        yield data.asstr() if h5py.check_string_dtype(data.dtype) else data


def _npy(path: Path) -> Iterator[tuple]:
    with path.open("rb") as file:
        shape, _, dtype = npy_header(file)
    yield path.stem, shape, partial(np.load, path, allow_pickle=False), dtype


def _npz(path: Path) -> Iterator[tuple]:
    def load(name: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as arrays:
            return arrays[name]

    with zipfile.ZipFile(path) as archive:
        headers = {name[:-4]: npy_header(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
    if {"format", "shape", "data"} <= set(headers) and headers["format"][2].kind in "SU":
        from scipy.sparse import load_npz

        yield path.stem, tuple(load("shape").tolist()), partial(load_npz, path)
    else:
        yield from ((name, shape, partial(load, name), dtype) for name, (shape, _, dtype) in headers.items())


def _hdf5(path: Path) -> Iterator[tuple]:
    import h5py

    def load(name: str) -> Any:
        with hdf5_dataset(path, name) as data:
            return data[()]

    def labels(name: str) -> np.ndarray:
        return np.append(load(f"{name}/categories").astype(str), "")[load(f"{name}/codes")]  # −1 is a missing one

    items: dict[str, Any] = {}
    with h5py.File(path, "r") as file:
        file.visititems(items.__setitem__)  # follows no link to another file
        for name, item in items.items():
            if isinstance(item, h5py.Dataset):
                text = h5py.check_string_dtype(item.dtype) and item.dtype.hasobject
                yield name, item.shape or (), partial(load, name), np.dtype("U2") if text else item.dtype
            elif {f"{name}/codes", f"{name}/categories"} <= set(items):  # AnnData's categorical column
                yield name, item["codes"].shape, partial(labels, name)


def _torch(path: Path) -> Iterator[tuple]:
    import torch

    def walk(name: str, item: Any) -> Iterator[tuple]:
        if isinstance(item, list | tuple) and any(getattr(part, "ndim", 0) > 1 for part in item):
            item = dict(enumerate(item))
        if isinstance(item, dict):
            for key, part in item.items():
                yield from walk(f"{name}/{key}", part)
        else:
            shape = item.shape if torch.is_tensor(item) else (len(item),) if isinstance(item, list | tuple) else ()
            yield name[1:] or path.stem, tuple(shape), lambda: item

    try:
        return walk("", torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    except Exception as error:  # torch's own message suggests unpickling
        advice = "save only tensors, numbers and text, in dicts and lists"
        raise DisentError(f"{path} is damaged, or holds objects whose unpickling could run code; {advice}") from error


def _safetensors(path: Path) -> Iterator[tuple]:
    from safetensors import safe_open

    def load(name: str) -> np.ndarray:
        if file.get_slice(name).get_dtype() == "BF16":
            import ml_dtypes  # noqa: F401 (gives NumPy the type)
        return file.get_tensor(name)

    file = safe_open(path, framework="numpy")
    return ((name, tuple(file.get_slice(name).get_shape()), partial(load, name)) for name in file.keys())  # noqa: SIM118
