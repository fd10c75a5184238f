"""Numba's compiler, with its cache wherever one can be kept."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # as in a container, where neither the package's folder nor a home can be written to
        return numba.njit(function, nogil=True, error_model="numpy")
