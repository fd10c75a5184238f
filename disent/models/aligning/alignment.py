"""A trained model's rotation and curves, found in one go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch

from disent.errors import DisentError
from disent.models.aligning.curves import Curve, find_curves
from disent.models.aligning.kinds import Kinds, find_kinds
from disent.models.aligning.merge import Merge
from disent.models.aligning.pins import Pin
from disent.models.aligning.rotation import Decode, Turn, best_rotation, turned_by
from disent.models.latents import Encoding, Posterior

MOST_LATENTS = 64  # the work grows with their cube
_LITTLE = 0.1  # nats; about what is left to gain in a model that was aligned in training
_ASSUMED_NOISE = 0.1  # of codes that come with no variance, as a share of the widest one's spread


@dataclass(frozen=True)
class Alignment:
    """What aligning found. Printed, it says so in words."""

    turn: Turn
    curves: Sequence[Merge] = ()
    sought_kinds: bool = False
    pins: Sequence[Pin] = ()  # where the turn was also fitted to their labels

    @classmethod
    def solve(cls, decode: Decode, q: Encoding, independence: bool, kinds: bool, fixed: int = 0) -> Self:
        """From the codes of a few thousand images, on the CPU. The first `fixed` latents stay as they are."""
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
        turn = best_rotation(lambda z: decode(unit * z), mean / unit, log_var, independence, fixed)
        turned = turned_by(turn.rotation, decode, mean, log_var + 2 * math.log(unit))
        curves = find_curves(*turned, taken=range(fixed))
        # Kinds come before a bent line, which may be a part of their rings.
        taken = [*range(fixed), *(column for curve in curves if isinstance(curve, Curve) for column in curve.taken)]
        for found in find_kinds(*turned, taken) if kinds else []:
            curves = [*(curve for curve in curves if not {*curve.taken} & {*found.taken}), found]
        return cls(turn, curves, kinds)

    @property
    def fall(self) -> float:
        """Of the criterion, in nats an image."""
        return self.turn.kl + self.turn.entropy

    def __str__(self) -> str:
        kl, entropy = (round(nats, 2) + 0.0 for nats in (self.turn.kl, self.turn.entropy))
        parts = f": {kl:.2f} from the model's own objective, and {entropy:.2f} from more independent codes"
        lines = [f"The criterion fell by {kl + entropy:.2f} nats{parts if self.turn.entropy else ''}."]
        if self.fall < _LITTLE:
            lines.append("There was little to gain: no rotation of these axes is much better than they were.")
        lines += [curve.describe() for curve in self.curves]
        if self.sought_kinds and not any(isinstance(curve, Kinds) for curve in self.curves):
            lines.append("No kinds were found: no latents lie on several separate rings.")
        return "\n".join(lines)
