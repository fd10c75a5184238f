"""The prior and the background, fitted by running averages (online EM), as batch normalisation fits its statistics."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.models.pose.frames import Frame, rotate

BatchMean = Callable[[Tensor], Tensor]  # over the first axis, and over all devices

_SHARES_RATE = 0.05  # fast, since kinds merge within tens of batches


class Prior(nn.Module):
    """How common each kind is, and the Gaussians of x, y and log radius, which make their codes standard normal."""

    batches: Tensor
    background: Tensor
    background_variances: Tensor
    shares: Tensor
    middle: Tensor
    variances: Tensor
    by_kind: Tensor

    def __init__(self, kinds: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("batches", torch.zeros((), dtype=torch.long))
        self.register_buffer("background", torch.full((channels,), 0.5))
        self.register_buffer("background_variances", torch.ones(channels))
        self.register_buffer("shares", torch.full((kinds,), 1 / kinds))
        self.register_buffer("middle", torch.zeros(3))  # x, y and log radius
        self.register_buffer("variances", torch.ones(3))
        self.register_buffer("by_kind", torch.zeros(kinds, 5))  # 1, log radius, radius² and the pivot's moment

    def log_shares(self) -> Tensor:
        return (self.shares + 1e-30).log()

    def spread(self) -> Tensor:
        return (self.variances + 1e-4).sqrt()

    def background_spread(self) -> Tensor:
        return (self.background_variances + 1e-8).sqrt()

    def log_radii(self) -> Tensor:
        """(kinds,) each kind's mean, so that a scale of 0 is the usual size of any kind."""
        return (self.by_kind[:, 1] + 1e-6 * self.middle[2]) / (self.by_kind[:, 0] + 1e-6)

    def pivots(self) -> Tensor:
        """(kinds, 2) the point of each template whose position varies least: what it turns about, centroid or not."""
        return (self.by_kind[:, 3:] / (self.by_kind[:, 2:3] + 1e-6)).clamp(-0.5, 0.5)

    def see_images(self, batch_mean: BatchMean, backgrounds: Tensor, found: Frame) -> None:
        self.batches += 1
        self._average(self.background, batch_mean(backgrounds).clamp(1e-5, 1 - 1e-5))
        self._average(self.background_variances, batch_mean((backgrounds - self.background).square()))
        self._average(self.middle, batch_mean(torch.cat([found.centre, found.radius.log()[:, None]], 1)))

    def see_matches(self, batch_mean: BatchMean, kinds: Tensor, kind: Tensor, frame: Frame) -> None:
        """`kinds` is the (n, kinds) posterior, and `kind` the sample of it that `frame` belongs to."""
        self.shares.lerp_(batch_mean(kinds), _SHARES_RATE)
        radius = frame.radius[:, None]
        moment = radius * rotate(self.middle[:2] - frame.centre, -frame.angle)
        terms = F.pad(torch.cat([radius.log(), radius**2, moment], 1), (1, 0), value=1)
        chosen = kind[:, None] == torch.arange(len(self.shares), device=kind.device)
        self._average(self.by_kind, batch_mean(chosen[..., None] * terms[:, None]))

    def see_deviations(self, batch_mean: BatchMean, deviations: Tensor) -> None:
        self._average(self.variances, batch_mean(deviations.square()))

    def _average(self, mean: Tensor, value: Tensor) -> None:
        """Batch t weighs about t³: an estimate keeps sharpening, and forgets the early templates."""
        mean.lerp_(value, 4 / (self.batches + 3).to(mean))
