import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from disent.models.latents.base import Latent
from disent.models.latents.discrete import Categorical


@dataclass(frozen=True)
class Periodic(Latent):
    """An angle from 0 to `period`, with the uniform prior."""

    period: float = 2 * math.pi
    kind = "periodic"
    has_kl = True

    def traverse(self, seen: np.ndarray, frames: int) -> np.ndarray:
        return np.linspace(0, self.period, frames, endpoint=False)

    def interpolate(self, start: float, end: float, seen: np.ndarray, frames: int) -> np.ndarray:
        """The short way round."""
        turn = (end - start + self.period / 2) % self.period - self.period / 2
        return np.linspace(start, start + turn, frames) % self.period

    def sample(self, seen: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(0, self.period, rows)

    @staticmethod
    def kl(logits: Tensor) -> Tensor:
        """(..., arcs) -> (...,) for a posterior that is level on each of some equal arcs."""
        return Categorical.kl(logits)
