"""The few labelled images that hold the pins in place. They choose the pins' axes, and a pull then refines those.

A pull alone fails: the encoder learns the labelled images by heart, and puts the factors elsewhere for all others.
"""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from disent.models.aligning.pins import Pin
from disent.models.latents import Posterior

_PULLED = 32  # images in each step


class Labelled(nn.Module):
    """Its tensors are no buffers, since a checkpoint should not hold them, nor DDP send them round at every step."""

    def __init__(self, images: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.images, self.labels = images.half(), labels.float()  # the labels are (n, pins), with NaN for a gap

    def error(self, posterior: Callable[[Tensor], Posterior], pins: Sequence[Pin]) -> Tensor:
        """The squared distance of a few images' codes from where their labels belong, summed over the pins."""
        rows = torch.randint(len(self.images), (_PULLED,), device=self.images.device)
        mean, errors = posterior(self.images[rows].float()).mean, []
        for pin, labels in zip(pins, self.labels[rows].split(1, dim=1), strict=True):
            known, misses = ~labels.isnan(), mean.index_select(1, pin.columns) - pin.decode(labels.nan_to_num())
            errors.append((misses.square() * known).sum() / known.sum().clamp(min=1))
        return torch.stack(errors).sum()

    def rotation(self, posterior: Callable[[Tensor], Posterior], pins: Sequence[Pin], suit_to: Tensor | None) -> Tensor:
        """Its first axes are those that best predict the labels, and the rest move as little as they can.

        Given the codes of unlabelled images to `suit_to`, it also changes the pins.
        """
        parts = [posterior(some.float()) for some in self.images.split(128)]
        mean, noise = torch.cat([q.mean for q in parts]), torch.cat([q.log_var for q in parts]).exp().mean(0)
        if not (mean.isfinite().all() and noise.isfinite().all()):  # it has diverged, which its loss will show
            return torch.eye(len(noise))
        directions = []
        for pin, labels in zip(pins, self.labels.T, strict=True):
            codes, labels = mean[~labels.isnan()], labels[~labels.isnan()]
            codes = codes - (centre := codes.mean(0))
            # A ridge regression, in which the posterior's noise keeps the spare latents out.
            covariance = codes.T @ codes / len(codes) + (noise + 1 / len(codes)).diag()
            if suit_to is not None and len(suit_to):
                pin.suit(codes, covariance, labels, suit_to - centre)
            directions.append(torch.linalg.solve(covariance, codes.T @ pin.decode(labels[:, None]) / len(codes)))
        weights = torch.cat(directions, dim=1)
        left, _, right = torch.linalg.svd(weights * weights.square().sum(0))  # a well predicted pin yields least
        pinned, others = left[:, : len(right)] @ right, left[:, len(right) :]
        left, _, right = torch.linalg.svd(others[others.square().sum(1).topk(others.shape[1]).indices.sort().values])
        return torch.cat([pinned, others @ (left @ right).T], dim=1)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        device = fn(self.labels).device
        self.images, self.labels = self.images.to(device), self.labels.to(device)
        return self
