from typing import Any

from torch import Tensor

from disent.models.latents import Posterior
from disent.models.schedules import Weight
from disent.models.vae import VAE


class BetaVAE(VAE):
    """Higgins et al., 2017: β · KL."""

    def __init__(self, beta: Weight = 4.0, **options: Any) -> None:
        super().__init__(**options)
        self.beta = self.schedule("beta", beta)

    def regularizer(self, q: Posterior) -> Tensor:
        return self.beta(self.step) * q.kl
