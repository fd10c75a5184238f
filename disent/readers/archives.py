"""Arrays in npy, npz and HDF5 files. Each one's size is checked before it is read, and nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from disent.errors import DisentError
from disent.metrics.inputs.limits import MAX_BYTES, check_limit
from disent.readers.formats import Format, refusal

Archive = dict[str, Callable[[], np.ndarray]]  # name -> a function that reads it, so unused arrays cost nothing

_DAMAGE = (ValueError, OSError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def open_archive(path: Path, kind: Format) -> Archive:
    with reading(path):
        if kind == "npy":
            return {path.stem: partial(_read_npy, path)}
        if kind == "npz":
            return {name.removesuffix(".npy"): partial(_read_npz, path, name) for name in _npz_names(path)}
        return {name: partial(_read_hdf5, path, name) for name in _hdf5_names(path)}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DisentError:
        raise
    except _DAMAGE as error:
        raise DisentError(f"cannot read {path}, which may be damaged or cut short: {error}") from error


def _check_size(what: str, size: int) -> None:
    check_limit(what, size, MAX_BYTES, "bytes unpacked", "save a random subset of the rows")


def _read_array(file: IO[bytes], what: str) -> np.ndarray:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise DisentError(
            f"{what} holds Python objects, and unpickling them could run code; save it with .astype(float), "
            "or .astype(str) for text"
        )
    _check_size(what, math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_npy(path: Path) -> np.ndarray:
    with reading(path), path.open("rb") as file:
        return _read_array(file, str(path))


def _npz_names(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith(".pkl") for name in names):
        raise refusal(path, "a torch file, which is a pickle and can run code when loaded")
    if "xl/workbook.xml" in names:
        raise refusal(path, "an Excel workbook")
    return [name for name in names if name.endswith(".npy")]


def _read_npz(path: Path, name: str) -> np.ndarray:
    with reading(path), zipfile.ZipFile(path) as archive, archive.open(name) as file:
        return _read_array(file, f"{name.removesuffix('.npy')!r} in {path}")


def _hdf5_names(path: Path) -> list[str]:
    import h5py

    names: list[str] = []
    with h5py.File(path, "r") as file:  # `visititems` follows no link to another file
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
    return names


def _read_hdf5(path: Path, name: str) -> np.ndarray:
    import h5py

    what = f"{name!r} in {path}"
    with reading(path), h5py.File(path, "r") as file:
        dataset: Any = file[name]
        if dataset.is_virtual or dataset.external:  # a source that is missing would be read as zeros
            raise DisentError(f"{what} keeps its data in other files; copy it into this one")
        _check_size(what, (dataset.size or 0) * dataset.dtype.itemsize)
        if dataset.size and not dataset.id.get_storage_size():
            raise DisentError(f"{what} was created but never written")
        return np.asarray(dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()])
