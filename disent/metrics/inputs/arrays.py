"""Turning arrays, tensors, frames and lists into checked columns, without importing torch or pandas."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from disent.errors import DisentError
from disent.metrics.inputs.limits import MAX_BYTES, MAX_MAGNITUDE, MAX_ROWS, MAX_VALUES, check_limit
from disent.metrics.sample import numbered


def as_table(what: str, data: Any) -> Any:
    """A (rows, columns) array or pandas frame. A flat input is one column, and sides of length 1 are dropped."""
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if not hasattr(data, "iloc"):
        data = as_array(what, data)
        if data.ndim and sum(side > 1 for side in data.shape[1:]) <= 1:  # (n, d, 1, 1), as a pooling layer leaves them
            data = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.ndim != 2 or 0 in data.shape:
        found = f"has shape {tuple(data.shape)}" if data.ndim else f"is a single {type(data.item()).__name__}"
        raise DisentError(f"{what} must be an array of (rows, columns) with something in it, but {found}")
    check_size(what, data.shape)
    return data


def check_size(what: str, shape: Sequence[int], itemsize: int = 1) -> None:
    """Needs only the shape, so that it can come before the reading or the copy."""
    advice = "score a random subset of the rows"
    check_limit(what, math.prod(shape[:1]), MAX_ROWS, "rows", advice)
    check_limit(what, math.prod(shape), MAX_VALUES, "values", advice)
    check_limit(what, math.prod(shape) * itemsize, MAX_BYTES, "bytes unpacked", advice)


def as_array(what: str, data: Any) -> np.ndarray:
    check_size(what, getattr(data, "shape", ()))
    if hasattr(data, "toarray"):  # a SciPy sparse matrix
        return data.toarray()
    if hasattr(data, "detach"):  # a torch tensor, perhaps sparse; NumPy has no bfloat16
        data = data.detach().cpu().to_dense()
        return np.asarray(data.float() if data.is_floating_point() and data.element_size() < 4 else data)
    if str(getattr(data, "dtype", "")) == "bfloat16":  # as JAX and safetensors give it
        return np.asarray(data, dtype=np.float32)
    if np.ma.is_masked(data):
        raise DisentError(f"{what} has masked values; drop those rows or fill them")
    if isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        data = [as_array(what, row) for row in data]
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise DisentError(f"the rows of {what} differ in length") from error
    # NumPy turns the numbers in a list like ["square", 0.5] into text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def column_names(what: str, table: Any, given: Sequence[str] | None, prefix: str) -> tuple[str, ...]:
    """The names given, else a frame's own, else numbered ones."""
    count = table.shape[1]
    if given is None:
        if not hasattr(table, "columns") or list(table.columns) == list(range(count)):
            return numbered(prefix, count)
        given = list(table.columns)
    names = tuple(map(str, [given] if isinstance(given, str) else given))
    if len(names) != count:
        raise DisentError(f"{what} has {count} columns but {len(names)} names")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise DisentError(f"{what} has more than one column named {repeated[0]!r}")
    return names


@dataclass(frozen=True)
class Column:
    """One column of a table, which knows where it is for the sake of error messages."""

    what: str
    table: Any
    index: int
    name: str
    rows: np.ndarray | None = None  # the ones to read, if not all

    @property
    def data(self) -> Any:
        rows = slice(None) if self.rows is None else self.rows
        return self.table.iloc[rows, self.index] if hasattr(self.table, "iloc") else self.table[rows, self.index]

    def filled_rows(self) -> np.ndarray:
        """Those whose cell is not NaN, None or blank."""
        array = np.asarray(self.data)
        return np.flatnonzero([not _is_gap(item) for item in array] if array.dtype.kind in "OSUT" else array == array)

    def error(self, problem: str, row: int) -> DisentError:
        row = row if self.rows is None else self.rows[row]
        return DisentError(
            f"{self.what} has {problem} at row {row}, column {self.index} ({self.name}), counting from 0"
        )

    def numbers(self) -> np.ndarray:
        """(rows,) finite float64."""
        array = np.asarray(self.data)
        if array.dtype.kind not in "biufOSU":
            raise DisentError(f"{self.what} must hold real numbers, but column {self.name} holds {array.dtype}")
        try:
            numbers = array.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError):
            row = next(row for row, item in enumerate(array) if not is_number(item))
            raise self.error(f"{str(array[row])!r}, which is not a number,", row) from None
        if not (good := np.abs(numbers) <= MAX_MAGNITUDE).all():
            row = int(good.argmin())
            value = numbers[row]
            problem = "infinity" if np.isinf(value) else f"a magnitude past {MAX_MAGNITUDE:g}"
            raise self.error("NaN or a missing value" if np.isnan(value) else problem, row)
        return numbers

    def respelled(self) -> list[str]:
        """The labels, if they are few, that write the same number as another does: 1.1 and 1.10, or 01 and 1."""
        array = np.asarray(self.data)
        labels = {str(item).strip() for item in array if isinstance(item, str)} if array.dtype.kind in "OUT" else set()
        numbers = {label: float(label) for label in labels if is_number(label) and 2 * len(labels) <= len(array)}
        times = Counter(numbers.values())
        return sorted((label for label in numbers if times[numbers[label]] > 1), key=lambda x: (numbers[x], x))

    def text(self, numeric: bool = False) -> np.ndarray | None:
        """(rows,) labels, or None if the column holds numbers. Unless it is `numeric`, respelled numbers are labels."""
        array = np.asarray(self.data)
        if array.dtype.kind not in "OSUT":
            return None
        if all(map(is_number, array)):
            if numeric or not differ_as_labels(self.respelled()):
                return None
            return np.array([_plain(str(item).strip()) for item in array])
        for row, item in enumerate(array):
            if not isinstance(item, str | bytes):
                raise self.error("a number among text labels", row)
        return np.array([item.decode(errors="backslashreplace") if isinstance(item, bytes) else item for item in array])


def _is_gap(item: Any) -> bool:
    text = item.decode(errors="replace") if isinstance(item, bytes) else str(item)
    return item is None or text.strip() in ("", "nan", "<NA>", "NaT")  # as NumPy and pandas write theirs


def is_number(item: Any) -> bool:
    try:
        float(item)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def differ_as_labels(numbers: Collection[str]) -> bool:
    """Whether two of these write one number in ways that could be meant as two labels.

    >>> [differ_as_labels(pair) for pair in (["1.1", "1.10"], ["01", "1"], ["1", "1.0"], ["-0.0", "0"], ["1", "2"])]
    [True, True, False, False, False]
    """
    return len(set(map(_plain, numbers))) > len(set(map(float, numbers)))


def _plain(number: str) -> str:
    return re.sub(r"^\+|^-(?=0\.?0*$)|\.0*$", "", number)  # programs add these of their own accord


def as_codes(what: str, table: Any, names: Sequence[str]) -> np.ndarray:
    """(rows, columns) finite float64, a copy with each column contiguous."""
    codes = np.empty(table.shape, order="F")
    if hasattr(table, "iloc") and len(set(table.dtypes)) == 1:
        table = table.to_numpy()
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        for start in range(0, len(table), 1024):  # blocks that fit the cache transpose several times faster
            codes[start : start + 1024] = table[start : start + 1024]
        table = codes
    for index, name in enumerate(names):
        codes[:, index] = Column(what, table, index, name).numbers()
    return codes


def as_kl(what: str, kl: Any, count: int) -> np.ndarray:
    table = as_table(what, kl)
    if table.shape != (count, 1):
        raise DisentError(f"{what} must hold one number for each of the {count} codes, not shape {np.shape(kl)}")
    return Column(what, table, 0, "KL").numbers().copy()
