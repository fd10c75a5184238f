"""The three dSprites shapes, and drawing them a batch at a time on any device.

The geometry was fitted to frames of the dSprites dataset (Matthey, Higgins, Hassabis and Lerchner, 2017).
In a sprite's own frame (u across, v down, in pixels of a 64-pixel image at full scale), each shape is symmetric in u
and covers one interval of v at each u. One table of those intervals serves all shapes, with no branch per sprite.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.utils.jit import compiled

SHAPES = ("square", "ellipse", "heart")
REACH = 13.6  # no shape extends further from its centre
_CELLS_PER_PIXEL = 400  # puts the square's and the ellipse's sides on cell boundaries
_CELLS = int(REACH * _CELLS_PER_PIXEL)


@cache
def _intervals(device: torch.device) -> tuple[Tensor, Tensor]:
    """The least and the greatest v inside each shape, (shapes × cells,) each. Beside the shape they are NaN."""
    u = (np.arange(_CELLS) + 0.5) / _CELLS_PER_PIXEL

    def heart(a: np.ndarray) -> np.ndarray:
        return -0.662 * (13 * np.cos(a) - 5 * np.cos(2 * a) - 2 * np.cos(3 * a) - np.cos(4 * a)) - 1.437

    with np.errstate(invalid="ignore"):
        square = np.where(u < 9.6, 9.6, np.nan)
        ellipse = 7.22 * np.sqrt(1 - (u / 12.76) ** 2)
        angle = np.arcsin(np.cbrt(u / 9.6))  # the heart's curve has u = 9.6 sin³ a
    least = np.concatenate([-square, -ellipse, heart(angle)])
    greatest = np.concatenate([square, ellipse, heart(np.pi - angle)])
    return torch.from_numpy(least).float().to(device), torch.from_numpy(greatest).float().to(device)


def draw(shape: Tensor, scale: Tensor, angle: Tensor, centre: Tensor, size: int) -> Tensor:
    """(n,) shape numbers, scales up to 1 and angles, (n, 2) centres as x, y -> (n, 1, size, size) of 0 and 1.

    Centres are in pixels of a 64-pixel image, from 16 to 48.
    """
    n, device, zoom = len(shape), shape.device, size / 64
    # Only a window around each sprite is computed: a fifth of the image.
    width = math.ceil(2 * REACH * zoom)
    centre, scale = centre * zoom, scale * zoom
    corner = (centre - REACH * zoom - 0.5).ceil()  # (n, 2)
    pixels = torch.arange(width, device=device)
    offsets = (corner + 0.5 - centre).T[..., None] + pixels  # (2, n, width), in x and y
    cos, sin = angle.cos(), angle.sin()
    terms = ((torch.stack([cos, sin, sin, cos]) / scale).view(2, 2, n, 1) * offsets).flatten(0, 1).contiguous()
    paint = _paint_on_cpu if device.type == "cpu" else _paint
    return paint(shape.int() * _CELLS, terms, corner.long(), size).view(n, 1, size, size)


def _paint(table_start: Tensor, terms: Tensor, corner: Tensor, size: int) -> Tensor:
    """(n, size²) pixels, from (4, n, width) terms of u and v along the windows' columns and rows."""
    device, pixels = terms.device, torch.arange(terms.shape[2], device=terms.device)
    u = terms[0, :, None] - terms[1, ..., None]  # (n, width, width)
    v = terms[2, :, None] + terms[3, ..., None]
    cell = (u.abs() * _CELLS_PER_PIXEL).clamp(max=_CELLS - 1).int() + table_start[:, None, None]
    least, greatest = (table[cell] for table in _intervals(device))
    inside = ((least < v) & (v < greatest)).float().flatten(1)
    places = corner[:, :1].add(corner[:, 1:], alpha=size) + pixels.add(pixels[:, None], alpha=size).flatten()
    return torch.zeros(len(corner), size * size, device=device).scatter_(1, places, inside)


def _paint_on_cpu(table_start: Tensor, terms: Tensor, corner: Tensor, size: int) -> Tensor:
    """The same in one pass. On a CPU, `_paint`'s dozen passes would take a fifteenth of a training step."""
    images = torch.zeros(len(corner), size, size)
    _fill(*(tensor.numpy() for tensor in (images, table_start, terms, corner, *_intervals(terms.device))))
    return images


@compiled
def _fill(
    images: np.ndarray, table_start: np.ndarray, terms: np.ndarray, corner: np.ndarray, least: Any, greatest: Any
) -> None:
    for i, (left, top) in enumerate(corner):
        for row in range(terms.shape[2]):
            line = images[i, top + row, left:]
            for column in range(terms.shape[2]):
                u, v = terms[0, i, column] - terms[1, i, row], terms[2, i, column] + terms[3, i, row]
                cell = np.uint32(table_start[i] + min(int(abs(u) * np.float32(_CELLS_PER_PIXEL)), _CELLS - 1))
                line[column] = (least[cell] < v) & (v < greatest[cell])
