"""Finding and decoding the images in a folder."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from disent.data.files.cache import Writer
from disent.data.files.pixels import Conversion, ImageSource, PixelRange, unclear_range, usual_range
from disent.errors import DisentError
from disent.utils.terminal import say

SUFFIXES = tuple(f".{name}" for name in "png jpg jpeg jpe jfif avif bmp gif webp tif tiff pgm ppm pbm pnm".split())  # noqa: SIM905
_FORMATS = ("PNG", "JPEG", "AVIF", "BMP", "GIF", "WEBP", "TIFF", "PPM")  # Pillow hands some others to outside programs
_TEXT = (".csv", ".tsv", ".txt", ".md", ".json", ".yaml")
_DAMAGED_SHOWN = 5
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
    images = sorted(name for name in names if name.lower().endswith(SUFFIXES))
    if not images:
        raise DisentError(f"{folder} holds no images ({', '.join(SUFFIXES)})")
    if runs:
        say(f"Folders of disent's own results are left out: {len(runs):,}, such as {runs[0]}")
    if others := Counter(Path(name).suffix for name in names if not name.lower().endswith(SUFFIXES + _TEXT)):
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


def convert_folder(folder: Path, files: Sequence[Path], conversion: Conversion, writer: Writer) -> None:
    """Read every header first: one coloured image makes all RGB, and most damage shows before the slow part."""
    modes, problems, size = [], [], conversion.size
    for file in files:
        try:
            with _opened(file) as image:
                modes.append(image.mode)
        except DisentError as error:
            problems.append(str(error))
    if problems:
        more = f"; and {len(problems) - _DAMAGED_SHOWN:,} more" if len(problems) > _DAMAGED_SHOWN else ""
        raise DisentError("; ".join(problems[:_DAMAGED_SHOWN]) + more)
    depths, ranges = list(map(_depth, modes)), {}
    if len(set(depths)) > 1:  # each depth has its own black and white
        ranges = {"8-bit": (0.0, 255.0)}
        for depth in sorted(set(depths) - {"8-bit"}):
            deep = [file for file, found in zip(files, depths, strict=True) if found == depth]
            ranges[depth] = conversion.pixel_range or _infer_range(f"the {depth} images in {folder}", deep)
        conversion = replace(conversion, pixel_range=(0, 1))

    def blocks() -> Iterator[np.ndarray]:
        first = None
        for file, depth in zip(files, depths, strict=True):
            pixels = _decode(file, size)
            first = first or pixels.shape[2:]
            if size is None and pixels.shape[2:] != first:
                raise DisentError(f"{file} has size {pixels.shape[2:]} but {files[0]} has {first}; set data.size")
            if ranges:
                black, white = ranges[depth]
                pixels = (pixels.astype(np.float32) - black) / (white - black)
            yield pixels

    channels = 1 if all(map(_is_grey, set(modes))) else 3
    conversion.run(ImageSource(str(folder), len(files), channels, blocks, lambda row: str(files[row])), writer)


def read_image(
    source: Path | Image.Image, shape: tuple[int, int, int], conversion: Conversion, among: Sequence[Path] = ()
) -> np.ndarray:
    """One image as bytes of this shape, converted as it would be `among` a folder's."""
    channels, size = shape[0], shape[1:]
    if channels not in (1, 3):
        raise DisentError(f"an image file is grey or RGB, but this data has {channels} channels")
    pixels = _decode(source, size) if isinstance(source, Path) else _pixels(source.copy())
    if not np.isfinite(pixels).all():
        raise DisentError(f"{source} has a pixel that is NaN or infinite")
    span = conversion.pixel_range
    if span is None and pixels.dtype != np.uint8 and (deep := [file for file in among if _is_deep(file)]):
        span = _infer_range("the run's images", deep)  # a dim image alone would be stretched
    span = span or usual_range(pixels.min(), pixels.max())
    if pixels.dtype == np.uint8 and (span is None or span[1] > 255):
        span = 0, 255
    if span is None:
        raise unclear_range(str(source), pixels.min(), pixels.max())
    if channels == 1 and pixels.shape[1] >= 3:
        pixels = np.concatenate([np.einsum("nchw,c->nhw", pixels[:, :3], _LUMA)[:, None], pixels[:, 3:]], axis=1)
    return replace(conversion, size=size).to_bytes(pixels, span, channels, within=False)[0]


def _is_deep(file: Path) -> bool:
    with _opened(file) as image:
        return _depth(image.mode) != "8-bit"


def _infer_range(name: str, files: Sequence[Path]) -> PixelRange:
    extremes = np.array([(pixels.min(), pixels.max()) for pixels in (_decode(file, None) for file in files)], float)
    if (found := usual_range(extremes.min(), extremes.max())) is None:
        raise unclear_range(name, extremes.min(), extremes.max())
    return found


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
    if _depth(image.mode) == "8-bit":
        image = image.convert(("L" if _is_grey(image.mode) else "RGB") + "A" * image.has_transparency_data)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]


def _depth(mode: str) -> str:
    return "floating-point" if mode == "F" else "16-bit" if mode.startswith("I") else "8-bit"


def _is_grey(mode: str) -> bool:
    return mode != "P" and Image.getmodebase(mode) == "L"
