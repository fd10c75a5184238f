"""A first estimate of an object's centre and size, from what stands out against the image's border."""

import torch
from torch import Tensor, nn

from disent.models.pose.frames import Frame, lattice

_SIDE = 32  # of the maps of contrast
_BLUR = 1.4  # their cells
_CLOSE_UPS = 2
_VIEW = 3.0  # how far a close-up sees, in radii of gyration


class Locator(nn.Module):
    """The moments of the blurred contrast: first in the whole image, then in close-ups of what that found.

    A close-up blurs in proportion to the object, so small and large objects are measured alike, and it leaves out the
    noise that lies far away. Nothing is learnt.
    """

    points: Tensor
    blur: Tensor

    def __init__(self) -> None:
        super().__init__()
        cells = torch.arange(_SIDE)
        blur = (-0.5 * ((cells[:, None] - cells) / _BLUR) ** 2).exp()
        self.register_buffer("points", lattice(_SIDE, _SIDE) * 2 / _SIDE, persistent=False)
        self.register_buffer("blur", blur / blur.sum(1).max(), persistent=False)

    def forward(self, images: Tensor) -> Frame:
        """Upright frames whose radius is that of gyration. An empty image gets the least radius, in its middle."""
        images = images - border(images)[..., None, None]
        zeros = images.new_zeros(len(images))
        frame = Frame(images.new_zeros(len(images), 2), zeros + max(images.shape[2:]) / 2, zeros)
        # A sample between four pixels is their mean. Larger images are pooled first, so that no pixel is skipped.
        pool = -(-max(images.shape[2:]) // (2 * _SIDE))
        coarse = nn.functional.avg_pool2d(images, pool) if pool > 1 else images
        contrast = self._contrast(frame._replace(radius=frame.radius / pool), coarse)
        found = self._moments(frame, contrast - 0.5 * contrast.amax(1, keepdim=True))
        for _ in range(_CLOSE_UPS):
            frame = found._replace(radius=_VIEW * found.radius)
            contrast = self._contrast(frame, images)
            typical = (contrast**3).sum(1, keepdim=True) / ((contrast**2).sum(1, keepdim=True) + 1e-12)
            noise = 1.5 * border(contrast.view(-1, 1, _SIDE, _SIDE)).minimum(typical / 4)
            found = self._moments(frame, contrast - 0.25 * typical - noise)
        return found

    def _contrast(self, frame: Frame, images: Tensor) -> Tensor:
        """(n, points)"""
        return (self.blur @ frame.crop(images, self.points) @ self.blur).square().sum(1).sqrt().flatten(1)

    def _moments(self, frame: Frame, excess: Tensor) -> Frame:
        points, weights = self.points.flatten(0, 1), (excess - 1e-4).relu()  # less than that is rounding
        weights = weights / (weights.sum(1, keepdim=True) + 1e-12)
        mean = weights @ points
        gyration = (weights @ points.square().sum(1) - mean.square().sum(1)).relu().sqrt()
        return Frame(frame.centre + frame.offset(mean), (frame.radius * gyration).clamp(min=1), frame.angle)


def border(images: Tensor) -> Tensor:
    """(n, channels) the mean of the outermost pixels."""
    return torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], 2).mean(2)
