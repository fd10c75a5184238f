"""Encoders and decoders. Each shrinks the image 16-fold, so its sides must be multiples of 16."""

import torch
from torch import nn

from disent.errors import DisentError, check_integer
from disent.models.layers import ChannelsFirst, NarrowConvTranspose, Tile, Unflatten, Unpatch

_DARK = -3.0  # the logit that decoders start from: sprites are mostly black


class Network(nn.Module):
    """A subclass sets `encoder`, images -> (n, 2 · latents) means and log-variances, and `decoder`, codes -> logits."""

    encoder: nn.Module
    decoder: nn.Module

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__()
        self.shape, self.latents = tuple(shape), check_integer("latents", latents)


class Small(Network):
    """Works on 4 × 4 patches from the first layer to the last, which makes it quick on a CPU."""

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], _sixteenth(shape)
        self.encoder = _stack(
            nn.Conv2d(channels, 16, 4, stride=4),
            nn.Conv2d(16, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        patches = nn.Conv2d(16, 16 * channels, 1)
        self.decoder = _stack(
            nn.Linear(latents, 256),
            nn.Linear(256, 32 * height * width),
            Unflatten(32, height, width),
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            patches,
        ).append(Unpatch(4))
        assert patches.bias is not None
        nn.init.constant_(patches.bias, _DARK)


class Broadcast(Network):
    """Its decoder paints each 8 × 8 patch from the code and the patch's place, after Watters et al., 2019.

    Moving the picture is then a straight line in the code, so positions come out linear and apart from the rest.
    """

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], _sixteenth(shape)
        self.encoder = _stack(
            nn.Conv2d(channels, 32, 8, stride=8),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        patches = nn.Linear(64, 64 * channels)
        self.decoder = _stack(Tile(latents, 96, 2 * height, 2 * width), nn.Linear(96, 64), patches)
        self.decoder.extend([ChannelsFirst(), Unpatch(8)])
        nn.init.constant_(patches.bias, _DARK)


class Locatello(Network):
    """The network of Locatello et al., 2019, as disentanglement_lib builds and initialises it."""

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], _sixteenth(shape)
        self.encoder = _stack(
            nn.Conv2d(channels, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 64, 2, stride=2),
            nn.Conv2d(64, 64, 2, stride=2),
            nn.Flatten(),
            nn.Linear(64 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        self.decoder = _stack(
            nn.Linear(latents, 256),
            nn.Linear(256, 64 * height * width),
            Unflatten(64, height, width),
            nn.ConvTranspose2d(64, 64, 4, stride=2, padding=1),
            nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1),
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            NarrowConvTranspose(32, channels),
        )
        for name, parameter in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)


def _stack(*layers: nn.Module) -> nn.Sequential:
    """The layers in order, with a ReLU after each that has weights, except the last."""
    stack = nn.Sequential()
    for layer in layers:
        stack.append(layer)
        if list(layer.parameters()) and layer is not layers[-1]:
            stack.append(nn.ReLU(inplace=True))
    return stack.to(memory_format=torch.channels_last)


def _sixteenth(shape: tuple[int, int, int]) -> tuple[int, int]:
    _, height, width = shape
    if height % 16 or width % 16 or not 16 <= min(height, width) <= max(height, width) <= 512:
        raise DisentError(f"image sides must be multiples of 16, up to 512, not {height} × {width}: set data.size")
    return height // 16, width // 16
