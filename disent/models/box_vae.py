from typing import Any

from torch import Tensor

from disent.models.latents import Posterior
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
