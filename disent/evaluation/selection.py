"""What a user asks to see of a model: the images to start from and to go to, and the latents."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from disent.data import Dataset
from disent.data.streams import open_images
from disent.errors import DisentError, check_integer, unknown
from disent.evaluation.pool import Pool

EXAMPLES = 10  # that are reconstructed
_CANDIDATES = 200  # for the typical one
_MOST_EXAMPLES = 1_000_000


@dataclass(frozen=True)
class Selection:
    """An image is the number of one of the dataset's examples, a file, a Pillow image or an array; None is typical.

    `latents` is "active", "all", or names and numbers, as a list or with commas. By default the inactive are folded.
    `condition` has labels to decode with, in place of the image's own.
    """

    image: Any = None
    to: Any = None
    latents: Any = None
    condition: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, image in [("image", self.image), ("to", self.to)]:
            if isinstance(image, str | os.PathLike):
                if not Path(image).is_file():
                    raise DisentError(f"{name} is an example's number or an image file, and there is no file {image}")
            elif image is not None and not is_picture(image) and check_integer(name, image, 0) > _MOST_EXAMPLES:
                raise DisentError(
                    f"{name} counts random examples, not rows of the dataset: give at most {_MOST_EXAMPLES:,}"
                )

    @property
    def needs_examples(self) -> bool:
        return not is_picture(self.image) or not (self.to is None or is_picture(self.to))

    @property
    def chosen(self) -> list[str]:
        """The latents that were asked for one by one."""
        several = isinstance(self.latents, Iterable) and not isinstance(self.latents, str)
        if not several and self.latents in (None, "active", "all"):
            return []
        names = [str(one).strip() for one in (self.latents if several else str(self.latents).split(","))]
        if not any(names):
            raise DisentError("no latent was chosen: give their numbers or names, active or all")
        return names

    def columns(self, pool: Pool) -> list[int]:
        """The latents to show. If none is active the first stands for all, to show what the decoder gives."""
        names = {latent.name: column for column, latent in enumerate(pool.latents)}
        known = {str(column): column for column in range(len(pool.latents))} | names
        for name in self.chosen:
            if name not in known:
                raise unknown("latent", name, [*names, f"0 to {len(pool.latents) - 1}", "active", "all"])
        if self.chosen:
            return list(dict.fromkeys(known[name] for name in self.chosen))
        return np.flatnonzero(pool.active | (self.latents == "all")).tolist() or [0]


def typical_example(dataset: Dataset) -> int:
    """The number of the example that is most like the mean image, whatever the model. A grid chooses its own first.

    By correlation, since the nearest image would be the one with the least contrast.
    """
    if dataset.factor_grid is not None:
        return 0
    images = dataset.images(dataset.examples(_CANDIDATES), np.random.default_rng(0), torch.device("cpu")).flatten(1)
    images = images - images.mean(1, keepdim=True)
    return int(torch.cosine_similarity(images, images.mean(0)).argmax())


def image_name(image: Any) -> str:
    if isinstance(image, str | os.PathLike):
        return Path(image).name
    return f"example {image}" if isinstance(image, Integral) else "your image"


def is_picture(image: Any) -> bool:
    return isinstance(image, str | os.PathLike | Image.Image) or getattr(image, "ndim", 0) > 0


def read_picture(image: Any, like: Dataset | Mapping[str, Any], shape: tuple[int, int, int]) -> Tensor:
    """(1, *shape) floats. A file is prepared as the images of the dataset or the `data` config `like` were."""
    if not isinstance(image, Tensor | np.ndarray):
        return next(open_images(image, like, shape).batches(1))
    pixels = image.detach() if isinstance(image, Tensor) else torch.from_numpy(image.copy())
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.shape != tuple(shape):
        raise DisentError(f"an image given as an array must have shape {shape}, not {tuple(image.shape)}")
    pixels = pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()
    if not (pixels.min() >= 0 and pixels.max() <= 1):
        raise DisentError(
            f"an image must be bytes or lie in [0, 1], but this spans {pixels.min():g} to {pixels.max():g}"
        )
    return pixels[None]
