import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from disent.models.latents.base import Latent

_MOST_SHOWN = 16
_LEAST_SHARE = 0.002  # of the images: a rarer value is not in use


class Quantized(Latent):
    """One of a few numbers on a line."""

    kind = "quantized"

    def traverse(self, seen: np.ndarray, frames: int) -> np.ndarray:
        """The values in use, in order; of very many, the most common."""
        values, counts = np.unique(seen, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:_MOST_SHOWN]
        return np.sort(values[common[counts[common] >= min(_LEAST_SHARE * len(seen), counts.max())]])

    def interpolate(self, start: float, end: float, seen: np.ndarray, frames: int) -> np.ndarray:
        """Through the nearest values in use."""
        values = np.unique([start, end, *np.unique(seen)])
        return values[np.abs(np.linspace(start, end, frames)[:, None] - values).argmin(axis=1)]


@dataclass(frozen=True)
class Categorical(Quantized):
    """A class, coded as its number from 0."""

    classes: Sequence[str] = ()  # what they are called, if they have names
    kind = "categorical"
    has_kl = True

    def interpolate(self, start: float, end: float, seen: np.ndarray, frames: int) -> np.ndarray:
        """No class lies between two others, so it changes once, halfway."""
        return np.where(np.arange(frames) < frames / 2, start, end)

    @staticmethod
    def kl(logits: Tensor) -> Tensor:
        """(..., classes) -> (...,) from the uniform prior."""
        log_q = logits.log_softmax(-1)
        return (log_q.exp() * log_q).sum(-1) + math.log(logits.shape[-1])
