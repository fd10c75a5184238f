from typing import Any

from torch import Tensor

from disent.models.latents import Posterior
from disent.models.schedules import Weight
from disent.models.vae import VAE


class DIPVAEI(VAE):
    """Kumar et al., 2018: KL + weight · how far the covariance of the means is from the identity."""

    least_batch = 2
    of_samples = False
    diagonal_factor = 10.0

    def __init__(self, weight: Weight = 10.0, **options: Any) -> None:
        super().__init__(**options)
        self.weight = self.schedule("weight", weight)

    def regularizer(self, q: Posterior) -> Tensor:
        covariance = q.covariance(self.of_samples)
        diagonal = covariance.diagonal()
        distance = (covariance - diagonal.diag()).square().sum() + self.diagonal_factor * (diagonal - 1).square().sum()
        self.terms["loss/covariance"] = distance
        return q.kl + self.weight(self.step) * distance


class DIPVAEII(DIPVAEI):
    """The same on the covariance of the samples, which lets unneeded latents switch off."""

    of_samples = True
    diagonal_factor = 1.0
