"""What a user asks to see of a model: the images to start from and to go to, and the latents."""

import os
from collections.abc import Iterable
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
    """

    image: Any = None
    to: Any = None
    latents: Any = None

    def __post_init__(self) -> None:
        for name, image in [("image", self.image), ("to", self.to)]:
            if isinstance(image, str | os.PathLike):
                if not Path(image).is_file():
                    raise DisentError(f"{name} is an example's number or an image file, and there is no file {image}")
            elif image is not None and not _is_picture(image) and check_integer(name, image, 0) > _MOST_EXAMPLES:
                raise DisentError(
                    f"{name} counts random examples, not rows of the dataset: give at most {_MOST_EXAMPLES:,}"
                )

    @property
    def starts_from_example(self) -> bool:
        return not _is_picture(self.image)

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


def examples_and(image: Any, dataset: Dataset, rng: np.random.Generator, device: torch.device) -> Tensor:
    """(EXAMPLES + 1, ...) images: the first examples, and last the one asked for. A user's own is also the first."""
    if not _is_picture(image):
        items = dataset.examples(max(EXAMPLES, image + 1))[[*range(EXAMPLES), image]]
        images = dataset.images(items, rng, torch.device("cpu")).to(device)  # a GPU would draw other noise
        return images[[*range(EXAMPLES), min(image, EXAMPLES)]]  # noisy data would draw an example twice, differently
    own = _read(image, dataset).to(device)
    return torch.cat([own, examples_and(0, dataset, rng, device)[1:EXAMPLES], own])


def image_name(image: Any) -> str:
    if isinstance(image, str | os.PathLike):
        return Path(image).name
    return f"example {image}" if isinstance(image, Integral) else "your image"


def _is_picture(image: Any) -> bool:
    return isinstance(image, str | os.PathLike | Image.Image) or getattr(image, "ndim", 0) > 0


def _read(image: Any, dataset: Dataset) -> Tensor:
    """(1, *dataset.shape) floats."""
    if not isinstance(image, Tensor | np.ndarray):
        return next(open_images(image, dataset, dataset.shape).batches(1))
    pixels = image.detach() if isinstance(image, Tensor) else torch.from_numpy(image.copy())
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.shape != tuple(dataset.shape):
        raise DisentError(f"an image given as an array must have shape {dataset.shape}, not {tuple(image.shape)}")
    pixels = pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()
    if not (pixels.min() >= 0 and pixels.max() <= 1):
        raise DisentError(
            f"an image must be bytes or lie in [0, 1], but this spans {pixels.min():g} to {pixels.max():g}"
        )
    return pixels[None]
