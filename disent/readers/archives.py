"""Files of named arrays. Each one's size is checked before it is read, and no Python object is unpickled."""

import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from disent.errors import DisentError, unknown
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, TABLES, file_format, open_unzipped, reading

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


class Archive(dict[str, LazyArray]):
    """A file's arrays by name. A nested one's name has slashes, and a lone one has the file's.

    Only those asked for are read, so a pickle beside them does no harm. A stack of images has no named arrays.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.format = path, file_format(path)
        if self.format in TABLES:
            raise DisentError(f"{path} is not a file of arrays ({', '.join(ARCHIVES)})")
        with reading(path):
            for name, *fields in _READERS[self.format](path) if self.format in ARCHIVES else ():
                self[name] = LazyArray(f"{name!r} in {path}", *fields)
        self.shapes = {name: array.shape for name, array in self.items()}

    def known(self, name: str) -> str:
        if (key := str(name).lstrip("/")) not in self:
            raise unknown(f"array of {self.path}:", name, self)
        return key

    def read(self, name: str) -> np.ndarray:
        return self[self.known(name)].read()

    def distinct(self, names: Iterable[str]) -> list[str]:
        """One of these names for each array, since links can give it several."""
        return list({self[name].address or name: name for name in names}.values())


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type."""
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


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


def _hdf5(path: Path) -> Iterator[tuple]:
    from disent.readers.hdf5 import list_arrays

    return list_arrays(path)


def _idx(path: Path) -> Iterator[tuple]:
    def load() -> np.ndarray:
        with open_unzipped(path) as file:
            return np.frombuffer(file.read(), dtype, offset=4 + 4 * axes).reshape(shape)

    with open_unzipped(path) as file:
        _, _, code, axes = file.read(4)
        shape, dtype = struct.unpack(f">{axes}I", file.read(4 * axes)), np.dtype(_IDX_TYPES[code])
    yield "images" if axes > 2 else "labels", shape, load, dtype


def _matlab(path: Path) -> Iterator[tuple]:
    from scipy.io.matlab import loadmat, varmats_from_mat, whosmat

    def load(name: str, matlab_class: str) -> np.ndarray:
        array = loadmat(path, variable_names=[name], simplify_cells=matlab_class == "cell")[name]
        is_text = matlab_class in ("char", "cell") and all(isinstance(cell, str) for cell in np.ravel(array))
        return np.char.rstrip(np.asarray(array, str)) if is_text else array  # MATLAB pads text with spaces

    def describe(name: str, variable: IO[bytes]) -> tuple[str, tuple, str]:
        if name != "None":
            return whosmat(variable)[0]
        own_name, _, matlab_class, _ = loadmat(variable)[name][0]  # an object, such as a table: `whosmat` fails on it
        return own_name.decode(), (), matlab_class.decode()

    with path.open("rb") as file:
        variables = [describe(name, variable) for name, variable in varmats_from_mat(file) if name]
    for name, shape, matlab_class in variables:
        yield _matlab_array(name, shape, matlab_class, partial(load, name, matlab_class), ("char", "cell"))


def _matlab_hdf5(path: Path) -> Iterator[tuple]:
    from disent.readers.hdf5 import list_matlab_arrays

    return (_matlab_array(*fields) for fields in list_matlab_arrays(path))


def _matlab_array(name: str, shape: tuple, matlab_class: str, load: Callable, text: tuple[str, ...] = ()) -> tuple:
    """MATLAB has no flat arrays, so one row or one column is taken for one."""
    flat = len(shape) == 2 and 1 in shape and matlab_class != "sparse"

    def checked() -> np.ndarray:
        if matlab_class.startswith(("double", "single", "int", "uint", "logical", "sparse", *text)):
            array = load()
            if not array.dtype.hasobject:
                return array.ravel() if flat else array
        raise DisentError(f"{name!r} is a MATLAB {matlab_class}; save numbers, each array as a variable of its own")

    return name, (max(shape),) if flat else tuple(shape), checked


_READERS: dict[str, Callable[[Path], Iterator[tuple]]] = {
    "npy": _npy,
    "npz": _npz,
    "HDF5": _hdf5,
    "torch": _torch,
    "safetensors": _safetensors,
    "idx": _idx,
    "MATLAB": _matlab,
    "MATLAB v7.3": _matlab_hdf5,
}
