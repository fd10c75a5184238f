"""A model's codes for the images that every metric and picture shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from disent.metrics.udr import MIN_KL
from disent.models import Encoding, Latent


@dataclass
class Pool:
    latents: list[Latent]
    encoding: Encoding  # on the CPU
    overridden: "Pool | None" = None  # what a subclass's own `encode` returned

    @property
    def codes(self) -> np.ndarray:
        """(rows, latents)."""
        return self.encoding.codes.numpy()

    @property
    def scored(self) -> "Pool":
        return self.overridden or self

    @cached_property
    def kl(self) -> np.ndarray:
        """(latents,) nats, or NaN for a latent that has no KL."""
        means = self.encoding.kl_terms.mean(0).clamp(min=0).numpy()
        return np.where([latent.has_kl and self.encoding.has_kl for latent in self.latents], means, np.nan)

    @cached_property
    def active(self) -> np.ndarray:
        """(latents,) whether each tells the decoder anything."""
        return np.where(np.isnan(self.kl), np.ptp(self.codes, axis=0) > 0, self.kl > MIN_KL)
