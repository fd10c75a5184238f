"""Reconstruction losses: (logits, images) -> summed over pixels, averaged over the batch."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from disent.errors import DisentError


def bernoulli(logits: Tensor, images: Tensor) -> Tensor:
    if logits.is_cpu and logits.requires_grad and not images.requires_grad and logits.numel() % 64 == 0:
        return _CrossEntropy.apply(logits, images) / len(images)
    return F.binary_cross_entropy_with_logits(logits, images, reduction="sum") / len(images)


class _CrossEntropy(torch.autograd.Function):
    """torch's summed cross-entropy, with one logarithm for 64 pixels: on a CPU, logarithms are most of its cost."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, images: Tensor) -> Tensor:
        if logits.shape != images.shape:
            raise DisentError(f"the decoder gives {tuple(logits.shape)} for images of {tuple(images.shape)}")
        ctx.save_for_backward(logits, images)
        products = logits.abs().sigmoid_().reshape(64, -1).prod(0)  # each at least 2⁻⁶⁴
        return logits.relu().addcmul_(logits, images, value=-1).sum() - products.log().sum()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        logits, images = ctx.saved_tensors
        # The floor keeps out denormal numbers, which many processors multiply slowly.
        return (logits.clamp(min=-50).sigmoid_() - images).mul_(gradients[0]), None


def gaussian(logits: Tensor, images: Tensor) -> Tensor:
    """The squared error, as in disentanglement_lib: a Gaussian of variance 1/2, less its constant."""
    return F.mse_loss(logits.sigmoid(), images, reduction="sum") / len(images)


LIKELIHOODS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"bernoulli": bernoulli, "gaussian": gaussian}
