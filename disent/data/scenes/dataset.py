"""The 480,000 scenes. Only 480 differ in more than colour, so those are drawn once, and a batch colours them."""

import colorsys
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data.base import GridDataset, check_renderer_version
from disent.data.scenes.ray_casting import SHAPES, SIDE, Room, View, layer_weights
from disent.factors import Factor, FactorSpace
from disent.utils.jit import compiled

HUES = np.array([colorsys.hsv_to_rgb(hue / 10, 1, 1) for hue in range(10)]).round(6)
SCALES = np.linspace(0.75, 1.25, 8).tolist()
ANGLES = np.linspace(-30, 30, 15).tolist()
# What each factor's classes are called in the official file's labels.
VALUES = [*3 * [[hue / 10 for hue in range(10)]], SCALES, list(range(len(SHAPES))), ANGLES]
CLASS_NAMES = {"shape": SHAPES, "orientation": [f"{angle:.0f}°" for angle in ANGLES]}
_RENDERER_VERSION = 1  # raise it, here and in configs/data, when any pixel changes
_LAYERS = 8
_WHITE = 2**14  # layers are 16-bit integers, since a batch takes as long as reading them from memory


class Scenes(GridDataset):
    """A look-alike of 3D Shapes (Burgess and Kim, 2018), with the same factors, in colour at 64 × 64.

    It is fitted to published frames, but its pixels differ from theirs: a score on it is not a score on 3D Shapes.
    """

    space = FactorSpace(
        Factor("floor_hue", len(HUES), "periodic"),
        Factor("wall_hue", len(HUES), "periodic"),
        Factor("object_hue", len(HUES), "periodic"),
        Factor("scale", len(SCALES)),
        Factor("shape", len(SHAPES), "categorical"),
        Factor("orientation", len(ANGLES)),  # an arc, not a full turn
    )
    shape, class_names = (3, SIDE, SIDE), CLASS_NAMES
    images_use_rng = False

    def __init__(self, *, renderer_version: int = _RENDERER_VERSION, **options: Any) -> None:
        check_renderer_version("scenes", renderer_version, _RENDERER_VERSION)
        super().__init__(**options)

    def render(self, classes: Tensor) -> Tensor:
        """(n, 6) classes -> (n, 3, 64, 64) images, in steps of 1/255 as in the official file."""
        classes = self.check(classes)
        layers, weights = _tables(classes.device)
        views = (classes[:, 3] * len(SHAPES) + classes[:, 4]) * len(ANGLES) + classes[:, 5]
        paint = _paint_on_cpu if classes.device.type == "cpu" else _paint
        return paint(layers, views, weights[classes[:, :3].unbind(1)]).view(-1, *self.shape)

    def first_example(self) -> np.ndarray:
        return first_scene(self.space)


def first_scene(space: FactorSpace) -> np.ndarray:
    """An orange cylinder on a green floor before a blue wall. The middle of the grid would be cyan all over."""
    return np.array(space.sizes) * [10, 20, 3, 15, 9, 9] // 30


@cache
def _tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """(480, 8, pixels) layers, and (10, 10, 10, 3, 8) weights that turn them into levels from 0 to 255."""
    if device.type != "cpu":
        layers, weights = _tables(torch.device("cpu"))
        return layers.to(device), weights.to(device)
    table = np.empty((len(SCALES), len(SHAPES), len(ANGLES), _LAYERS, SIDE, SIDE), np.int16)
    for k, angle in enumerate(ANGLES):
        view = View(Room(), angle)
        table[:, :, k] = [[np.rint(view.layers(shape, scale) * _WHITE) for shape in SHAPES] for scale in SCALES]
    colors = HUES[np.moveaxis(np.indices([len(HUES)] * 3), 0, -1)]
    return torch.from_numpy(table.reshape(-1, _LAYERS, SIDE**2)), torch.from_numpy(layer_weights(colors) * 255 / _WHITE)


def _paint(layers: Tensor, views: Tensor, weights: Tensor) -> Tensor:
    """(n, 3, pixels), from (n,) views and (n, 3, 8) weights. Mixed precision would round a matrix product."""
    return (weights[..., None] * layers[views, None]).sum(2).clamp(0, 255).round() / 255


def _paint_on_cpu(layers: Tensor, views: Tensor, weights: Tensor) -> Tensor:
    """The same in one pass."""
    images = torch.empty(len(views), 3, SIDE**2, dtype=torch.float32)
    _fill(*(tensor.numpy() for tensor in (images, layers, views, weights)))
    return images


@compiled
def _fill(images: np.ndarray, layers: np.ndarray, views: np.ndarray, weights: np.ndarray) -> None:
    black, white = np.float32(0), np.float32(255)
    for i, view in enumerate(views):
        for channel in range(3):
            for pixel in range(SIDE * SIDE):
                level = black
                for layer in range(_LAYERS):
                    level += weights[i, channel, layer] * np.float32(layers[view, layer, pixel])
                images[i, channel, pixel] = np.rint(min(max(level, black), white)) / white
