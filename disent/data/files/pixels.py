"""From pixels in any range, size and set of channels to uint8 images of one shape."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disent.data.files.cache import CachedImages, Writer, cached
from disent.errors import DisentError, check_integer, check_number, unknown
from disent.utils.terminal import progress_bar, say

FITS = ("stretch", "crop", "pad")
_PIECE = 2**21  # values converted at a time; few enough to stay in the processor's cache
_ROUNDING = 1e-3
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601

PixelRange = tuple[float, float]
Ranges = dict[str, PixelRange]  # by depth: 8-bit, 16-bit or floating-point
Layout = tuple[int, bool]  # the number of channels, and whether the file says that the last is transparency


class Piece(NamedTuple):
    """A few images of a source."""

    row: int  # of the first
    pixels: np.ndarray  # (n, channels, height, width)
    alpha: bool  # whether the last channel is transparency

    @property
    def depth(self) -> str:
        return "floating-point" if self.pixels.dtype.kind == "f" else "8-bit" if self.pixels.itemsize == 1 else "16-bit"


class ImageSource(ABC):
    """Images as their file holds them, in order."""

    name: str
    notes: Sequence[str] = ()  # on how they are read; complete once they have been counted
    stacks: Mapping[str, int] = {}  # likewise: the files that hold several images, and how many

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def layouts(self) -> set[Layout]:
        """Those of all its images."""

    @abstractmethod
    def blocks(self) -> Iterator[tuple[np.ndarray, bool]]:
        """(n, channels, height, width) each, and whether the file says that the last channel is transparency."""

    def describe(self, row: int) -> str:
        return f"image {row} (from 0) of {self.name}"

    def measure(self, piece: Piece, extremes: Ranges) -> None:
        """Widen the `extremes` of these images' depth to take them in."""
        row, pixels, _ = piece
        if pixels.dtype.kind not in "biuf":
            raise DisentError(f"images are real numbers, but {self.describe(row)} holds {pixels.dtype}")
        least, most = float(pixels.min()), float(pixels.max())
        if not math.isfinite(least + most):
            row += int(np.isfinite(pixels).all(axis=(1, 2, 3)).argmin())
            raise DisentError(f"{self.describe(row)} has a pixel that is NaN or infinite")
        low, high = extremes.get(piece.depth, (least, most))
        extremes[piece.depth] = min(low, least), max(high, most)


@dataclass(frozen=True)
class Conversion:
    size: tuple[int, int] | None = None  # height, width; None keeps it
    pixel_range: PixelRange | None = None  # the values of black and white; None infers them
    background: float = 0.0  # the grey of padding, and behind transparent pixels
    fit: str = "pad"
    alpha: bool | None = None  # whether the last of 2 or 4 channels is transparency; None believes the file

    @classmethod
    def checked(
        cls, size: Any = None, pixel_range: Any = None, background: Any = 0.0, fit: Any = "pad", alpha: Any = None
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
        if not isinstance(alpha, bool | None):
            raise DisentError(f"data.alpha must be true, false or null, not {alpha!r}")
        return cls(size, pixel_range, check_number("background", background, 0, 1), fit, alpha)

    def cache(
        self, source: ImageSource, path: Path, files: Sequence[Path], cache_dir: str | Path | None, **settings: Any
    ) -> CachedImages:
        """The converted images. `settings` tell their entry from the others of that `path`."""
        return cached(path, files, settings | asdict(self), partial(self._fill, source), cache_dir)

    def channels(self, source: ImageSource, wanted: int | None = None) -> int:
        """How many the converted images have. Grey and colour turn into each other, and mixed they give colour."""
        layouts = source.layouts()
        found = {count if count == wanted else count - self._has_alpha(count, alpha) for count, alpha in layouts}
        if len(needed := found | {wanted or max(found)}) > 1 and needed != {1, 3}:
            problem = f"the model takes {wanted}" if wanted else "all need the same"
            counts = " and ".join(map(str, sorted({count for count, _ in layouts})))
            raise DisentError(f"{source.name} has images of {counts} channels, but {problem}")
        return wanted or max(found)

    def ranges(self, extremes: Ranges) -> Ranges:
        """Black and white for each depth where they are clear. Among deeper images, 8-bit ones run from 0 to 255."""
        found = {depth: span for depth in extremes if (span := self.pixel_range or usual_range(*extremes[depth]))}
        return found | {"8-bit": (0, 255)} if len(extremes) > 1 else found

    def pieces(self, source: ImageSource) -> Iterator[Piece]:
        row = 0
        for block, declared in source.blocks():
            step = max(1, _PIECE // max(block[0].size, max(3, block.shape[1]) * math.prod(self.size or ())))
            for start in range(0, len(block), step):
                yield Piece(row + start, block[start : start + step], self._has_alpha(block.shape[1], declared))
            row += len(block)

    def to_unit(self, piece: Piece, span: PixelRange, channels: int) -> Tensor:
        """(n, channels, height, width) floats in [0, 1]."""
        images = torch.from_numpy(piece.pixels.astype(np.float32)).sub_(span[0]).div_(span[1] - span[0]).clamp_(0, 1)
        if piece.alpha and images.shape[1] != channels:
            images = (images[:, :-1] - self.background).mul_(images[:, -1:]).add_(self.background)
        if (images.shape[1], channels) == (3, 1):
            images = torch.einsum("nchw,c->nhw", images, torch.tensor(_LUMA))[:, None]
        if self.size is not None and self.size != images.shape[2:]:
            images = self._resize(images, self.size)
        return images.expand(-1, channels, -1, -1)

    def to_bytes(self, piece: Piece, span: PixelRange, channels: int) -> np.ndarray:
        pixels = piece.pixels
        plain = pixels.dtype == np.uint8 and pixels.shape[1] == channels and self.size in (None, pixels.shape[2:])
        if plain and (span == (0, 255) or (span == (0, 1) and pixels.max() <= 1)):
            return np.ascontiguousarray(pixels) * np.uint8(255 / span[1])
        return self.to_unit(piece, span, channels).mul(255).round_().byte().numpy()

    def _has_alpha(self, channels: int, declared: bool) -> bool:
        return declared if self.alpha is None else self.alpha and channels in (2, 4)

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
        for count, declared in sorted(source.layouts()):
            if self.alpha is None and declared:
                notes.append(f"Read the last of {count} channels as transparency; if it is data, set data.alpha=false")
            elif self.alpha is None and count in (2, 4):
                notes.append(f"Read all {count} channels as data; if the last is transparency, set data.alpha=true")
        for black, white in set(ranges.values()) - {(0, 1), (0, 255), self.pixel_range}:
            notes.append(f"Read {black} as black and {white} as white; data.pixel_range changes that")
        if ends_in_zeros:
            notes.append(f"Check that {source.name} was written to its end: its last image is all zeros")
        return {"ranges": ranges, "stacks": source.stacks, "notes": notes}

    def _write(self, source: ImageSource, channels: int, writer: Writer, extremes: Ranges) -> bool:
        """Measure every image, and write them for as long as the ranges hold. Return whether the last is all zeros."""
        used: Ranges = {}
        darkest, brightest, first = 255, 0, None
        say(f"Converting {len(source):,} images from {source.name}")
        with progress_bar() as progress:
            for piece in self.pieces(source):
                (row, pixels, _), depth = piece, piece.depth
                if self.size is None and pixels.shape[2:] != (first := first or pixels.shape[2:]):
                    sizes = f"{source.describe(row)} has size {pixels.shape[2:]} but {source.describe(0)} has {first}"
                    raise DisentError(f"{sizes}; set data.size")
                source.measure(piece, extremes)
                ranges = self.ranges(extremes)
                if depth in ranges and used.items() <= ranges.items() and writer.rows == row:
                    writer.add(images := self.to_bytes(piece, used.setdefault(depth, ranges[depth]), channels))
                    if darkest >= brightest:
                        darkest, brightest = min(darkest, images.min()), max(brightest, images.max())
                progress("converting", (row + len(pixels)) / len(source))
        if row + len(pixels) != len(source):
            raise DisentError(f"{source.name} should hold {len(source):,} images, but gave {row + len(pixels):,}")
        for unclear in extremes.keys() - ranges:
            advice = "name them, as in 'data.pixel_range=[{:g},{:g}]'".format(*extremes[unclear])
            raise unclear_range(f"the {unclear} images in {source.name}", *extremes[unclear], advice)
        if writer.rows == len(source) and darkest == brightest:
            low, high = extremes[depth]
            raise DisentError(
                f"every image of {source.name} comes out blank (its values run from {low:g} to {high:g}); check "
                "data.pixel_range and data.alpha, or for black shapes on a transparent ground set data.background=1"
            )
        return not pixels[-1].any()


def range_of_new(source: ImageSource, depth: str, conversion: Conversion, known: Ranges) -> PixelRange:
    """Black and white for new images of one depth: those `known` from a run, if the images fit them.

    For a depth that the run did not have, they are inferred as they would have been.
    """
    span, given, extremes = known.get(depth), conversion.pixel_range, Ranges()
    lit = burnt = 0
    for piece in (piece for piece in conversion.pieces(source) if piece.depth == depth):
        source.measure(piece, extremes)
        if piece.pixels.dtype == np.uint8 and extremes[depth][1] > 1 and span in (None, (0, 255)):
            return 0, 255
        if given and span == given:
            lit, burnt = lit + (piece.pixels > span[0]).sum(), burnt + (piece.pixels > 2 * span[1] - span[0]).sum()
    low, high = extremes[depth]
    usual = usual_range(low, high)
    if span is None:
        if (span := usual if usual == (0, 1) else given or usual) is None:
            raise unclear_range(source.name, low, high, "scale them to run from 0 to 1")
        return range_of_new(source, depth, conversion, {depth: span}) if span == given else span
    black, white = span
    if span == given:  # the user chose to clip some values, but not most, nor to leave one grey
        fits = 2 * burnt <= lit and not 0 < high - low < (white - black) / 255
    else:
        fits = black - _ROUNDING <= low and high <= white + _ROUNDING and (low == high or usual in (None, span))
    if not fits:
        raise DisentError(
            f"the pixels of {source.name} run from {low:g} to {high:g}, but the run read {black:g} as black and "
            f"{white:g} as white: scale them as the run's images were"
        )
    return span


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
