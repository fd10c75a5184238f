"""The kinds of latent, one class each, and what an encoder says of a batch."""

from disent.models.latents.base import Latent
from disent.models.latents.continuous import Continuous, Gaussian, Measured
from disent.models.latents.discrete import Categorical, Quantized
from disent.models.latents.encoding import Encoding
from disent.models.latents.periodic import Periodic
from disent.models.latents.posterior import Posterior

__all__ = [
    "Categorical",
    "Continuous",
    "Encoding",
    "Gaussian",
    "Latent",
    "Measured",
    "Periodic",
    "Posterior",
    "Quantized",
]
