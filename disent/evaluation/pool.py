"""A model's codes for the images that every metric and picture shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from disent.metrics import Sample
from disent.metrics.sample import MIN_KL
from disent.models import Encoding, Latent, Posterior


@dataclass
class Pool:
    latents: list[Latent]
    encoding: Encoding  # on the CPU
    overridden: "Pool | None" = None  # what a subclass's own `encode` returned
    seen_rows: int = 0  # if the rest are held out, how many come first
    notes: list[str] = field(default_factory=list)
    encode: Callable[[np.ndarray], np.ndarray] | None = None  # factors -> scored codes, for a metric that intervenes
    explain: Callable[[], dict[str, Any]] = dict  # measures `explained`, for a model that reconstructs
    sample: Sample | None = None  # see `Evaluator.sample`

    @property
    def codes(self) -> np.ndarray:
        """(rows, latents)."""
        return self.encoding.codes.numpy()

    @property
    def scored(self) -> "Pool":
        return self.overridden or self

    @cached_property
    def explained(self) -> dict[str, Any]:
        """The diagnostics on how much of the images' variance the model reconstructs."""
        return self.explain()

    @cached_property
    def tested(self) -> Encoding:
        """Of the held-out rows, or else of all."""
        q, rows = self.encoding, slice(self.seen_rows, None)
        if type(q) is Posterior:
            return Posterior(q.mean[rows], q.log_var[rows])
        return Encoding(q.codes[rows], q.z[rows], q.kl_terms[rows] if q.has_kl else None)

    @cached_property
    def kl(self) -> np.ndarray:
        """(latents,) nats, or NaN for a latent that has no KL."""
        means = self.tested.kl_terms.mean(0).clamp(min=0).numpy()
        return np.where([latent.has_kl and self.encoding.has_kl for latent in self.latents], means, np.nan)

    @cached_property
    def active(self) -> np.ndarray:
        """(latents,) whether each tells the decoder anything."""
        return np.where(np.isnan(self.kl), np.ptp(self.codes, axis=0) > 0, self.kl > MIN_KL)
