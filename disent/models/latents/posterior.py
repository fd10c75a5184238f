from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from disent.models.latents.continuous import Gaussian
from disent.models.latents.encoding import Encoding

_LOG_VAR_RANGE = -30.0, 20.0  # the squared variance and the precision then fit float32, as do their gradients


@dataclass
class Posterior(Encoding):
    """A diagonal Gaussian q(z | x) for each image."""

    mean: Tensor
    log_var: Tensor

    def __post_init__(self) -> None:
        # Straight through, so that a latent outside the range still gets the gradient that brings it back.
        value = self.log_var.detach()
        self.log_var = value.clamp(*_LOG_VAR_RANGE) + (self.log_var - value)

    @cached_property
    def codes(self) -> Tensor:  # type: ignore[override]
        return self.mean

    @cached_property
    def z(self) -> Tensor:  # type: ignore[override]
        return self.mean + (0.5 * self.log_var).exp() * torch.randn_like(self.mean)

    @cached_property
    def kl_terms(self) -> Tensor:  # type: ignore[override]
        return Gaussian.kl(self.mean, self.log_var)

    def covariance(self, of_samples: bool) -> Tensor:
        between = super().covariance(of_samples=False)
        return between + self.log_var.exp().mean(0).diag() if of_samples else between
