from typing import Any

import torch
from torch import Tensor

from disent.errors import DisentError, check_integer
from disent.models.beta_vae import BetaVAE
from disent.models.latents import Posterior
from disent.models.schedules import Weight

_AT_ONCE = 2**20  # distances on a CPU, so that they stay in its cache


class FactorizedSupport(BetaVAE):
    """Roth et al., 2023: β · KL + γ · how far the means' support is from a product, over random pairs of latents.

    It asks that every combination can occur, not that all are equally likely, so factors may be correlated.
    """

    least_batch = 2

    def __init__(self, beta: Weight = 4.0, gamma: Weight = 1.0, latent_pairs: int = 25, **options: Any) -> None:
        super().__init__(beta, **options)
        self.gamma, self.latent_pairs = self.schedule("gamma", gamma), check_integer("latent_pairs", latent_pairs)
        if self.network.latents < 2:
            raise DisentError("factorised support compares latents, so network.latents must be at least 2")

    def regularizer(self, q: Posterior) -> Tensor:
        latents = q.mean.shape[1]
        pairs = torch.triu_indices(latents, latents, 1, device=q.mean.device)
        first, second = pairs[:, torch.rand(pairs.shape[1], device=pairs.device).argsort()[: self.latent_pairs]]
        self.terms["loss/hausdorff"] = distance = hausdorff(q.mean.T[first], q.mean.T[second]).sum()
        return super().regularizer(q) + self.gamma(self.step) * distance


def hausdorff(x: Tensor, y: Tensor) -> Tensor:
    """(pairs, n) twice -> (pairs,): of all points (xᵢ, yⱼ), the greatest squared distance to the nearest (xₖ, yₖ)."""
    n = x.shape[1]
    with torch.no_grad():  # only the furthest point has a gradient, so the n³ search needs no graph
        across, down = ((values[:, :, None] - values[:, None]).square() for values in (x, y))  # (pairs, k, i or j)
        nearest = x.new_full((len(x), n, n), torch.inf)
        rows = max(1, _AT_ONCE * (1 if x.is_cpu else 64) // nearest.numel())
        for a, b in zip(across.split(rows, dim=1), down.split(rows, dim=1), strict=True):
            nearest = nearest.minimum((a[..., None] + b[:, :, None]).amin(1))
        furthest = nearest.flatten(1).argmax(1, keepdim=True)
    return ((x.gather(1, furthest // n) - x).square() + (y.gather(1, furthest % n) - y).square()).amin(1)
