"""HDF5 files: plain ones, AnnData's h5ad, and MATLAB's v7.3."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from disent.errors import DisentError

_PLAIN_GROUPS = (None, "anndata", "dict", "raw")  # AnnData's other encodings make one array of a group's datasets


def list_arrays(path: Path) -> Iterator[tuple]:
    """Each array's name, and the fields of its `LazyArray` after the first."""
    with h5py.File(path, "r") as file:
        for name, item in _walk(file, "", ()):
            if isinstance(item, h5py.Dataset):
                text = h5py.check_string_dtype(item.dtype) and item.dtype.hasobject
                dtype = np.dtype("U2") if text else item.dtype
                yield name, item.shape or (), partial(load_dataset, path, item.name), dtype, hash(item)
            elif _is_encoded(item):
                yield name, _encoded_shape(item), partial(_load_encoded, path, item.name), np.dtype("f4"), hash(item)


def list_matlab_arrays(path: Path) -> Iterator[tuple]:
    """Each array's name, its shape and class in MATLAB, and how to load it. The file has the axes in reverse."""
    with h5py.File(path, "r") as file:
        for name, item in _walk(file, "", ()):
            if isinstance(item, h5py.Dataset) and not name.startswith("#"):
                matlab_class = np.str_(np.bytes_(item.attrs.get("MATLAB_class", "double")).decode())
                yield name, item.shape[::-1], matlab_class, partial(lambda name: load_dataset(path, name).T, name)


@contextmanager
def open_dataset(path: Path, name: str) -> Iterator[Any]:
    with h5py.File(path, "r") as file:
        data = _complete(file[name], path)
        yield data.asstr() if h5py.check_string_dtype(data.dtype) else data


def load_dataset(path: Path, name: str) -> Any:
    with open_dataset(path, name) as data:
        return data[()]


def _complete(data: h5py.Dataset, path: Path) -> h5py.Dataset:
    """HDF5 gives zeros for whatever is absent, so only a dataset that is all there is read."""
    what = f"{data.name.lstrip('/')!r} in {path}"
    if data.is_virtual or data.external:
        raise DisentError(f"{what} keeps its data in other files; copy it into this one")
    chunks = data.chunks and math.prod(map(math.ceil, np.divide(data.shape, data.chunks)))
    if data.size and (data.id.get_num_chunks() < chunks if chunks else not data.id.get_storage_size()):
        raise DisentError(f"{what} was created, but all or part of it was never written")
    return data


def _walk(group: h5py.Group, prefix: str, above: tuple[h5py.Group, ...]) -> Iterator[tuple[str, Any]]:
    """Links are followed, unless they lead to another file, to nothing, or back up the tree."""
    for key in group:
        item = None
        with suppress(RuntimeError):  # a link to itself
            item = None if isinstance(group.get(key, getlink=True), h5py.ExternalLink) else group.get(key)
        if item is not None and item.file == group.file and item not in (*above, group):
            yield prefix + key, item
            if isinstance(item, h5py.Group) and (not _is_encoded(item) or "column-order" in item.attrs):
                yield from _walk(item, f"{prefix}{key}/", (*above, group))
                if (index := item.attrs.get("_index", "_index")) != "_index":  # so that it is seen to name the rows
                    yield f"{prefix}{key}/_index", item[index]


def _is_encoded(item: Any) -> bool:
    """A sparse matrix, a frame, or a column with categories or a mask: its parts mean nothing alone."""
    return isinstance(item, h5py.Group) and (item.attrs.get("encoding-type") not in _PLAIN_GROUPS or _is_labels(item))


def _is_labels(group: h5py.Group) -> bool:
    return "codes" in group and "categories" in group


def _encoded_shape(group: h5py.Group) -> tuple[int, ...]:
    if "shape" in group.attrs:
        return tuple(group.attrs["shape"].tolist())
    if "column-order" in group.attrs:
        index = group[group.attrs["_index"]]
        rows = _encoded_shape(index) if isinstance(index, h5py.Group) else index.shape
        return *rows, len(group.attrs["column-order"])
    return getattr(group.get("codes", group.get("values")), "shape", ())


def _load_encoded(path: Path, name: str) -> Any:
    import pandas as pd

    with h5py.File(path, "r") as file:
        for _, part in _walk(group := file[name], "", ()):
            if isinstance(part, h5py.Dataset):
                _complete(part, path)
        if _is_labels(group) and isinstance(group["categories"], h5py.Dataset):  # pandas' own layout: it needs no extra
            codes, categories = (load_dataset(path, f"{name}/{part}") for part in ("codes", "categories"))
            return pd.Series(pd.Categorical.from_codes(codes, categories, bool(group.attrs.get("ordered"))))
        from anndata.io import read_elem

        data = read_elem(group)
    return pd.Series(data) if isinstance(data, pd.api.extensions.ExtensionArray) else data
