"""The three dSprites shapes, and drawing them a batch at a time on any device.

The geometry was fitted to frames of the dSprites dataset (Matthey, Higgins, Hassabis and Lerchner, 2017).
In a sprite's own frame (u across, v down, in pixels of a 64-pixel image at full scale), each shape is symmetric in u
and covers one interval of v at each u. One table of those intervals serves all shapes, with no branch per sprite.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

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
    centre = centre * zoom
    corner = (centre - REACH * zoom - 0.5).ceil()  # (n, 2)
    pixels = torch.arange(width, device=device)
    dx, dy = ((corner + 0.5 - centre)[..., None] + pixels).unbind(1)  # (n, width) each
    cos, sin = ((f(angle) / (scale * zoom))[:, None] for f in (torch.cos, torch.sin))
    u = (dx * cos)[:, None] - (dy * sin)[..., None]  # (n, width, width)
    v = (dx * sin)[:, None] + (dy * cos)[..., None]

    cell = u.abs_().mul_(_CELLS_PER_PIXEL).clamp_(max=_CELLS - 1).int().add_(shape.int()[:, None, None] * _CELLS)
    least, greatest = (table.index_select(0, cell.view(-1)).view_as(v) for table in _intervals(device))
    inside = least.lt_(v).mul_(greatest.gt_(v))

    left, top = corner.long().unbind(1)
    places = (top * size + left)[:, None] + (pixels[:, None] * size + pixels).flatten()  # (n, width²)
    return torch.zeros(n, size * size, device=device).scatter_(1, places, inside.flatten(1)).view(n, 1, size, size)
