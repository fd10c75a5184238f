"""What the encoder believes about a batch."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass
class Posterior:
    """A diagonal Gaussian q(z | x) for each image. Both tensors are (batch, latents), in float32."""

    mean: Tensor
    log_var: Tensor

    @cached_property
    def z(self) -> Tensor:
        """One sample for each image: the one that the decoder sees."""
        return self.mean + (0.5 * self.log_var).exp() * torch.randn_like(self.mean)

    @cached_property
    def kl_terms(self) -> Tensor:
        """(batch, latents) KL divergences from the standard normal."""
        return 0.5 * (self.mean.square() + self.log_var.exp() - 1 - self.log_var)

    @cached_property
    def kl(self) -> Tensor:
        """Summed over latents and averaged over the batch: the scale on which published β values are stated."""
        return self.kl_terms.sum() / len(self.mean)

    def covariance(self, of_samples: bool) -> Tensor:
        """(latents, latents) covariance over the batch, of the means or of samples from the posteriors."""
        centred = self.mean - self.mean.mean(0)
        between = centred.T @ centred / len(centred)
        return between + self.log_var.exp().mean(0).diag() if of_samples else between

    def gaussian_total_correlation(self) -> Tensor:
        """The total correlation, in nats, of a Gaussian with the samples' covariance."""
        covariance = self.covariance(of_samples=True).double()
        return 0.5 * (covariance.diagonal().log().sum() - covariance.logdet())
