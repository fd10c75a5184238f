"""TIFF files, as tifffile decodes them and as their metadata describes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from disent.data.files.axes import BLOCK, find_axes, to_nchw
from disent.data.files.decoding import StoredArray
from disent.errors import DisentError

_AXES = {"Y": "h", "X": "w", "C": "c", "S": "c"}  # any other, such as time or depth, counts images
_SETS = ("ome", "mmstack", "ndtiff")  # the kinds of series that may span several files
_PILLOW_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


@contextmanager
def open_tiff(file: Path, axes: str | None) -> Iterator[list[StoredArray]]:
    """Its images in order, without thumbnails. If it is one of a set of files, those of the whole set."""
    # Left to itself, tifffile takes all pages to be like the first if a few are.
    with tifffile.TiffFile(file, is_uniform=False) as tiff:
        parts: list[Any] = tiff.series
        if parts[0].kind == "generic":  # it has sorted the pages by size, and would show each as it does the first
            pages = [page.aspage() for page in tiff.pages]
            if len(parts) > 1 or parts[0].is_pyramidal or len(set(map(_look, pages))) > 1:
                parts = [tifffile.TiffPageSeries([page]) for page in pages]
        found: list[StoredArray] = []
        for series in [series for series in parts if not series.keyframe.is_reduced] or parts[:1]:
            if series.kind in _SETS and any(page is None or page.parent is not tiff for page in series):
                found += _scattered(file, series)
            else:
                found.append(_whole(file, series, axes))
        yield found


def _look(page: Any) -> tuple[int, bytes]:
    """Its orientation and its palette."""
    return page.tags.valueof("Orientation", 1), b"" if page.colormap is None else page.colormap.tobytes()


def _whole(file: Path, series: Any, given: str | None) -> StoredArray:
    # Q is an axis with no stated meaning. With two of those the channels may be last, as in any array.
    stated = None if series.axes == "QQYX" else _letters(series.axes)
    axes = find_axes(str(file), series.shape, stated if series.axes in ("YX", "YXS") else given or stated)
    load = partial(series.asarray, out="memmap" if series.nbytes > BLOCK else None)
    return _described(file, series.keyframe, StoredArray(series.shape, axes, load))


def _scattered(file: Path, series: Any) -> Iterator[StoredArray]:
    """The images of a set of files, one by one. One that was never acquired is left out."""
    first, leading = series.keyframe, series.ndim - series.keyframe.ndim
    numbers = np.arange(len(series)).reshape(*series.shape[:leading], 1, 1)
    for channels in to_nchw(numbers, _letters(series.axes[:leading]) + "hw")[:, :, 0, 0].tolist():
        pages = [series[number] for number in channels]
        if all(page is not None for page in pages):
            array = StoredArray((len(pages), *first.shape), "c" + _letters(first.axes), partial(_read_pages, pages))
            files = tuple(file.with_name(page.parent.filename) for page in pages)
            yield _described(file, first, array._replace(files=files))
        elif any(page is not None for page in pages):
            raise DisentError(f"{file} is one of a set of TIFF files, and a channel of one of their images is missing")


def _read_pages(pages: list[Any]) -> np.ndarray:
    planes = []
    for page in pages:
        page.parent.filehandle.open()
        with page.parent.filehandle:
            planes.append(page.asarray())
    return np.stack(planes)


def _letters(axes: str) -> str:
    return "".join(_AXES.get(axis, "n") for axis in axes)


def _described(file: Path, page: Any, array: StoredArray) -> StoredArray:
    """With what its first page says of colours, transparency and orientation."""
    steps: list[Callable[[np.ndarray], np.ndarray]] = []
    samples = array.channels == page.samplesperpixel  # or else several pages are its channels
    model, own = page.photometric, page.samplesperpixel - len(page.extrasamples)
    if model == PHOTOMETRIC.PALETTE:
        if samples:  # the channels of an ImageJ composite have a palette each, which is only for display
            steps.append(partial(_look_up, page.colormap))
    elif model == PHOTOMETRIC.YCBCR and page.compression in _JPEGS:
        pass  # it is decoded to RGB
    elif model in _PILLOW_MODES and page.bitspersample == 8 and own == Image.getmodebands(_PILLOW_MODES[model]):
        steps.append(partial(_to_rgb, _PILLOW_MODES[model]))
    elif model in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        if model == PHOTOMETRIC.MINISWHITE:
            white = {"f": 1, "i": -1}.get(page.dtype.kind, 2**page.bitspersample - 1)
            steps.append(partial(_invert, white, own if samples else array.channels))
        if page.bitspersample < 8:
            steps.append(lambda block: block.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1)))
    else:
        name = f"{page.bitspersample}-bit {getattr(model, 'name', model)}"
        raise DisentError(f"the colours of {file} are {name}, which disent does not read: save it as grey or RGB")
    last = page.extrasamples[-1] if samples and page.extrasamples else None
    if last == EXTRASAMPLE.ASSOCALPHA:
        steps.append(_divide_by_alpha)

    def colours(block: np.ndarray) -> np.ndarray:
        for step in steps:
            block = step(block)
        return block

    alpha = last in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    return array._replace(alpha=alpha, orientation=page.tags.valueof("Orientation", 1), colours=colours)


def _look_up(palette: np.ndarray, block: np.ndarray) -> np.ndarray:
    colours = (palette >> 8).astype(np.uint8).take(block[:, 0], axis=1).swapaxes(0, 1)
    return np.concatenate([colours, block[:, 1:].astype(np.uint8)], axis=1)


def _to_rgb(mode: str, block: np.ndarray) -> np.ndarray:
    (rows, _, height, width), bands = block.shape, Image.getmodebands(mode)
    tall = Image.frombytes(mode, (width, rows * height), block[:, :bands].transpose(0, 2, 3, 1).tobytes())
    colours = np.asarray(tall.convert("RGB")).reshape(rows, height, width, 3).transpose(0, 3, 1, 2)
    return np.concatenate([colours, block[:, bands:]], axis=1)


def _invert(white: int, channels: int, block: np.ndarray) -> np.ndarray:
    inverted = block.copy()
    inverted[:, :channels] = np.int64(white) - block[:, :channels]
    return inverted


def _divide_by_alpha(block: np.ndarray) -> np.ndarray:
    """Premultiplied colours as plain ones, since they are laid over the background later."""
    whole, alpha = block.dtype.kind != "f", block[:, -1:]
    opaque = np.iinfo(block.dtype).max if whole else 1
    colours = block[:, :-1] * float(opaque) / np.where(alpha > 0, alpha, opaque)
    return np.concatenate([(colours.clip(0, opaque) if whole else colours).astype(block.dtype), alpha], axis=1)
