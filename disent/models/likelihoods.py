"""Reconstruction losses: (logits, images) -> summed over pixels, averaged over the batch."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import DisentError, unknown
from disent.models.fusing import fused
from disent.models.moments import Moments
from disent.models.networks.base import ALL_PIXELS, Pixels

_RELATIVE_SCALE = 1600.0  # the relative error of the mean image


class Likelihood(nn.Module):
    """Called with (logits, images), it gives the reconstruction loss."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()

    def forward(self, logits: Tensor, images: Tensor, pixels: Pixels = ALL_PIXELS) -> Tensor:
        """Where `logits` are only of a lattice of `pixels`, each stands for its neighbours too."""
        drawn = images if pixels == ALL_PIXELS else images[:, :, *pixels].contiguous()
        if logits.shape != drawn.shape:
            raise DisentError(f"the decoder gives {tuple(logits.shape)} for images of {tuple(drawn.shape)}")
        return self.total(logits, drawn) * (math.prod(part.step or 1 for part in pixels) / len(images))

    def total(self, logits: Tensor, images: Tensor) -> Tensor:
        raise NotImplementedError

    def fisher(self, means: Tensor) -> Tensor:
        """Mean images in Fisher units: a small change d in these costs |d|² / 2 nats."""
        raise NotImplementedError


class Bernoulli(Likelihood):
    def total(self, logits: Tensor, images: Tensor) -> Tensor:
        return cross_entropy(logits, images=images)

    def fisher(self, means: Tensor) -> Tensor:
        return 2 * means.sqrt().asin()


class SquaredError(Likelihood):
    """As in disentanglement_lib: a Gaussian of variance 1/2, less its constant."""

    def weight(self) -> Tensor | float:
        return 1.0

    def total(self, logits: Tensor, images: Tensor) -> Tensor:
        return F.mse_loss(logits.sigmoid(), images, reduction="sum") * self.weight()

    def fisher(self, means: Tensor) -> Tensor:
        return (2 * self.weight()) ** 0.5 * means


class RelativeError(SquaredError):
    """The squared error relative to the data's variance, so that a β means the same at any size and contrast."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__(shape)
        self.moments = Moments(shape)

    def weight(self) -> Tensor:
        return _RELATIVE_SCALE / self.moments.mean.numel() / self.moments.variance.float()

    def forward(self, logits: Tensor, images: Tensor, pixels: Pixels = ALL_PIXELS) -> Tensor:
        self.moments.observe(images)
        return super().forward(logits, images, pixels)


def make_likelihood(name: str, shape: tuple[int, int, int]) -> Likelihood:
    kinds = {"bernoulli": Bernoulli, "gaussian": SquaredError, "relative": RelativeError}
    if name not in list(kinds):
        raise unknown("likelihood", name, kinds)
    return kinds[name](shape)


@fused()
def cross_entropy(logits: Tensor, *, images: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, images, reduction="sum")
