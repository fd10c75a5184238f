"""From pixels in any range, size and set of channels to uint8 images of one shape."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disent.data.files.cache import CachedImages, Writer, cached
from disent.errors import DisentError, check_integer, check_number, unknown
from disent.utils.terminal import progress

FITS = ("stretch", "crop", "pad")
_PIECE = 2**21  # values converted at a time; few enough to stay in the processor's cache
_ROUNDING = 1e-3
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601

PixelRange = tuple[float, float]
Ranges = dict[str, PixelRange]  # by depth: 8-bit, 16-bit or floating-point


class ImageSource(ABC):
    """Images as their file holds them, in order."""

    name: str
    notes: Sequence[str] = ()  # on how they are read; complete once they have been counted
    stacks: Mapping[str, int] = {}  # likewise: the files that hold several images, and how many

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def channels(self) -> set[int]:
        """Every number of channels that an image has."""

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """(n, channels, height, width) each."""

    def describe(self, row: int) -> str:
        return f"image {row} (from 0) of {self.name}"

    def measure(self, piece: np.ndarray, first_row: int, extremes: Ranges) -> str:
        """Widen the `extremes` of these images' depth to take them in, and return that depth."""
        if piece.dtype.kind not in "biuf":
            raise DisentError(f"images are real numbers, but {self.describe(first_row)} holds {piece.dtype}")
        least, most = float(piece.min()), float(piece.max())
        if not math.isfinite(least + most):
            row = first_row + int(np.isfinite(piece).all(axis=(1, 2, 3)).argmin())
            raise DisentError(f"{self.describe(row)} has a pixel that is NaN or infinite")
        depth = "floating-point" if piece.dtype.kind == "f" else "8-bit" if piece.itemsize == 1 else "16-bit"
        low, high = extremes.get(depth, (least, most))
        extremes[depth] = min(low, least), max(high, most)
        return depth


@dataclass(frozen=True)
class Conversion:
    size: tuple[int, int] | None = None  # height, width; None keeps it
    pixel_range: PixelRange | None = None  # the values of black and white; None infers them
    background: float = 0.0  # the grey of padding, and behind transparent pixels
    fit: str = "stretch"
    alpha: bool = True  # whether the last of 2 or 4 channels is transparency

    @classmethod
    def checked(
        cls, size: Any = None, pixel_range: Any = None, background: Any = 0.0, fit: Any = "stretch", alpha: Any = True
    ) -> "Conversion":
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
        if fit not in FITS:
            raise unknown("data.fit", fit, FITS)
        if not isinstance(alpha, bool):
            raise DisentError(f"data.alpha must be true or false, not {alpha!r}")
        return cls(size, pixel_range, check_number("background", background, 0, 1), fit, alpha)

    def cache(
        self, source: ImageSource, path: Path, files: Sequence[Path], cache_dir: str | Path | None, **settings: Any
    ) -> CachedImages:
        """The converted images. `settings` tell their entry from the others of that `path`."""
        return cached(path, files, settings | asdict(self), partial(self._fill, source), cache_dir)

    def channels(self, source: ImageSource, wanted: int | None = None) -> int:
        """How many the converted images have. Grey and colour turn into each other, and mixed they give colour."""
        found = {count if count == wanted else count - self._has_alpha(count) for count in source.channels()}
        if len(needed := found | {wanted or max(found)}) > 1 and needed != {1, 3}:
            problem = f"the model takes {wanted}" if wanted else "all need the same"
            counts = " and ".join(map(str, sorted(source.channels())))
            raise DisentError(f"{source.name} has images of {counts} channels, but {problem}")
        return wanted or max(found)

    def ranges(self, extremes: Ranges) -> Ranges:
        """Black and white for each depth where they are clear. Among deeper images, 8-bit ones run from 0 to 255."""
        found = {depth: span for depth in extremes if (span := self.pixel_range or usual_range(*extremes[depth]))}
        return found | {"8-bit": (0, 255)} if len(extremes) > 1 else found

    def range_of_new(self, source: ImageSource, depth: str, inferred: Ranges) -> PixelRange:
        """Black and white for new images of one depth: what a run `inferred`, or else what all of them point to."""
        if depth in inferred:
            return inferred[depth]
        extremes: Ranges = {}
        for row, piece in self.pieces(source):
            source.measure(piece, row, extremes)
        if (span := self.ranges(inferred | extremes).get(depth)) is None:
            raise unclear_range(source.name, *extremes[depth], "scale them to run from 0 to 1")
        return span

    def pieces(self, source: ImageSource) -> Iterator[tuple[int, np.ndarray]]:
        """A few images at a time, each with the row of its first."""
        row = 0
        for block in source.blocks():
            step = max(1, _PIECE // max(block[0].size, max(3, block.shape[1]) * math.prod(self.size or ())))
            for start in range(0, len(block), step):
                yield row + start, block[start : start + step]
            row += len(block)

    def to_unit(self, piece: np.ndarray, span: PixelRange, channels: int) -> Tensor:
        """(n, any, any, any) -> (n, channels, height, width) floats in [0, 1]."""
        images = torch.from_numpy(piece.astype(np.float32)).sub_(span[0]).div_(span[1] - span[0]).clamp_(0, 1)
        if images.shape[1] != channels and self._has_alpha(images.shape[1]):
            images = (images[:, :-1] - self.background).mul_(images[:, -1:]).add_(self.background)
        if (images.shape[1], channels) == (3, 1):
            images = torch.einsum("nchw,c->nhw", images, torch.tensor(_LUMA))[:, None]
        if self.size is not None and self.size != images.shape[2:]:
            images = self._resize(images, self.size)
        return images.expand(-1, channels, -1, -1)

    def to_bytes(self, piece: np.ndarray, span: PixelRange, channels: int) -> np.ndarray:
        plain = piece.dtype == np.uint8 and piece.shape[1] == channels and self.size in (None, piece.shape[2:])
        if plain and (span == (0, 255) or (span == (0, 1) and piece.max() <= 1)):
            return np.ascontiguousarray(piece) * np.uint8(255 / span[1])
        return self.to_unit(piece, span, channels).mul(255).round_().byte().numpy()

    def _has_alpha(self, channels: int) -> bool:
        return self.alpha and channels in (2, 4)

    def _resize(self, images: Tensor, size: tuple[int, int]) -> Tensor:
        """Stretched; or scaled evenly, with the middle cut out to fill the frame or with margins to fit inside it."""
        sides = np.array(images.shape[2:])
        scales, inner = size / sides, np.array(size)
        if self.fit == "crop":
            kept = np.maximum(1, np.round(inner / scales.max())).astype(int)
            (top, left), (bottom, right) = (sides - kept) // 2, (sides + kept) // 2
            images = images[:, :, top:bottom, left:right]
        elif self.fit == "pad":
            inner = np.maximum(1, np.round(sides * scales.min())).astype(int)
        images = F.interpolate(images, inner.tolist(), mode="bilinear", antialias=True)
        height, width = (size - inner).tolist()
        return F.pad(images, (width // 2, width - width // 2, height // 2, height - height // 2), value=self.background)

    def _fill(self, source: ImageSource, writer: Writer) -> dict[str, Any]:
        """Convert in one pass if the first images show the range of all and whether they are binary, else again."""
        extremes: Ranges = {}
        channels, ends_in_zeros = self.channels(source), False
        while writer.rows < len(source):
            writer.restart()
            ends_in_zeros = self._write(source, channels, writer, extremes)
        ranges, notes = self.ranges(extremes), list(source.notes)
        for count in filter(self._has_alpha, source.channels()):
            notes.append(f"Read the last of {count} channels as transparency; if it is data, set data.alpha=false")
        for black, white in set(ranges.values()) - {(0, 1), (0, 255), self.pixel_range}:
            notes.append(f"Read {black} as black and {white} as white; data.pixel_range changes that")
        if ends_in_zeros:
            notes.append(f"Check that {source.name} was written to its end: its last image is all zeros")
        return {"ranges": ranges, "stacks": source.stacks, "notes": notes}

    def _write(self, source: ImageSource, channels: int, writer: Writer, extremes: Ranges) -> bool:
        """Measure every image, and write them for as long as the ranges hold. Return whether the last is all zeros."""
        used: Ranges = {}
        darkest, brightest, first = 255, 0, None
        with progress(f"Converting {len(source):,} images from {source.name}", len(source), "images") as advance:
            for row, piece in self.pieces(source):
                if self.size is None and piece.shape[2:] != (first := first or piece.shape[2:]):
                    sizes = f"{source.describe(row)} has size {piece.shape[2:]} but {source.describe(0)} has {first}"
                    raise DisentError(f"{sizes}; set data.size")
                depth, ranges = source.measure(piece, row, extremes), self.ranges(extremes)
                if depth in ranges and used.items() <= ranges.items() and writer.rows == row:
                    writer.add(images := self.to_bytes(piece, used.setdefault(depth, ranges[depth]), channels))
                    if darkest >= brightest:
                        darkest, brightest = min(darkest, images.min()), max(brightest, images.max())
                advance(len(piece))
        if row + len(piece) != len(source):
            raise DisentError(f"{source.name} should hold {len(source):,} images, but gave {row + len(piece):,}")
        for unclear in extremes.keys() - ranges:
            advice = "name them, as in 'data.pixel_range=[{:g},{:g}]'".format(*extremes[unclear])
            raise unclear_range(f"the {unclear} images in {source.name}", *extremes[unclear], advice)
        if writer.rows == len(source) and darkest == brightest:
            low, high = extremes[depth]
            raise DisentError(
                f"every image of {source.name} comes out blank (its values run from {low:g} to {high:g}); check "
                "data.pixel_range and data.alpha, or for black shapes on a transparent ground set data.background=1"
            )
        return not piece[-1].any()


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


def unclear_range(name: str, low: float, high: float, advice: str) -> DisentError:
    return DisentError(
        f"the pixels of {name} run from {low:g} to {high:g}, which leaves black and white unclear; {advice}"
    )
