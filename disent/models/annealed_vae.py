from typing import Any

from torch import Tensor

from disent.models.latents import Posterior
from disent.models.schedules import Weight
from disent.models.vae import VAE


class AnnealedVAE(VAE):
    """Burgess et al., 2018: γ · |KL − capacity|, with a capacity in nats that a schedule raises from 0."""

    def __init__(self, capacity: Weight, gamma: Weight = 1000.0, **options: Any) -> None:
        super().__init__(**options)
        self.capacity = self.schedule("capacity", capacity)
        self.gamma = self.schedule("gamma", gamma)

    def regularizer(self, q: Posterior) -> Tensor:
        return self.gamma(self.step) * (q.kl - self.capacity(self.step)).abs()
