"""A first estimate of an object's centre and size, from what stands out against the image's border."""

import torch
from torch import Tensor, nn

from disent.models.fusing import fused
from disent.models.pose.frames import KERNELS, Frame, lattice

_SIDE = 32  # of the maps of contrast
_BLUR, _REACH = 1.4, 7  # their cells; any further, the blur's weights would make denormal numbers, which are slow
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
        distances = (torch.arange(_SIDE)[:, None] - torch.arange(_SIDE)).abs()
        blur = (-0.5 * (distances / _BLUR) ** 2).exp() * (distances <= _REACH)
        self.register_buffer("points", lattice(_SIDE, _SIDE).flatten(0, 1) * 2 / _SIDE, persistent=False)
        self.register_buffer("blur", blur / blur.sum(1).max(), persistent=False)

    def forward(self, images: Tensor) -> Frame:
        """Upright frames whose radius is that of gyration. An empty image gets the least radius, in its middle."""
        images = images - border(images)[..., None, None]
        coarse = nn.functional.avg_pool2d(images, _pool(images)) if _pool(images) > 1 else images
        return Frame.unpack(locate(images=images, coarse=coarse, points=self.points, blur=self.blur))


def border(images: Tensor) -> Tensor:
    """(n, channels) the mean of the outermost pixels."""
    return torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], 2).mean(2)


def _pool(images: Tensor) -> int:
    """A sample between four pixels is their mean. Larger images are pooled first, so that no pixel is skipped."""
    return -(-max(images.shape[2:]) // (2 * _SIDE))


@fused(KERNELS)
def locate(*, images: Tensor, coarse: Tensor, points: Tensor, blur: Tensor) -> Tensor:
    def contrast_in(frame: Frame, images: Tensor) -> Tensor:
        return (blur @ frame.crop(images, points.view(_SIDE, _SIDE, 2)) @ blur).square().sum(1).sqrt().flatten(1)

    def moments(frame: Frame, excess: Tensor) -> Frame:
        weights = (excess - 1e-4).relu()  # less than that is rounding
        weights = weights / (weights.sum(1, keepdim=True) + 1e-12)
        mean = weights @ points
        gyration = (weights @ points.square().sum(1) - mean.square().sum(1)).relu().sqrt()
        return Frame(frame.centre + frame.radius[:, None] * mean, (frame.radius * gyration).clamp(min=1), frame.angle)

    zeros = images.new_zeros(len(images))
    frame = Frame(images.new_zeros(len(images), 2), zeros + max(images.shape[2:]) / 2, zeros)
    contrast = contrast_in(frame._replace(radius=frame.radius / _pool(images)), coarse)
    found = moments(frame, contrast - 0.5 * contrast.amax(1, keepdim=True))
    for _ in range(_CLOSE_UPS):
        frame = found._replace(radius=_VIEW * found.radius)
        contrast = contrast_in(frame, images)
        typical = (contrast**3).sum(1, keepdim=True) / ((contrast**2).sum(1, keepdim=True) + 1e-12)
        noise = 1.5 * border(contrast.view(-1, 1, _SIDE, _SIDE)).minimum(typical / 4)
        found = moments(frame, contrast - 0.25 * typical - noise)
    return found.pack()
