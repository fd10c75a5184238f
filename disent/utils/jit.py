"""Numba's compiler, with its cache wherever one can be kept."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted


def compiled(function: Callable[..., Any]) -> Any:
    # Numba's cache watches only the function's own file. Its files are named after the function, so this watches more.
    function.__qualname__ += "_" + hashlib.sha256(b"".join(_compiled_in(function.__globals__))).hexdigest()[:8]
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # as in a container, where neither the package's folder nor a home can be written to
        return numba.njit(function, nogil=True, error_model="numpy")


def _compiled_in(module: dict[str, Any]) -> Iterator[bytes]:
    """A module's constants, and the files of the kernels that it imports."""
    for value in module.values():
        if isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield pickle.dumps(value)
        elif is_jitted(value) and value.py_func.__globals__ is not module:
            yield Path(inspect.getfile(value.py_func)).read_bytes()
            yield from _compiled_in(value.py_func.__globals__)
