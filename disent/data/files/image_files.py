"""Finding and decoding the images in a folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from disent.data.files.pixels import Source
from disent.errors import DisentError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".pgm", ".ppm", ".pbm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")  # Pillow would hand some others to outside programs
_NAMED = 5  # damaged images in one error


def find_images(folder: Path) -> list[str]:
    """Sorted paths relative to the folder, at any depth, without hidden files such as macOS's ._NAME.png."""
    if not folder.is_dir():
        hint = "; for an npz or HDF5 file use data=file" if folder.exists() else ""
        raise DisentError(f"there is no folder {folder}{hint}")

    def refuse(error: OSError) -> None:
        raise DisentError(f"cannot list {error.filename}: {error.strerror}")

    names, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link back up the tree, or a second way to the same images
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = Path(parent).relative_to(folder)
        names += [(inside / f).as_posix() for f in files if f.lower().endswith(SUFFIXES) and not f.startswith(".")]
    if not names:
        raise DisentError(f"{folder} holds no images ({', '.join(SUFFIXES)})")
    return sorted(names)


def folder_source(folder: Path, files: Sequence[Path], size: tuple[int, int] | None) -> Source:
    """Read every header first: one coloured image makes all RGB, and most damage shows before the slow part."""
    modes, problems = set(), []
    for file in files:
        try:
            with _opened(file) as image:
                modes.add(image.mode)
        except DisentError as error:
            problems.append(str(error))
    if problems:
        more = f"; and {len(problems) - _NAMED:,} more" if len(problems) > _NAMED else ""
        raise DisentError("; ".join(problems[:_NAMED]) + more)
    mixed_depths = len(set(map(_white, modes))) > 1

    def blocks() -> Iterator[np.ndarray]:
        first = None
        for file in files:
            pixels = _decode(file, size, mixed_depths)
            first = first or pixels.shape[2:]
            if size is None and pixels.shape[2:] != first:
                raise DisentError(f"{file} has size {pixels.shape[2:]} but {files[0]} has {first}; set data.size")
            yield pixels

    channels = 1 if all(map(_is_grey, modes)) else 3
    return Source(str(folder), len(files), channels, blocks, lambda row: str(files[row]))


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except Image.UnidentifiedImageError as error:
        raise DisentError(f"{file} is damaged or is not an image") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:  # as Pillow raises them
        raise DisentError(f"cannot read the image {file}: {error}") from error


def _decode(file: Path, size: tuple[int, int] | None, to_unit_range: bool) -> np.ndarray:
    """(1, channels, height, width), upright, with alpha last if there is any."""
    with _opened(file) as image:
        if size is not None:
            image.draft(None, (2 * max(size),) * 2)  # a large JPEG decodes several times faster at a fraction
        ImageOps.exif_transpose(image, in_place=True)
        white = _white(image.mode)
        if white == 255:
            image = image.convert(("L" if _is_grey(image.mode) else "RGB") + "A" * image.has_transparency_data)
        pixels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]
    return pixels / np.float32(white) if to_unit_range else pixels


def _white(mode: str) -> int:
    return 1 if mode == "F" else 65535 if mode.startswith("I") else 255


def _is_grey(mode: str) -> bool:
    return mode != "P" and Image.getmodebase(mode) == "L"
