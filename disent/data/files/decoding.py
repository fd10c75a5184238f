"""Decoding one image file with the library that reads all of it: Pillow, imagecodecs or mrcfile. See also `tiffs`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from disent.data.files.axes import as_nchw, find_axes, in_blocks
from disent.errors import DisentError
from disent.readers.formats import refuse_scans

_FORMATS = ("PNG", "AVIF", "BMP", "GIF", "WEBP", "PPM")  # Pillow hands some others to outside programs
_IMOD = int.from_bytes(b"IMOD", "little")


class StoredArray(NamedTuple):
    """One or more images of one shape."""

    shape: tuple[int, ...]
    axes: str
    load: Callable[[], np.ndarray]
    alpha: bool = False  # whether the file says that the last channel is transparency
    orientation: int = 1  # as EXIF numbers them
    colours: Callable[[np.ndarray], np.ndarray] = np.asarray  # from a block as it is stored to grey or RGB
    files: tuple[Path, ...] = ()  # for an image in a set of files, those that hold its channels

    @property
    def rows(self) -> int:
        return as_nchw(self.shape, self.axes)[0]

    @property
    def channels(self) -> int:
        return self.colours(np.zeros((1, as_nchw(self.shape, self.axes)[1], 1, 1), np.uint8)).shape[1]

    def blocks(self) -> Iterator[np.ndarray]:
        """(n, channels, height, width) each, upright."""
        flips = {2: [3], 3: [2, 3], 4: [2], 6: [3], 7: [2, 3], 8: [2]}.get(self.orientation, [])
        for block in map(self.colours, in_blocks(self.load(), self.axes)):
            yield np.flip(block.swapaxes(2, 3) if 5 <= self.orientation <= 8 else block, tuple(flips))


def from_pillow(image: Any) -> StoredArray:
    """Grey or RGB, with alpha last if there is any."""
    deep, grey = image.mode.startswith(("I", "F")), image.mode != "P" and Image.getmodebase(image.mode) == "L"
    mode = ("L" if deep or grey else "RGB") + "A" * image.has_transparency_data

    def load() -> np.ndarray:
        upright = ImageOps.exif_transpose(image)
        pixels = np.atleast_3d(np.asarray(upright if deep else upright.convert(mode)))
        if deep and image.has_transparency_data:  # one value stands for clear
            return np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
        return pixels

    return StoredArray((image.height, image.width, len(mode)), "hwc", load, image.has_transparency_data)


def read_picture(file: Path, stream: BufferedReader, size: tuple[int, int] | None) -> StoredArray:
    """Only the header is read at first. `size` is the size that is wanted."""
    if stream.peek(2).startswith(b"\xff\xd8"):
        return _jpeg(file, stream, size)
    try:
        image = Image.open(stream, formats=_FORMATS)
    except Image.UnidentifiedImageError as error:
        refuse_scans(file)
        raise DisentError(f"{file} is damaged, or is not a picture in a format that disent reads") from error
    except Image.DecompressionBombError as error:
        raise DisentError(f"{file} has too many pixels to decode safely: shrink it") from error
    # Pillow cuts 16-bit colour to 8 bits.
    if image.format == "PNG" and (mode := str(image.tile[0].args)) in ("LA;16B", "RGB;16B", "RGBA;16B"):
        from imagecodecs import png_decode

        shape = image.height, image.width, mode.index(";") + ("transparency" in image.info)
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # the PNG's own would decode it
        return StoredArray(shape, "hwc", lambda: png_decode(file.read_bytes()), shape[2] != 3, orientation)
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        shape, start = (image.height, image.width, 3), image.tile[0].offset
        return StoredArray(shape, "hwc", lambda: np.fromfile(file, ">u2", np.prod(shape), offset=start).reshape(shape))
    return from_pillow(image)


def _jpeg(file: Path, stream: BufferedReader, size: tuple[int, int] | None) -> StoredArray:
    """It can be decoded at a fraction of its size, so Pillow's limit on pixels is applied to that."""
    image = JpegImagePlugin.JpegImageFile(stream)
    if size is not None:
        image.draft(None, (2 * max(size),) * 2)
    if Image.MAX_IMAGE_PIXELS and image.width * image.height > 2 * Image.MAX_IMAGE_PIXELS:
        raise DisentError(f"{file} has too many pixels to decode whole: shrink it, or set a smaller data.size")
    return from_pillow(image)


@contextmanager
def open_mrc(file: Path, axes: str | None) -> Iterator[StoredArray]:
    import mrcfile

    # Many programs write headers with a slip that does no harm, such as a missing stamp.
    with warnings.catch_warnings(action="ignore"):
        mrc = mrcfile.mmap(file, permissive=True)
    with mrc:
        if (data := mrc.data) is None:
            raise DisentError(f"{file} is cut short, or has a mode of MRC that mrcfile does not read")
        stamp, flags = np.frombuffer(mrc.header.tobytes(), mrc.header.dtype["mode"], 2, offset=152)
        if data.dtype == np.int8 and stamp == _IMOD and not flags & 1:  # IMOD's mark for unsigned bytes
            data = data.view(np.uint8)
        yield StoredArray(data.shape, find_axes(str(file), data.shape, axes or "nnhw"[-data.ndim :]), lambda: data)
