import math
from typing import Any

from torch import Tensor

from disent.models.latents import Posterior
from disent.models.schedules import Weight
from disent.models.vae import VAE


class BetaTCVAE(VAE):
    """Chen et al., 2018: KL + (β − 1) · total correlation."""

    least_batch = 2

    def __init__(self, beta: Weight = 6.0, **options: Any) -> None:
        super().__init__(**options)
        self.beta = self.schedule("beta", beta)

    def regularizer(self, q: Posterior) -> Tensor:
        self.terms["loss/tc_estimate"] = tc = total_correlation(q)
        return q.kl + (self.beta(self.step) - 1) * tc


def total_correlation(q: Posterior) -> Tensor:
    """E[log q(z) − Σ log q(zⱼ)], with q the mixture of the batch's posteriors.

    It is too high once posteriors are so sharp that those of a batch no longer overlap.
    """
    # (sample, posterior, latent) log densities, less a constant that cancels
    log_q = -0.5 * ((q.z[:, None] - q.mean).square() * (-q.log_var).exp() + q.log_var)
    log_batch = math.log(len(q.z))
    joint = log_q.sum(2).logsumexp(1) - log_batch
    marginals = (log_q.logsumexp(1) - log_batch).sum(1)
    return (joint - marginals).mean()
