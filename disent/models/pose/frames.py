"""Where an object is in its image, and the warps between the two."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Frame(NamedTuple):
    """Puts the point u of the unit disc at `centre + radius · R(angle) u`, in pixels from the image's middle."""

    centre: Tensor  # (n, 2) as x, y
    radius: Tensor  # (n,)
    angle: Tensor  # (n,) radians, clockwise as the image is shown

    def offset(self, u: Tensor) -> Tensor:
        """(n, 2) vectors of the disc -> (n, 2) pixels."""
        return self.radius[:, None] * rotate(u, self.angle)

    def moved(self, step: Tensor) -> "Frame":
        """By (n, 4) steps in its own units: across, down, log radius and angle."""
        return Frame(self.centre + self.offset(step[:, :2]), self.radius * step[:, 2].exp(), self.angle + step[:, 3])

    def crop(self, images: Tensor, points: Tensor) -> Tensor:
        """(n, channels, rows, columns): the images at (rows, columns, 2) points of the disc, and 0 beyond them."""
        height, width = images.shape[2:]
        affine = torch.cat([_matrix(self.angle, self.radius), self.centre[..., None]], 2)
        return _warp(images, torch.stack([affine[:, 0] * (2 / width), affine[:, 1] * (2 / height)], 1), points)

    def place(self, templates: Tensor, pixels: Tensor) -> Tensor:
        """The inverse of `crop`: templates that span the disc, at (height, width, 2) pixels, and 0 beyond them."""
        inverse = _matrix(-self.angle, 1 / self.radius)
        return _warp(templates, torch.cat([inverse, -inverse @ self.centre[..., None]], 2), pixels)


def rotate(vectors: Tensor, angle: Tensor) -> Tensor:
    """(n, 2) vectors, each by its own angle."""
    return (_matrix(angle, 1) @ vectors[..., None])[..., 0]


def lattice(height: int, width: int, like: Tensor | None = None) -> Tensor:
    """(height, width, 2) x and y of each pixel's centre, from the middle."""
    options: dict[str, Any] = {} if like is None else {"device": like.device, "dtype": like.dtype}
    x, y = (torch.arange(side, **options) - (side - 1) / 2 for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def float32_math(like: Tensor) -> torch.autocast:
    """In 16 bits a coordinate is coarser than a tenth of a pixel, and there is no FFT."""
    return torch.autocast(like.device.type, enabled=False)


def _warp(images: Tensor, affine: Tensor, points: Tensor) -> Tensor:
    """Sample where (n, 2, 3) maps send the points. One wide product is several times faster than n narrow ones."""
    rows = F.pad(points.flatten(0, 1), (0, 1), value=1).T
    zeros = torch.zeros_like(rows)
    design = torch.stack([torch.cat([rows, zeros]), torch.cat([zeros, rows])], 2).flatten(1)  # (6, points × 2)
    return F.grid_sample(images, (affine.flatten(1) @ design).view(-1, *points.shape), align_corners=False)


def _matrix(angle: Tensor, zoom: Tensor | float) -> Tensor:
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    return torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
