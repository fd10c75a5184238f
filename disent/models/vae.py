from functools import cached_property

from torch import Tensor

from disent.models.autoencoder import Autoencoder
from disent.models.latents import Gaussian, Latent, Posterior


class VAE(Autoencoder):
    """Kingma and Welling, 2014: reconstruction + KL. Most other models change only its `regularizer`."""

    @cached_property
    def latent_space(self) -> list[Latent]:
        return [Gaussian(f"z{index}") for index in range(self.network.latents)]

    def posterior(self, images: Tensor) -> Posterior:
        return Posterior(*self.network.encoder(images.to(self.dtype)).float().chunk(2, dim=1))
