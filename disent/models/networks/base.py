"""What every network has, and helpers for those that shrink the image 16-fold."""

from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from disent.errors import DisentError, check_integer
from disent.utils.components import Component

DARK = -3.0  # the logit that decoders start from: sprites are mostly black

Pixels = tuple[slice, slice]  # rows and columns
ALL_PIXELS = slice(None), slice(None)


class Network(nn.Module, Component):
    """A subclass sets `encoder`, images -> (n, 2 · latents) means and log-variances, and `decoder`, codes -> logits."""

    encoder: nn.Module
    decoder: nn.Module
    period = 1  # steps after which `drawing` repeats

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__()
        self.shape, self.latents = cast("tuple[int, int, int]", tuple(shape)), check_integer("latents", latents)

    def drawing(self, step: int) -> AbstractContextManager[Pixels]:
        """The pixels that a training step reconstructs. Within this context the decoder draws only those."""
        return nullcontext(ALL_PIXELS)

    def caveat(self, images: Tensor) -> str | None:
        """Advice for the start of a run, if this network does not suit such images."""
        return None


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def relu_stack(*layers: nn.Module) -> nn.Sequential:
    """The layers in order, with a ReLU after each that has weights, except the last."""
    stack = nn.Sequential()
    for layer in layers:
        stack.append(layer)
        if list(layer.parameters()) and layer is not layers[-1]:
            stack.append(nn.ReLU(inplace=True))
    return stack.to(memory_format=torch.channels_last)


def init_glorot(module: nn.Module) -> None:
    """Uniform Glorot weights and zero biases: TensorFlow's default, and so that of the published networks."""
    for name, parameter in module.named_parameters():
        (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)


def sixteenth(shape: tuple[int, int, int]) -> tuple[int, int]:
    _, height, width = shape
    if height % 16 or width % 16 or not 16 <= min(height, width) <= max(height, width) <= 512:
        raise DisentError(
            f"this network's image sides must be multiples of 16, up to 512, not {height} × {width}: "
            "use network=palette (experiment=images), which takes any sides, or resize the images"
        )
    return height // 16, width // 16
