from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import check_betas, check_integer, check_number, unknown
from disent.models.latents import Posterior
from disent.models.networks.base import init_glorot
from disent.models.schedules import Weight
from disent.models.vae import VAE

_INITS = ("torch", "glorot")


class FactorVAE(VAE):
    """Kim and Mnih, 2018: KL + γ · total correlation, as a discriminator estimates it.

    Each of the two losses sees the other's parameters as constants. So one backward pass and one optimiser with two
    groups train both networks, a step is a batch, and DDP finds no unused parameter.
    """

    least_batch = 2

    def __init__(
        self,
        gamma: Weight = 35.0,
        discriminator_width: int = 256,
        discriminator_layers: int = 3,
        discriminator_lr: float = 1e-3,
        discriminator_betas: Sequence[float] = (0.5, 0.9),
        discriminator_init: str = "torch",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.gamma = self.schedule("gamma", gamma)
        self.discriminator_lr = check_number("discriminator_lr", discriminator_lr)
        self.discriminator_betas = check_betas("discriminator_betas", discriminator_betas)
        width = check_integer("discriminator_width", discriminator_width)
        layers = check_integer("discriminator_layers", discriminator_layers)
        self.discriminator = Discriminator([self.network.latents, *[width] * layers, 2])
        if discriminator_init not in _INITS:
            raise unknown("discriminator_init", discriminator_init, _INITS)
        if discriminator_init == "glorot":
            init_glorot(self.discriminator)

    def regularizer(self, q: Posterior) -> Tensor:
        self.terms["loss/tc_estimate"] = tc = self.discriminator(self.unturned(q.z), frozen=True).mean()
        return q.kl + self.gamma(self.step) * tc

    def side_loss(self, q: Posterior) -> Tensor:
        z = q.z.detach()
        permuted = z.gather(0, torch.rand_like(z).argsort(0))  # each latent on its own: the product of the marginals
        joint, product = self.discriminator(self.unturned(torch.cat([z, permuted]))).chunk(2)
        margins = torch.cat([joint, -product])  # positive where it is right
        self.terms["discriminator/accuracy"] = (margins > 0).float().mean()
        self.terms["discriminator/loss"] = loss = F.softplus(-margins).mean()
        return loss

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": [p for name, p in self.named_parameters() if not name.startswith("discriminator.")]},
            {
                "params": list(self.discriminator.parameters()),
                "lr": self.discriminator_lr,
                "betas": self.discriminator_betas,
            },
        ]


class Discriminator(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))

    def forward(self, z: Tensor, frozen: bool = False) -> Tensor:
        """(n, latents) -> (n,) log-odds that z is joint rather than permuted. Frozen, it gets no gradient."""
        for depth, layer in enumerate(self.layers):
            parameters = [(p.detach() if frozen else p).to(z.dtype) for p in layer.parameters()]
            z = F.linear(F.leaky_relu(z, 0.2) if depth else z, *parameters)
        return z[:, 0] - z[:, 1]
