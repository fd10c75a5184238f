"""Which axes of an array count its images (n), and which are their channels (c), height (h) and width (w)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from disent.data.files.cache import release
from disent.errors import DisentError
from disent.utils.text import count

BLOCK = 2**24  # bytes read at a time
RESHAPE = "If each row is an image, reshape it to (n, height, width) or (n, height, width, channels)"
_LAYOUTS = ("nhw", "nchw", "nhwc")
_MATLAB_LAYOUTS = ("hwn", "hwcn", *_LAYOUTS)


def check_axes(axes: Any) -> str | None:
    if axes is None or (isinstance(axes, str) and set(axes) <= set("nchw") and axes.count("h") == axes.count("w") == 1):
        return axes
    raise DisentError(
        f"data.axes takes a letter for each axis, such as nhwc: n for images, c for channels, h and w; not {axes!r}"
    )


def find_axes(what: str, shape: Sequence[int], given: str | None = None, matlab: bool = False) -> str:
    """Those `given`. Or else the likeliest: with at most four channels, then square, then with the fewest channels.

    >>> [find_axes("", shape) for shape in [(9, 28, 20), (9, 3, 28, 20), (9, 28, 20, 6), (9, 32, 32, 200)]]
    ['nhw', 'nchw', 'nhwc', 'nhwc']
    """
    problem = f"{what} has shape {tuple(shape)}"
    if given is not None and 0 not in shape:
        if len(given) != len(shape):
            raise DisentError(f"{problem}, but data.axes={given} names {len(given)} axes")
        return given
    ranks: dict[str, tuple[bool, bool, int]] = {}
    for axes in _MATLAB_LAYOUTS if matlab else _LAYOUTS:
        if len(axes) == len(shape) and 0 not in shape:
            _, channels, height, width = as_nchw(shape, axes)
            ranks |= {axes: (channels > 4, height != width, channels)} if min(height, width) > 4 else {}
    best = [axes for axes, rank in ranks.items() if rank == min(ranks.values())]
    if len(shape) == 2:
        raise DisentError(f"{problem}. {RESHAPE}")
    if not best:
        raise DisentError(
            f"{problem}, but images are (n, height, width), (n, height, width, channels) or (n, channels, height, "
            "width), with sides of more than 4 pixels; for another order set data.axes, such as hwn"
        )
    if len(best) > 1 and not matlab:
        raise DisentError(f"{problem}, so its channels may be first or last; set data.axes={' or '.join(best)}")
    return best[0]


def as_nchw(shape: Sequence[int], axes: str) -> tuple[int, ...]:
    """Axes with the same letter are merged.

    >>> as_nchw((5, 2, 3, 8, 9), "ncnhw")
    (15, 2, 8, 9)
    """
    return tuple(math.prod(n for n, axis in zip(shape, axes, strict=True) if axis == letter) for letter in "nchw")


def describe_axes(what: str, shape: Sequence[int], axes: str) -> str:
    rows, channels, height, width = as_nchw(shape, axes)
    found = f"{count(rows, 'image')} of {height} × {width} with {count(channels, 'channel')}"
    return f"Read {what} as {found} (data.axes={axes})"


def to_nchw(array: np.ndarray, axes: str) -> np.ndarray:
    order = sorted(range(len(axes)), key=lambda axis: "nchw".index(axes[axis]))
    return array.transpose(order).reshape(as_nchw(array.shape, axes))


def in_blocks(array: Any, axes: str, step: int | None = None) -> Iterator[np.ndarray]:
    """An array, mapped file or HDF5 dataset as (n, channels, height, width) blocks, of `step` along its first n."""
    if "n" not in axes:
        yield to_nchw(array[()], axes)
        return
    axis = axes.index("n")
    step = step or max(1, BLOCK * array.shape[axis] // array.nbytes)
    for start in range(0, array.shape[axis], step):
        yield to_nchw(array[(*[slice(None)] * axis, slice(start, start + step))], axes)
        release(array)
