"""Every image in order, a batch at a time and under its name: a dataset's own, or new ones prepared as those were."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from disent.data.base import INFERRED, Dataset
from disent.data.files.array_file import ArrayFile, ArrayImages
from disent.data.files.axes import in_blocks
from disent.data.files.custom import OwnImages
from disent.data.files.decoding import from_pillow
from disent.data.files.image_files import FileImages, find_images
from disent.data.files.pixels import Conversion, ImageSource, Layout, Piece, Ranges, range_of_new
from disent.data.torch_dataset import TorchDataset, as_dataset, build_dataset, build_nested, require_unit_range
from disent.data.torch_items import seeded, split_item
from disent.errors import DisentError
from disent.readers.arrays import LazyArray
from disent.readers.formats import ARCHIVES, IMAGE_SUFFIXES, file_format
from disent.utils.components import UNSAVED, arguments, resolve
from disent.utils.terminal import say

_VALUES_AT_ONCE = 2**21

Shape = tuple[int, int, int]
Like = Dataset | Mapping[str, Any] | None
Transform = Callable[[Image.Image], Any]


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


def open_images(images: Any, like: Like, shape: Shape) -> ImageStream:
    """New images for a model that takes `shape`, prepared as those of the dataset or the `data` config `like` were.

    They are a folder, a file, an array or tensor, a Pillow image, or a dataset. Nothing is written to the cache.
    """
    own, transform, trained = _own_settings(like), _transform(like), conversion_of(like)
    conversion = replace(trained, size=shape[1:])
    name, source, file_names = _source(images, own, shape)
    channels, known, spans = conversion.channels(source, shape[0]), ranges_of(like), Ranges()
    if isinstance(source, _DatasetImages):  # it has made its own choice of black and white, and of transforms
        spans, transform = {"floating-point": (0, 1)}, None
    for note in source.notes:
        say(note)

    def pieces() -> Iterator[Tensor]:
        announced = trained.size is not None
        for piece in conversion.pieces(source):
            if piece.depth not in spans:
                spans[piece.depth] = range_of_new(source, piece.depth, conversion, known)
            span = spans[piece.depth]
            if transform is not None:
                pixels = _transformed(trained.to_bytes(piece, span, channels), transform)
                piece, span = Piece(piece.row, pixels, alpha=False), (0, 1)
            if piece.pixels.shape[2:] != shape[1:] and not announced:
                announced = True
                say(f"The images of {name} are resized to the model's {shape[1]} × {shape[2]} (fit={conversion.fit})")
            if own:  # the run's were rounded to 8 bits
                yield torch.from_numpy(conversion.to_bytes(piece, span, channels)).float().div_(255)
            else:
                yield conversion.to_unit(piece, span, channels)

    return ImageStream(name, len(source), pieces, file_names)


def conversion_of(like: Like) -> Conversion:
    """How a dataset's images were prepared, or those of a `data` config."""
    own = _own_settings(like)
    return Conversion.checked(**{key.name: own[key.name] for key in fields(Conversion) if key.name in own})


def ranges_of(like: Like) -> Ranges:
    """What was read as black and white, by depth. Where a config has no record of that, its images are asked."""
    if not (own := _own_settings(like)):
        return {}
    if INFERRED not in own and isinstance(like, Mapping):
        with suppress(DisentError):
            own |= build_dataset(like).findings()
    return {depth: (black, white) for depth, (black, white) in own.get(INFERRED, {}).items()}


class _DatasetImages(ImageSource):
    def __init__(self, dataset: Dataset) -> None:
        self._stream, self._channels = all_images(dataset), dataset.shape[0]
        self.name = self._stream.name

    def __len__(self) -> int:
        return self._stream.rows

    def layouts(self) -> set[Layout]:
        return {(self._channels, False)}

    def blocks(self) -> Iterator[tuple[np.ndarray, bool]]:
        for piece in self._stream.pieces():
            require_unit_range(piece)
            yield piece.numpy(), False


def _own_settings(like: Like) -> dict[str, Any]:
    """Those of a user's file or folder. Other data has none."""
    if isinstance(like, OwnImages):
        return asdict(like.conversion) | arguments(like) | like.findings()
    return {"size": 64, **like} if isinstance(like, Mapping) and issubclass(_target(like), OwnImages) else {}


def _transform(like: Like) -> Transform | None:
    """What one of torchvision's datasets does to each Pillow image."""
    if not isinstance(like, Mapping):
        return like.transform if isinstance(like, TorchDataset) else None
    if _target(like).__module__.startswith("torchvision.datasets"):
        return build_nested(like.get("transform"))
    return _transform(like.get("dataset"))  # that a Subset or a TorchDataset wraps


def _target(spec: Mapping[str, Any]) -> type:
    """A class that was given Python objects may not be importable, unless it is disent's."""
    if UNSAVED in spec and not spec["_target_"].startswith("disent."):
        return object
    return resolve("data", {"_target_": spec.get("_target_")}, torch.utils.data.Dataset)


def _transformed(pixels: np.ndarray, transform: Transform) -> np.ndarray:
    with seeded(0):
        images = torch.stack([split_item(transform(to_pil_image(one)), 0)[0] for one in torch.from_numpy(pixels)])
    require_unit_range(images)
    return images.numpy()


def _source(images: Any, own: Mapping[str, Any], shape: Shape) -> tuple[str, ImageSource, Sequence[str] | None]:
    """A short name, the images, and the names of their files."""

    def axes(found: Sequence[int]) -> str | None:
        return own["axes"] if len(own.get("axes") or "") == len(found) > 0 else None

    if isinstance(images, Image.Image):
        pixels = (picture := from_pillow(images)).load()
        lazy = LazyArray("your image", pixels.shape, lambda: pixels)
        return "your image", ArrayImages(lazy, "hwc", alpha=picture.alpha), None
    if isinstance(images, np.ndarray | Tensor):
        if isinstance(images, Tensor):  # NumPy has no bfloat16
            images = (images.float() if images.dtype == torch.bfloat16 else images).numpy(force=True)
        one = {shape: "chw", shape[1:]: "hw", (*shape[1:], shape[0]): "hwc"}.get(images.shape)
        lazy = LazyArray("the array", images.shape, lambda: images, images.dtype)
        return "your images", ArrayImages(lazy, one or axes(images.shape), partial(in_blocks, images)), None
    if not isinstance(images, str | os.PathLike):
        listed = _DatasetImages(dataset := as_dataset(images))
        return listed.name, listed, dataset.file_names
    if (path := Path(images).expanduser()).is_dir():
        name, folder, files = path.resolve().name, path, find_images(path)
    elif (path.is_file() and path.name.lower().endswith(IMAGE_SUFFIXES)) or file_format(path) not in ARCHIVES:
        name, folder, files = path.name, path.parent, [path.name]
    else:
        file = ArrayFile(path)
        key = file.image_name(own["images_key"] if own.get("images_key") in file else None)
        return path.name, file.images(key, axes(file.shapes[key])), None
    source = FileImages(folder, files, Conversion.checked(own.get("size")).size, own.get("axes"))
    return name, source, source.image_names()
