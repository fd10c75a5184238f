"""Decoding one image file with the library that reads all of it: Pillow, tifffile, imagecodecs or mrcfile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from disent.data.files.axes import BLOCK, find_axes, in_blocks
from disent.errors import DisentError
from disent.readers.formats import reading, signature

_FORMATS = ("PNG", "JPEG", "AVIF", "BMP", "GIF", "WEBP", "TIFF", "PPM")  # Pillow hands some others to outside programs
_TIFF_AXES = {"Y": "h", "X": "w", "C": "c", "S": "c"}  # any other, such as time or depth, counts images


class StoredArray(NamedTuple):
    """One or more images of one shape."""

    shape: tuple[int, ...]
    axes: str
    load: Callable[[], np.ndarray]
    orientation: int = 1  # as EXIF numbers them

    def blocks(self) -> Iterator[np.ndarray]:
        """(n, channels, height, width) each, upright."""
        flips = {2: [3], 3: [2, 3], 4: [2], 6: [3], 7: [2, 3], 8: [2]}.get(self.orientation, [])
        for block in in_blocks(self.load(), self.axes):
            yield np.flip(block.swapaxes(2, 3) if 5 <= self.orientation <= 8 else block, tuple(flips))


@contextmanager
def open_image(file: Path, size: tuple[int, int] | None, axes: str | None) -> Iterator[list[StoredArray]]:
    """Only the header is read at first. `size` is the size that is wanted, and `axes` are those of a stack."""
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is stored on its side.
    with reading(file), file.open("rb") as stream:
        found = signature(stream)
        if found == "MRC":
            import mrcfile

            with mrcfile.mmap(file) as mrc:
                yield [_stack(file, mrc.data.shape, "nnhw"[-mrc.data.ndim :], axes, lambda: mrc.data)]
        elif found == "TIFF":
            import tifffile

            with tifffile.TiffFile(file) as tiff:
                yield _tiff(file, tiff, stream, axes)
        else:
            yield [_picture(file, stream, size)]


def from_pillow(image: Any, frame: int = 0) -> StoredArray:
    """Grey or RGB, with alpha last if there is any."""
    deep, grey = image.mode.startswith(("I", "F")), image.mode != "P" and Image.getmodebase(image.mode) == "L"
    mode = "L" if deep else ("L" if grey else "RGB") + "A" * image.has_transparency_data

    def load() -> np.ndarray:
        if frame:
            image.seek(frame)
        upright = ImageOps.exif_transpose(image)
        return np.atleast_3d(np.asarray(upright if deep else upright.convert(mode)))

    return StoredArray((image.height, image.width, len(mode)), "hwc", load)


def _picture(file: Path, stream: BufferedReader, size: tuple[int, int] | None) -> StoredArray:
    try:
        image = Image.open(stream, formats=_FORMATS)
    except Image.UnidentifiedImageError as error:
        raise DisentError(f"{file} is damaged or is not an image") from error
    # Pillow cuts 16-bit colour to 8 bits.
    if image.format == "PNG" and (mode := str(image.tile[0].args)) in ("LA;16B", "RGB;16B", "RGBA;16B"):
        from imagecodecs import png_decode

        shape = image.height, image.width, mode.index(";")
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # the PNG's own would decode it
        return StoredArray(shape, "hwc", lambda: png_decode(file.read_bytes()), orientation)
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        shape, start = (image.height, image.width, 3), image.tile[0].offset
        return StoredArray(shape, "hwc", lambda: np.fromfile(file, ">u2", np.prod(shape), offset=start).reshape(shape))
    if size is not None:
        image.draft(None, (2 * max(size),) * 2)  # a large JPEG decodes several times faster at a fraction
    return from_pillow(image)


def _tiff(file: Path, tiff: Any, stream: BufferedReader, axes: str | None) -> list[StoredArray]:
    """Thumbnails are left out. Pillow knows more colour models, and tifffile more depths and axes."""
    first, stacks = tiff.pages.first, [series for series in tiff.series if not series.keyframe.is_reduced]
    if not stacks or (first.photometric not in (1, 2) or first.bitspersample < 8):  # neither grey nor RGB, or bilevel
        image = Image.open(stream, formats=["TIFF"])
        return [from_pillow(image, page.index) for page in tiff.pages if not page.index or not page.aspage().is_reduced]
    if first.samplesperpixel == 1:
        usual = first.dtype in ("u1", "u2", "i2", "i4", "f4")
    else:  # 8-bit RGB, or 8 bits with a declared alpha
        usual = first.dtype == "u1" and first.extrasamples in ((), (1,), (2,))
    if usual and [series.size for series in stacks] == [first.size]:
        return [_picture(file, stream, None)]
    arrays = []
    for series in stacks:
        # Q is an axis with no stated meaning. With two of those the channels may be last, as in any array.
        stated = None if series.axes == "QQYX" else "".join(_TIFF_AXES.get(axis, "n") for axis in series.axes)
        load = partial(series.asarray, out="memmap" if series.nbytes > BLOCK else None)
        stack = _stack(file, series.shape, stated, axes, load)
        arrays.append(stack._replace(orientation=series.keyframe.tags.valueof("Orientation", 1)))
    return arrays


def _stack(file: Path, shape: tuple[int, ...], stated: str | None, given: str | None, load: Callable) -> StoredArray:
    return StoredArray(shape, find_axes(str(file), shape, given or stated), load)
