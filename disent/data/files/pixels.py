"""From pixels in any range, size and set of channels to uint8 images of one shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from disent.data.files.cache import CachedImages, Writer, cached
from disent.data.files.progress import progress
from disent.errors import DisentError, check_integer, check_number
from disent.utils.terminal import say

_PIECE = 2**21  # values converted at a time; few enough to stay in the processor's cache
_ROUNDING = 1e-3

PixelRange = tuple[float, float]
Ranges = dict[str, PixelRange]  # by depth: 8-bit, 16-bit or floating-point


class ImageSource(NamedTuple):
    name: str
    path: Path
    files: Sequence[Path]
    settings: dict[str, Any]  # what else tells its entry in the cache from the others of that path
    rows: int
    channels: Callable[[], int]  # of the result: 1 or 3
    blocks: Callable[[], Iterator[np.ndarray]]  # (n, 1 to 4, height, width) each; with 2 or 4 the last is alpha

    def describe(self, row: int) -> str:
        return str(self.files[row]) if len(self.files) == self.rows else f"image {row} (from 0) of {self.name}"


@dataclass(frozen=True)
class Conversion:
    size: tuple[int, int] | None = None  # height, width; None keeps it
    pixel_range: PixelRange | None = None  # the values of black and white; None infers them
    background: float = 0.0  # the grey behind transparent pixels

    @classmethod
    def checked(cls, size: Any, pixel_range: Any, background: Any) -> "Conversion":
        if size is not None:
            sides = size if isinstance(size, list | tuple) and len(size) == 2 else (size, size)
            height, width = (check_integer("size (a side, or [height, width])", side) for side in sides)
            check_number("size", max(height, width), 1, 4096)
            size = height, width
        if pixel_range is not None:
            ends = pixel_range if isinstance(pixel_range, list | tuple) else ()
            ends = [check_number("each end of pixel_range", end, -1e30, 1e30) for end in ends]
            if len(ends) != 2 or ends[0] >= ends[1]:
                raise DisentError(f"pixel_range must be [black, white], such as [-1, 1], not {pixel_range}")
            pixel_range = ends[0], ends[1]
        return cls(size, pixel_range, check_number("background", background, 0, 1))

    def cache(self, source: ImageSource, cache_dir: str | Path | None) -> CachedImages:
        return cached(source.path, source.files, source.settings | asdict(self), partial(self._run, source), cache_dir)

    def _run(self, source: ImageSource, writer: Writer) -> None:
        """Convert in one pass if the first images show the range of all, and otherwise in two."""
        extremes: Ranges = {}
        channels = source.channels()
        ranges = self._convert(source, channels, writer, extremes)
        if writer.rows < source.rows:
            writer.restart()
            self._convert(source, channels, writer, extremes)
        for black, white in set(ranges.values()) - {(0, 1), (0, 255), self.pixel_range}:
            say(f"Read {black} as black and {white} as white; data.pixel_range changes that")

    def _convert(self, source: ImageSource, channels: int, writer: Writer, extremes: Ranges) -> Ranges:
        """Read every image, writing them for as long as the ranges hold. Return those that fit them all."""
        used: Ranges = {}
        done, darkest, brightest = 0, 255, 0
        with progress(f"Converting {source.rows:,} images from {source.name}", source.rows, "images") as advance:
            for piece in self._pieces(source):
                depth = measure(piece, extremes, source.describe, done)
                ranges = self.ranges(extremes)
                if depth in ranges and used.items() <= ranges.items() and writer.rows == done:
                    used[depth], (low, high) = ranges[depth], extremes[depth]
                    writer.add(
                        images := self.to_bytes(piece, used[depth], channels, low >= 0 and high <= used[depth][1])
                    )
                    if darkest >= brightest:
                        darkest, brightest = min(darkest, images.min()), max(brightest, images.max())
                done += len(piece)
                advance(len(piece))
        for depth in extremes.keys() - ranges:
            raise unclear_range(f"the {depth} images in {source.name}", *extremes[depth])
        if writer.rows == done and darkest == brightest:
            raise DisentError(
                f"every image of {source.name} comes out blank (its values run from {low:g} to {high:g}); "
                "check data.pixel_range, or for black shapes on a transparent ground set data.background=1"
            )
        if writer.rows == done and not piece[-1].any():
            say(f"Check that {source.name} was written to its end: its last image is all zeros")
        return ranges

    def ranges(self, extremes: Ranges) -> Ranges:
        """Black and white for each depth where they are clear. Among deeper images, 8-bit ones run from 0 to 255."""
        found = {depth: span for depth in extremes if (span := self.pixel_range or usual_range(*extremes[depth]))}
        return found | {"8-bit": (0, 255)} if len(extremes) > 1 else found

    def _pieces(self, source: ImageSource) -> Iterator[np.ndarray]:
        for block in source.blocks():
            step = max(1, _PIECE // max(block[0].size, 3 * math.prod(self.size or ())))
            for start in range(0, len(block), step):
                yield block[start : start + step]

    def to_bytes(self, piece: np.ndarray, span: PixelRange, channels: int, within: bool) -> np.ndarray:
        """(n, 1 to 4, any, any) -> (n, channels, height, width) uint8."""
        resize = self.size not in (None, piece.shape[2:])
        plain = piece.dtype == np.uint8 and piece.shape[1] == channels and within and not resize
        if plain and span in ((0, 1), (0, 255)):
            return np.ascontiguousarray(piece) * np.uint8(255 / span[1])
        images = torch.from_numpy(piece.astype(np.float32)).sub_(span[0]).div_(span[1] - span[0]).clamp_(0, 1)
        if images.shape[1] in (2, 4):
            images = (images[:, :-1] - self.background).mul_(images[:, -1:]).add_(self.background)
        if resize:
            images = F.interpolate(images, self.size, mode="bilinear", antialias=True)
        return images.mul_(255).round_().byte().expand(-1, channels, -1, -1).numpy()


def measure(piece: np.ndarray, extremes: Ranges, describe: Callable[[int], str], first_row: int = 0) -> str:
    """Widen the `extremes` of these images' depth to take them in, and return that depth."""
    least, most = float(piece.min()), float(piece.max())
    if not math.isfinite(least + most):
        row = first_row + int(np.isfinite(piece).all(axis=(1, 2, 3)).argmin())
        raise DisentError(f"{describe(row)} has a pixel that is NaN or infinite")
    depth = "floating-point" if piece.dtype.kind == "f" else "8-bit" if piece.itemsize == 1 else "16-bit"
    low, high = extremes.get(depth, (least, most))
    extremes[depth] = min(low, least), max(high, most)
    return depth


def usual_range(low: float, high: float) -> PixelRange | None:
    """The convention that these extremes point to. Values that fill under a sixteenth of one point to none."""
    if low >= -_ROUNDING and high <= 1 + _ROUNDING:
        return 0, 1
    if -1 - _ROUNDING <= low < -0.5 and high <= 1 + _ROUNDING:
        return -1, 1
    for white in (255, 65535):
        if low >= -_ROUNDING and (white + 1) / 16 < high <= white + _ROUNDING:
            return 0, white
    return None


def unclear_range(name: str, low: float, high: float) -> DisentError:
    return DisentError(
        f"the pixels of {name} run from {low:g} to {high:g}, which leaves black and white unclear; "
        f"name them, as in 'data.pixel_range=[{low:g},{high:g}]'"
    )


def channel_axis(name: str, shape: Sequence[int]) -> int | None:
    """Which axis of an array of images holds the channels: 1, 3, or None if it has no such axis."""
    short = [axis for axis, length in enumerate(shape) if axis and length <= 4]
    if 0 not in shape and (len(shape), short) in ((3, []), (4, [1]), (4, [3])):
        return short[0] if short else None
    raise DisentError(
        f"{name} has shape {tuple(shape)}, but images are (n, height, width), (n, height, width, channels) or "
        "(n, channels, height, width), with 1 to 4 channels and sides of more than 4 pixels"
    )
