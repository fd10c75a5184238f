import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from disent.errors import DisentError, unknown
from disent.models.beta_vae import BetaVAE
from disent.models.latents import Posterior
from disent.models.schedules import Weight

_AVERAGES = ("gvae", "ml_vae")


class AdaGVAE(BetaVAE):
    """Locatello et al., 2020: a β-VAE on pairs, in which the latents that differ least are averaged within each pair.

    `changed` only tells the data how to draw pairs. The objective is told neither which factors changed nor how many.
    """

    least_batch = 2
    uses_pairs = True

    def __init__(
        self,
        beta: Weight = 4.0,
        changed: int | Sequence[int] | None = None,
        average: str = "gvae",
        symmetric: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(beta, **options)
        if average not in _AVERAGES:
            raise unknown("average", average, _AVERAGES)
        if not isinstance(symmetric, bool):
            raise DisentError(f"symmetric must be true or false, not {symmetric!r}")
        self.changed, self.average, self.symmetric = changed, average, symmetric

    def forward(self, images: Tensor, *others: Any) -> Tensor:
        if not others or getattr(others[0], "shape", None) != images.shape:
            raise DisentError("Ada-GVAE needs batches of (images, their partners), as disent.data.DataModule draws")
        both = torch.cat([images, others[0]])
        return self.batch_loss(self.share(self.posterior(both)), both)

    def share(self, q: Posterior) -> Posterior:
        """The posteriors of n images and then of their n partners, with each pair's shared latents averaged."""
        mean, log_var = q.mean.unflatten(0, (2, -1)), q.log_var.unflatten(0, (2, -1))  # (2, n, latents)
        with torch.no_grad():
            log_ratio = log_var - log_var.flip(0)
            kl = 0.5 * (log_ratio.expm1() - log_ratio + (mean[0] - mean[1]).square() / log_var.flip(0).exp())
            delta = kl.mean(0) if self.symmetric else kl[0]
            shared = delta < (delta.amin(1, keepdim=True) + delta.amax(1, keepdim=True)) / 2
        self.terms["pairs/changed_latents"] = (~shared).sum(1).float().mean()
        if self.average == "gvae":
            common_mean, common_log_var = mean.mean(0), log_var.logsumexp(0) - math.log(2)
        else:  # the product of the two, with its variance doubled so that equal posteriors stay as they are
            common_mean, common_log_var = ((-log_var).softmax(0) * mean).sum(0), math.log(2) - (-log_var).logsumexp(0)
        return Posterior(
            torch.where(shared, common_mean, mean).flatten(0, 1),
            torch.where(shared, common_log_var, log_var).flatten(0, 1),
        )
