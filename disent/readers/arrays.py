"""An array in a file, whose shape is known before it is read."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.arrays import as_array, as_table, check_size
from disent.readers.formats import reading

if TYPE_CHECKING:
    from pandas import DataFrame


class LazyArray(NamedTuple):
    what: str  # names it in messages
    shape: tuple[int, ...]
    load: Callable[[], Any]  # gives an array, a tensor, a sparse matrix, or a pandas series or frame
    dtype: np.dtype = np.dtype("f4")
    address: Hashable = None  # where links give one array several names, it is the same under all

    def read(self) -> np.ndarray:
        return self._as_array(self._loaded())

    def table(self) -> "DataFrame":
        """A frame's or a structured array's columns keep their names. Any other's are numbered."""
        from pandas import DataFrame, Series  # slow to import, and images do not need it

        if isinstance(data := self._loaded(), DataFrame | Series):
            return DataFrame(data).reset_index(drop=True)
        array = self._as_array(data)
        return DataFrame(array.ravel() if array.dtype.names else as_table(self.what, array), copy=False)

    def _loaded(self) -> Any:
        if self.dtype.hasobject:
            advice = "save it with .astype(float), or .astype(str) for text"
            raise DisentError(f"{self.what} holds Python objects, and unpickling them could run code; {advice}")
        check_size(self.what, self.shape, self.dtype.itemsize)
        with reading(self.what):
            return self.load()

    def _as_array(self, data: Any) -> np.ndarray:
        with reading(self.what):
            array = as_array(self.what, data)
        if array.dtype.kind == "S":
            return np.char.decode(array, "utf-8", "backslashreplace")
        return array.astype(array.dtype.newbyteorder("="), copy=False)
