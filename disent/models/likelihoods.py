"""Reconstruction losses: (logits, images) -> summed over pixels, averaged over the batch."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor


def bernoulli(logits: Tensor, images: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, images, reduction="sum") / len(images)


def gaussian(logits: Tensor, images: Tensor) -> Tensor:
    """The squared error, as in disentanglement_lib: a Gaussian of variance 1/2, less its constant."""
    return F.mse_loss(logits.sigmoid(), images, reduction="sum") / len(images)


LIKELIHOODS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"bernoulli": bernoulli, "gaussian": gaussian}
