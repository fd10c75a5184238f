import numpy as np
from torch import Tensor

from disent.models.latents.base import Latent


class Continuous(Latent):
    """A real number with no prior, as in a plain autoencoder."""

    kind = "continuous"

    def traverse(self, seen: np.ndarray, frames: int) -> np.ndarray:
        low, high = np.quantile(seen, [0.025, 0.975])
        return np.linspace(low, high, frames)


class Measured(Continuous):
    """A Gaussian latent that is read in the units of a pinned factor."""

    has_kl = True


class Gaussian(Continuous):
    """A real number with the prior N(0, 1)."""

    has_kl = True

    def sample(self, seen: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(rows)

    @staticmethod
    def kl(mean: Tensor, log_var: Tensor) -> Tensor:
        """From the prior, element by element."""
        return 0.5 * (mean.square() + log_var.exp() - 1 - log_var)
