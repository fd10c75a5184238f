"""Finding and decoding the images in a folder."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from disent.data.files.pixels import Conversion, ImageSource, Ranges, measure, unclear_range
from disent.errors import DisentError
from disent.readers.formats import IMAGE_SUFFIXES
from disent.utils.terminal import say

_FORMATS = ("PNG", "JPEG", "AVIF", "BMP", "GIF", "WEBP", "TIFF", "PPM")  # Pillow hands some others to outside programs
_TEXT = (".csv", ".tsv", ".txt", ".md", ".json", ".yaml")
_DAMAGED_SHOWN = 5
_DECODER = 2  # raise it when the pixels that an image file gives change
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601


def find_images(folder: Path) -> list[str]:
    """Sorted paths relative to the folder, at any depth, without hidden files such as macOS's ._NAME.png."""
    if not folder.is_dir():
        hint = "; for an npz or HDF5 file use data=file" if folder.exists() else ""
        raise DisentError(f"there is no folder {folder}{hint}")

    def refuse(error: OSError) -> None:
        raise DisentError(f"cannot list {error.filename}: {error.strerror}")

    names, seen, runs = [], set(), []
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        parent = Path(root)
        if parent.resolve() in seen or _holds_results(parent, folder):  # a link may lead back up the tree
            runs += [] if parent.resolve() in seen else [parent]
            folders.clear()
            continue
        seen.add(parent.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        names += [(parent.relative_to(folder) / name).as_posix() for name in files if not name.startswith(".")]
    images = sorted(name for name in names if name.lower().endswith(IMAGE_SUFFIXES))
    if not images:
        raise DisentError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
    if runs:
        say(f"Folders of disent's own results are left out: {len(runs):,}, such as {runs[0]}")
    if others := Counter(Path(name).suffix for name in names if not name.lower().endswith(IMAGE_SUFFIXES + _TEXT)):
        counts = ", ".join(f"{count:,} {suffix or 'with no suffix'}" for suffix, count in others.most_common(5))
        say(f"Files of other types are left out: {counts}")
    return images


def _holds_results(path: Path, top: Path) -> bool:
    """Whether this is the folder of a run or a report, whose pictures are not data. The top one may hold both."""

    def is_run(folder: Path) -> bool:
        return (folder / "config.yaml").is_file() and any((folder / n).is_dir() for n in ("checkpoints", "traversals"))

    if path == top:
        return False
    is_report = (path / "runs.csv").is_file() and (path / "summary.csv").is_file()
    return is_run(path) or is_report or (path.name == "traversals" and is_run(path.parent))


def file_images(folder: Path, files: Sequence[Path], size: tuple[int, int] | None, **settings: str) -> ImageSource:
    def channels() -> int:
        """Read every header first: one coloured image makes all RGB, and most damage shows before the slow part."""
        modes, problems = set(), []
        for file in files:
            try:
                with _opened(file) as image:
                    modes.add(image.mode)
            except DisentError as error:
                problems.append(str(error))
        if problems:
            more = f"; and {len(problems) - _DAMAGED_SHOWN:,} more" if len(problems) > _DAMAGED_SHOWN else ""
            raise DisentError("; ".join(problems[:_DAMAGED_SHOWN]) + more)
        return 1 if all(map(_is_grey, modes)) else 3

    def blocks() -> Iterator[np.ndarray]:
        first = None
        for file in files:
            pixels = _decode(file, size)
            first = first or pixels.shape[2:]
            if size is None and pixels.shape[2:] != first:
                raise DisentError(f"{file} has size {pixels.shape[2:]} but {files[0]} has {first}; set data.size")
            yield pixels

    return ImageSource(str(folder), folder, files, {"decoder": _DECODER, **settings}, len(files), channels, blocks)


def read_image(
    source: Path | Image.Image, shape: tuple[int, int, int], conversion: Conversion, among: Sequence[Path] = ()
) -> np.ndarray:
    """One image as bytes of this shape, converted as it would be `among` a folder's."""
    channels, size = shape[0], shape[1:]
    if channels not in (1, 3):
        raise DisentError(f"an image file is grey or RGB, but this data has {channels} channels")
    pixels = _decode(source, size) if isinstance(source, Path) else _pixels(source.copy())
    alone: Ranges = {}
    others: Ranges = {}
    depth = measure(pixels, alone, lambda _: str(source))
    for file in among if depth != "8-bit" and not conversion.pixel_range else ():  # a dim image would be stretched
        measure(_decode(file, None), others, str)
    span = (conversion.ranges(alone) | (conversion.ranges(others) if depth in others else {})).get(depth)
    if depth == "8-bit" and (span is None or span[1] > 255):
        span = 0, 255
    if span is None:
        raise unclear_range(str(source), *alone[depth])
    if channels == 1 and pixels.shape[1] >= 3:
        pixels = np.concatenate([np.einsum("nchw,c->nhw", pixels[:, :3], _LUMA)[:, None], pixels[:, 3:]], axis=1)
    return replace(conversion, size=size).to_bytes(pixels, span, channels, within=False)[0]


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is stored on its side.
        with file.open("rb") as stream, Image.open(stream, formats=_FORMATS) as image:
            yield image
    except Image.UnidentifiedImageError as error:
        raise DisentError(f"{file} is damaged or is not an image") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:  # as Pillow raises them
        raise DisentError(f"cannot read the image {file}: {error}") from error


def _decode(file: Path, size: tuple[int, int] | None) -> np.ndarray:
    """(1, channels, height, width), upright, with alpha last if there is any."""
    with _opened(file) as image:
        if size is not None:
            image.draft(None, (2 * max(size),) * 2)  # a large JPEG decodes several times faster at a fraction
        return _pixels(image)


def _pixels(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if not image.mode.startswith(("I", "F")):
        image = image.convert(("L" if _is_grey(image.mode) else "RGB") + "A" * image.has_transparency_data)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]


def _is_grey(mode: str) -> bool:
    return mode != "P" and Image.getmodebase(mode) == "L"
