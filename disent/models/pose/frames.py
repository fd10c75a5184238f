"""Where an object is in its image, and the warps between the two."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from disent.models.fusing import fused

KERNELS = "disent.models.pose.kernels"


class Frame(NamedTuple):
    """Puts the point u of the unit disc at `centre + radius · R(angle) u`, in pixels from the image's middle."""

    centre: Tensor  # (n, 2) as x, y
    radius: Tensor  # (n,)
    angle: Tensor  # (n,) radians, clockwise as the image is shown

    @classmethod
    def unpack(cls, frames: Tensor) -> "Frame":
        return cls(frames[:, :2], frames[:, 2], frames[:, 3])

    def pack(self) -> Tensor:
        return torch.column_stack(self)

    def offset(self, u: Tensor) -> Tensor:
        """(n, 2) vectors of the disc -> (n, 2) pixels."""
        return self.radius[:, None] * rotate(u, self.angle)

    def moved(self, step: Tensor) -> "Frame":
        """By (n, 4) steps in its own units: across, down, log radius and angle."""
        return Frame(self.centre + self.offset(step[:, :2]), self.radius * step[:, 2].exp(), self.angle + step[:, 3])

    def crop(self, images: Tensor, points: Tensor) -> Tensor:
        """(n, channels, rows, columns): the images at (rows, columns, 2) points of the disc, and 0 beyond them."""
        return warp(images, frames=self.pack(), points=points.flatten(0, 1)).unflatten(2, points.shape[:2])

    def place(self, templates: Tensor, pixels: Tensor) -> Tensor:
        """The inverse of `crop`: templates that span the disc, at (height, width, 2) pixels, and 0 beyond them."""
        inverse = Frame(self.centre, templates.shape[-1] / 2 / self.radius, -self.angle)
        return inverse._replace(centre=-inverse.offset(self.centre)).crop(templates, pixels)


def rotate(vectors: Tensor, angle: Tensor) -> Tensor:
    """(..., 2) vectors by (...) angles."""
    (x, y), cos, sin = vectors.unbind(-1), angle.cos(), angle.sin()
    return torch.stack([torch.addcmul(x * cos, y, sin, value=-1), torch.addcmul(x * sin, y, cos)], -1)


def lattice(height: int, width: int) -> Tensor:
    """(height, width, 2) x and y of each pixel's centre, from the middle."""
    x, y = (torch.arange(side) - (side - 1) / 2 for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def float32_math(like: Tensor) -> torch.autocast:
    """In 16 bits a coordinate is coarser than a tenth of a pixel."""
    return torch.autocast(like.device.type, enabled=False)


@fused(KERNELS)
def warp(images: Tensor, *, frames: Tensor, points: Tensor) -> Tensor:
    """(n, channels, points): bilinear samples of the images, where (n, 4) packed frames put (points, 2) points."""
    height, width = images.shape[2:]
    x, y = (frames[:, None, :2] + frames[:, None, 2:3] * rotate(points, frames[:, 3:])).unbind(2)
    if not (images.requires_grad and torch.is_grad_enabled()):
        grid = torch.stack([x * (2 / width), y * (2 / height)], 2)[:, None]
        return F.grid_sample(images, grid, align_corners=False)[:, :, 0]
    # grid_sample's backward pass is missing on MPS, and has no deterministic form on CUDA. That of gather has both.
    (columns, across), (rows, down) = _neighbours(x, width), _neighbours(y, height)
    places, weights = (rows[:, :, None] * width + columns[:, None]), down[:, :, None] * across[:, None]
    values = images.flatten(2).gather(2, places.flatten(1)[:, None].expand(-1, images.shape[1], -1))
    return (values.unflatten(2, (4, -1)) * weights.flatten(1, 2)[:, None]).sum(2)


def _neighbours(positions: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """(n, points) -> (n, 2, points) the pixels on either side, and their weights, which are 0 beyond the image."""
    positions = positions[:, None].nan_to_num() + (side - 1) / 2
    pixels = positions.floor() + torch.arange(2, device=positions.device)[:, None]
    inside = pixels.clamp(0, side - 1)
    return inside.long(), (1 - (positions - pixels).abs()) * (pixels == inside)
