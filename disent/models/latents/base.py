from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Latent(ABC):
    """One column of a model's code. Scoring, pictures and reports ask it, and assume nothing else.

    `seen` is (n,) values that the decoder has been given, one for each image of the scoring pool.
    """

    name: str
    kind: ClassVar[str]  # continuous, periodic, categorical or quantized
    has_kl: ClassVar[bool] = False

    @abstractmethod
    def traverse(self, seen: np.ndarray, frames: int) -> np.ndarray:
        """The values that a traversal shows: `frames` of them, or one for each class."""

    def interpolate(self, start: float, end: float, seen: np.ndarray, frames: int) -> np.ndarray:
        """(frames,) values on the way from `start` to `end`, both included."""
        return np.linspace(start, end, frames)

    def sample(self, seen: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
        """(rows,) draws from the prior, or for a latent without a fixed one, from the values in use."""
        return rng.choice(seen, rows)
