"""A trained model's rotation and curves, found in one go."""

import math
from dataclasses import dataclass
from typing import Self

import torch

from disent.errors import DisentError
from disent.models.aligning.curves import Curve, find_curves
from disent.models.aligning.rotation import Decode, Turn, best_rotation
from disent.models.latents import Encoding, Posterior

MOST_LATENTS = 64  # the work grows with their cube
_LITTLE = 0.1  # nats; aligning twice gains about a third of this
_ASSUMED_NOISE = 0.1  # of codes that come with no variance, as a share of the widest one's spread


@dataclass(frozen=True)
class Alignment:
    """What aligning found. Printed, it says so in words."""

    turn: Turn
    curves: list[Curve]

    @classmethod
    def solve(cls, decode: Decode, q: Encoding, independence: bool) -> Self:
        """From the codes of a few thousand images, on the CPU."""
        mean = q.codes
        if not 2 <= mean.shape[1] <= MOST_LATENTS:
            raise DisentError(f"aligning takes 2 to {MOST_LATENTS} latents, and this model has {mean.shape[1]}")
        if not mean.isfinite().all():
            raise DisentError("this model's codes are not finite, so it cannot be aligned")
        if not decode(mean[:64]).isfinite().all():
            raise DisentError("this model's images are not finite, or with a Bernoulli likelihood not from 0 to 1")
        if isinstance(q, Posterior):
            unit, log_var = 1.0, q.log_var
        else:  # it has no prior to give its codes a scale
            unit, log_var = mean.std(0).max().item() or 1.0, torch.full_like(mean, 2 * math.log(_ASSUMED_NOISE))
        turn = best_rotation(lambda z: decode(unit * z), mean / unit, log_var, independence)
        variance = unit**2 * log_var.exp() @ turn.rotation.square()
        return cls(turn, find_curves(lambda z: decode(z @ turn.rotation.T), mean @ turn.rotation, variance.log()))

    @property
    def fall(self) -> float:
        """Of the criterion, in nats an image."""
        return self.turn.kl + self.turn.entropy

    def __str__(self) -> str:
        fall, kl, entropy = (round(nats, 2) + 0.0 for nats in (self.fall, self.turn.kl, self.turn.entropy))
        parts = f": {kl:.2f} from the model's own objective, and {entropy:.2f} from more independent codes"
        lines = [f"The criterion fell by {fall:.2f} nats{parts if self.turn.entropy else ''}."]
        if self.fall < _LITTLE:
            lines.append("There was little to gain: no rotation of these axes is much better than they were.")
        for curve in self.curves:
            shape, kind = ("a ring", "periodic latent") if curve.closed else ("an open arc", "latent")
            lines.append(f"z{curve.first} and z{curve.second} lie on {shape}, and are now one {kind}, {curve.name}.")
        return "\n".join(lines)
