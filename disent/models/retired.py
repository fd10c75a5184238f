"""Parts that no recipe uses any more. Stored runs name them, as `disent.models.BoxVAE` and `Broadcast`."""

from typing import Any

import torch
from torch import Tensor, nn

from disent.models.latents import Posterior
from disent.models.networks.base import DARK, Network, relu_stack, sixteenth
from disent.models.networks.layers import Unpatch
from disent.models.schedules import Weight
from disent.models.vae import VAE


class BoxVAE(VAE):
    """A β-VAE whose prior, p(z) ∝ exp(−z⁴ / 12) for each latent, is a rounded box rather than a ball.

    A Gaussian prior is the same from every angle, so little stops x and y from settling along the diagonals. Bounded,
    independent factors fill a box, and fit this prior best with one on each axis.
    """

    def __init__(self, beta: Weight = 4.0, **options: Any) -> None:
        super().__init__(**options)
        self.beta = self.schedule("beta", beta)

    def regularizer(self, q: Posterior) -> Tensor:
        square, variance = q.mean.square(), q.log_var.exp()
        fourth_moment = square * (square + 6 * variance) + 3 * variance.square()
        # The KL from the prior, less its minimum. The 12 puts that minimum at N(0, 1), where unused latents rest.
        self.terms["loss/box_kl"] = kl = ((fourth_moment - 3) / 12 - 0.5 * q.log_var).sum() / len(square)
        return self.beta(self.step) * kl


class Broadcast(Network):
    """Its decoder paints each 8 × 8 patch from the code and the patch's place, after Watters et al., 2019.

    Moving the picture is then a straight line in the code, so positions come out linear and apart from the rest.
    """

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], sixteenth(shape)
        self.encoder = relu_stack(
            nn.Conv2d(channels, 32, 8, stride=8),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        patches = nn.Linear(64, 64 * channels)
        self.decoder = relu_stack(Tile(latents, 96, 2 * height, 2 * width), nn.Linear(96, 64), patches)
        self.decoder.extend([ChannelsFirst(), Unpatch(8)])
        nn.init.constant_(patches.bias, DARK)


class Tile(nn.Module):
    """(n, latents) -> (n, rows, columns, features): a linear layer on the code beside each cell's coordinates."""

    grid: Tensor

    def __init__(self, latents: int, features: int, rows: int, columns: int) -> None:
        super().__init__()
        self.code, self.place = nn.Linear(latents, features), nn.Linear(2, features, bias=False)
        axes = [torch.linspace(-1.7, 1.7, cells) for cells in (rows, columns)]  # unit variance, like a code
        self.register_buffer("grid", torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1), persistent=False)

    def forward(self, z: Tensor) -> Tensor:
        return self.code(z)[:, None, None] + self.place(self.grid)


class ChannelsFirst(nn.Module):
    """(n, height, width, channels) -> (n, channels, height, width), without moving anything in memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2)
