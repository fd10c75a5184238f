from torch import Tensor

from disent.models.aligning import Alignable
from disent.models.latents import Posterior


class VAE(Alignable):
    """Kingma and Welling, 2014: reconstruction + KL. Most other models change only its `regularizer`."""

    def posterior(self, images: Tensor) -> Posterior:
        mean, log_var = self.network.encoder(images.to(self.dtype)).float().chunk(2, dim=1)
        return self.on_axes(Posterior(mean, log_var))

    def regularizer(self, q: Posterior) -> Tensor:
        return q.kl
