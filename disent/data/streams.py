"""Every image in order, a batch at a time and under its name: a dataset's own, or new ones prepared as those were."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from disent.data.base import Dataset
from disent.data.files.array_file import ArrayFile, ArrayImages
from disent.data.files.axes import in_blocks
from disent.data.files.custom import OwnImages
from disent.data.files.decoding import from_pillow
from disent.data.files.image_files import FileImages, find_images, image_names
from disent.data.files.pixels import Conversion, ImageSource, PixelRange, Ranges, unclear_range, usual_range
from disent.data.torch_dataset import TorchDataset, as_dataset, build_dataset, build_nested, require_unit_range
from disent.data.torch_items import seeded, split_item
from disent.errors import DisentError
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, IMAGE_SUFFIXES, file_format
from disent.utils.components import UNSAVED, resolve
from disent.utils.terminal import say
from disent.utils.text import count

_VALUES_AT_ONCE = 2**21

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class ImageStream:
    name: str  # short, for captions
    rows: int
    pieces: Callable[[], Iterable[Tensor]]  # (any, channels, height, width) floats on the CPU
    file_names: Sequence[str] | None = None
    unseen: np.ndarray | None = None  # (rows,) whether each was held out of training; None for new images

    @property
    def identity(self) -> tuple[str, Sequence[Any]]:
        """The name and the values of the column that says which image a row is."""
        return ("row", range(self.rows)) if self.file_names is None else ("file", self.file_names)

    def batches(self, size: int) -> Iterator[Tensor]:
        waiting: list[Tensor] = []
        rows = 0
        for piece in self.pieces():
            waiting.append(piece)
            if (rows := rows + len(piece)) >= size:
                images, rows = torch.cat(waiting), rows % size
                yield from images[: len(images) - rows].split(size)
                waiting = [images[len(images) - rows :]]
        if rows:
            yield torch.cat(waiting)


def all_images(dataset: Dataset) -> ImageStream:
    """A dataset's images in its own order, held-out ones too."""
    if not isinstance(dataset, Sized):
        raise DisentError(f"{type(dataset).__name__} has no length, so its images cannot be listed: give some images")
    rows, step = len(dataset), max(1, _VALUES_AT_ONCE // int(np.prod(dataset.shape)))

    def pieces() -> Iterator[Tensor]:
        rng = np.random.default_rng(0)
        for start in range(0, rows, step):
            yield dataset.images(dataset.items_in(np.arange(start, min(start + step, rows))), rng, torch.device("cpu"))
            dataset.release()

    unseen = dataset.unseen(dataset.items_in(np.arange(rows)))
    return ImageStream(dataset.short_name or type(dataset).__name__, rows, pieces, dataset.file_names, unseen)


def open_images(images: Any, like: Dataset | Mapping[str, Any] | None, shape: Shape) -> ImageStream:
    """New images for a model that takes `shape`, prepared as those of the dataset or the `data` config `like` were.

    They are a folder, a file, an array or tensor, a Pillow image, or a dataset. Nothing is written to the cache.
    """
    return _stream(images, _Preparation.of(like), shape)


@dataclass
class _Preparation:
    conversion: Conversion = field(default_factory=Conversion)
    ranges: Ranges = field(default_factory=dict)  # what the run read as black and white
    in_bytes: bool = False  # whether the run's images were rounded to 8 bits
    axes: str | None = None
    images_key: str | None = None
    transform: Callable[[Image.Image], Any] | None = None

    @classmethod
    def of(cls, like: Dataset | Mapping[str, Any] | None) -> "_Preparation":
        if isinstance(like, OwnImages):
            return cls(like.conversion, like.ranges, True, like.axes, getattr(like, "images_key", None))
        if isinstance(like, TorchDataset):
            return cls(transform=like.transform)
        if not isinstance(like, Mapping) or UNSAVED in like:
            return cls()
        if not issubclass(target := resolve("data", like, torch.utils.data.Dataset), OwnImages):
            if target.__module__.startswith("torchvision.datasets"):
                return cls(transform=build_nested(like.get("transform")))
            return cls.of(like.get("dataset"))  # that a Subset or a TorchDataset wraps
        try:
            return cls.of(build_dataset(like))
        except DisentError as error:
            if like.get("pixel_range") is None:
                say(f"warning: black and white are taken from the new images, since the run's cannot be read: {error}")
        settings = {"size": 64} | {key.name: like[key.name] for key in fields(Conversion) if key.name in like}
        return cls(Conversion.checked(**settings), {}, True, like.get("axes"), like.get("images_key"))


def _stream(images: Any, how: _Preparation, shape: Shape) -> ImageStream:
    if not isinstance(images, str | os.PathLike | np.ndarray | Tensor | Image.Image):
        return _dataset_stream(as_dataset(images), how, shape)
    name, source, files = _source(images, how, shape)
    _check_channels(name, source.channels(), how.conversion, shape[0])
    for note in source.notes:
        say(note)

    def pieces() -> Iterator[Tensor]:
        prepare, ranges, extremes = _preparer(name, how, shape, how.transform), dict(how.ranges), Ranges()
        for row, piece in replace(how.conversion, size=shape[1:]).pieces(source):
            if (depth := source.measure(piece, row, extremes)) not in ranges:
                ranges[depth] = _infer_range(source, depth, how)
            yield prepare(piece, ranges[depth])
        for depth, (low, high) in extremes.items():
            black, white = ranges[depth]
            if not how.conversion.pixel_range and usual_range(low, high) not in (None, (black, white)):
                say(
                    f"warning: the pixels of {name} run from {low:g} to {high:g}, and were read as the run's were, "
                    f"with {black:g} as black and {white:g} as white"
                )

    return ImageStream(name, len(source), pieces, files and image_names(files, source.stacks))


def _dataset_stream(dataset: Dataset, how: _Preparation, shape: Shape) -> ImageStream:
    """A dataset has made its own choice of black and white, and of transforms."""
    stream = replace(all_images(dataset), unseen=None)
    _check_channels(stream.name, {dataset.shape[0]}, how.conversion, shape[0])

    def pieces() -> Iterator[Tensor]:
        prepare = _preparer(stream.name, how, shape, None)
        for piece in stream.pieces():
            require_unit_range(piece)
            yield prepare(piece.numpy(), (0, 1))

    return replace(stream, pieces=pieces)


def _source(images: Any, how: _Preparation, shape: Shape) -> tuple[str, ImageSource, list[str] | None]:
    """A short name, the images, and the files that hold them."""

    def axes(found: Sequence[int]) -> str | None:
        return how.axes if how.axes and len(how.axes) == len(found) else None

    if isinstance(images, Image.Image):
        array = from_pillow(images).load()
        return "your image", ArrayImages(LazyArray("your image", array.shape, lambda: array), "hwc"), None
    if isinstance(images, np.ndarray | Tensor):
        if isinstance(images, Tensor):  # NumPy has no bfloat16
            images = (images.float() if images.dtype == torch.bfloat16 else images).numpy(force=True)
        one = {shape: "chw", shape[1:]: "hw", (*shape[1:], shape[0]): "hwc"}.get(images.shape)
        lazy = LazyArray("the array", images.shape, lambda: images, images.dtype)
        return "your images", ArrayImages(lazy, one or axes(images.shape), lambda axes: in_blocks(images, axes)), None
    if (path := Path(images).expanduser()).is_dir():
        names = find_images(path)
        return path.resolve().name, FileImages(path, names, how.conversion.size, how.axes), names
    if (path.is_file() and path.name.lower().endswith(IMAGE_SUFFIXES)) or file_format(path) not in ARCHIVES:
        return path.name, FileImages(path.parent, [path.name], how.conversion.size, how.axes), [path.name]
    file = ArrayFile(path)
    key = file.image_name(how.images_key if how.images_key in file else None)
    return path.name, file.images(key, axes(file.shapes[key])), None


def _check_channels(name: str, found: set[int], conversion: Conversion, wanted: int) -> None:
    """Grey and RGB turn into each other, and transparency can be laid over the background."""
    for channels in found - {wanted}:
        if wanted not in (1, 3) or channels not in ((1, 2, 3, 4) if conversion.alpha else (1, 3)):
            raise DisentError(f"{name} has images of {count(channels, 'channel')}, but the model takes {wanted}")


def _infer_range(source: ImageSource, depth: str, how: _Preparation) -> PixelRange:
    """For a depth that the run did not have, from all the new images of that depth."""
    given = how.conversion.pixel_range
    if given and not how.ranges and (depth != "8-bit" or given[1] <= 255):
        return given
    extremes: Ranges = {}
    for row, piece in how.conversion.pieces(source):
        if source.measure(piece, row, extremes) == depth == "8-bit" and piece.dtype != np.int8 and piece.max() > 1:
            return 0, 255
    if (found := usual_range(*extremes[depth]) or given) is None:
        problem = str(unclear_range(source.name, *extremes[depth])).partition(";")[0]
        raise DisentError(f"{problem}; scale them to run from 0 to 1")
    return found


def _preparer(
    name: str, how: _Preparation, shape: Shape, transform: Callable[[Image.Image], Any] | None
) -> Callable[[np.ndarray, PixelRange], Tensor]:
    conversion, announced = replace(how.conversion, size=shape[1:]), how.conversion.size is not None

    def prepare(piece: np.ndarray, span: PixelRange) -> Tensor:
        nonlocal announced
        if transform is not None:
            pictures = map(to_pil_image, torch.from_numpy(how.conversion.to_bytes(piece, span, shape[0])))
            with seeded(0):
                images = torch.stack([split_item(transform(picture), 0)[0] for picture in pictures])
            require_unit_range(images)
            piece, span = images.numpy(), (0, 1)
        if piece.shape[2:] != shape[1:] and not announced:
            announced = True
            say(f"The images of {name} are resized to the model's {shape[1]} × {shape[2]} (fit={conversion.fit})")
        if how.in_bytes:
            return torch.from_numpy(conversion.to_bytes(piece, span, shape[0])).float().div_(255)
        return conversion.to_unit(piece, span, shape[0])

    return prepare
