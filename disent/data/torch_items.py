"""One item of a torch dataset, as an image and its factors."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor

from disent.errors import DisentError

_IMAGE_KEYS = ("image", "img", "images", "pixel_values", "x")
_VECTOR_KEYS = ("factors", "latents", "label", "labels", "target", "targets", "y")
_ROW_KEY = re.compile(r"(?i)((image|img|sample|item)_?)?(id|idx|index)")


def choose_keys(item: Mapping[Any, Any], wanted: Sequence[str] | None) -> tuple[list[Any], list[str]]:
    """For a dict: its image's key and then its factors' keys; and the names of those factors.

    They are the `wanted` keys, or else every single number but the row's own, and any vector with a usual name.

    >>> choose_keys({"idx": 7, "image": np.zeros((8, 8)), "mask": np.zeros((8, 8)), "size": 0.5, "y": [1, 2]}, None)
    (['image', 'size', 'y'], ['size', 'y_0', 'y_1'])
    """
    image = next((key for key in _IMAGE_KEYS if key in item), None)
    if image is None:
        raise DisentError(f"an item that is a dict needs the key 'image', but item 0 has: {', '.join(map(str, item))}")
    sizes = {key: _size(value) for key, value in item.items() if key != image}
    keys = [key for key, size in sizes.items() if size == 1 or (size and key in _VECTOR_KEYS)]
    keys = list(wanted) if wanted and set(wanted) <= set(item) else [k for k in keys if not _ROW_KEY.fullmatch(str(k))]
    return [image, *keys], [f"{key}_{i}" if sizes[key] > 1 else str(key) for key in keys for i in range(sizes[key])]


def _size(value: Any) -> int:
    """How many numbers a number or a vector has; 0 for anything else."""
    try:
        numbers = torch.as_tensor(value)
    except (TypeError, ValueError, RuntimeError):
        return 0
    return numbers.numel() if numbers.ndim <= 1 else 0


def split_item(item: Any, row: int, keys: Sequence[Any] = ()) -> tuple[Tensor, np.ndarray]:
    """A (channels, height, width) float image, and (factors,) numbers. `keys` are a dict's, from `choose_keys`."""
    if keys:
        if missing := [key for key in keys if not isinstance(item, Mapping) or key not in item]:
            raise DisentError(f"item {row} lacks the key {missing[0]!r}, which item 0 has")
        item = [item[key] for key in keys]
    image, *labels = item if isinstance(item, tuple | list) else (item,)
    try:
        if isinstance(image, Image.Image) and image.mode.startswith("I;16"):
            image = np.asarray(image) / 65535
        elif isinstance(image, Image.Image):
            image = pil_to_tensor(image if image.mode in ("L", "F", "I") else image.convert("RGB"))
        image = torch.as_tensor(image).detach()
        factors = np.concatenate([np.empty(0, np.int64), *(np.ravel(torch.as_tensor(x).tolist()) for x in labels)])
    except (TypeError, ValueError, RuntimeError) as error:
        raise DisentError(f"item {row} must be an image or (image, factors), with numbers for both: {error}") from error
    image = image[None] if image.ndim == 2 else image
    if image.ndim != 3 or image.shape[2] <= 4 < image.shape[0]:
        raise DisentError(f"item {row} has an image of shape {tuple(image.shape)}, not (channels, height, width)")
    return (image / 255 if image.dtype == torch.uint8 else image).float().as_subclass(Tensor), factors


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Transforms draw from the global generators of torch, NumPy and Python. Each is put back afterwards."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        for generator in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            generator(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
