"""Pairs of latents that lie on a curve, such as the ring that a hue makes, as one latent each."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from disent.models.aligning.evidence import clearly_positive, halves
from disent.models.aligning.merge import Damage, Merge, times
from disent.models.aligning.paths import path_through
from disent.models.aligning.rotation import Decode
from disent.models.latents import Latent, Periodic

_KNOTS = 64  # each is the median of as many codes, so a stray code moves none
_SPARE = 0.02  # of its noise: a latent whose codes vary less holds under 0.01 nats
_TURN = 2 * math.pi


class Curve(Merge):
    """The curve of two latents, as a radius for each angle once they are whitened. Angles start in its widest gap.

    The code of a ring is that angle. The code of an open arc is the angle standardised by `offset` and `scale`.
    """

    pair: Tensor  # (2,) columns
    centre: Tensor  # (2,)
    whiten: Tensor  # (2, 2)
    unwhiten: Tensor
    angles: Tensor  # (knots,) rising
    radii: Tensor
    closed: Tensor
    offset: Tensor
    scale: Tensor

    def __init__(self, **state: Tensor) -> None:
        super().__init__(**state)
        self.taken = self.pair.tolist()
        self.places = self.taken[:1]

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [(Periodic if self.closed else kind)("z{}_z{}".format(*self.taken))]

    def describe(self) -> str:
        shape, kind = ("a ring", "periodic latent") if self.closed else ("an open arc", "latent")
        first, second = self.taken
        return f"z{first} and z{second} lie on {shape}, and are now one {kind}, z{first}_z{second}."

    def encode(self, codes: Tensor) -> Tensor:
        return (_polar(times(codes[:, self.pair] - self.centre, self.whiten))[1][:, None] - self.offset) / self.scale

    def decode(self, values: Tensor) -> Tensor:
        """An arc stops at its ends."""
        angle = values[:, 0] * self.scale + self.offset
        angle = torch.where(self.closed, angle % _TURN, angle.clamp(self.angles[1], self.angles[-2]))
        after = (angle[:, None] > self.angles).sum(1).clamp(1, len(self.angles) - 1)
        share = (angle - self.angles[after - 1]) / (self.angles[after] - self.angles[after - 1]).clamp(min=1e-9)
        radius = self.radii[after - 1].lerp(self.radii[after], share)
        return times(_cartesian(radius, angle), self.unwhiten) + self.centre


def find_curves(decode: Decode, mean: Tensor, log_var: Tensor, taken: Sequence[int] = ()) -> list[Merge]:
    """Among the columns not `taken`: the pairs that keep to a curve, and whose images survive being moved onto it."""
    if not mean.isfinite().all() or len(mean) < 4 * _KNOTS:
        return []
    (fitted, checked), noise = halves(mean), log_var.exp().mean(0).sqrt()
    if min(len(fitted), len(checked)) < _KNOTS:
        return []
    in_use = (mean.var(0) > _SPARE * noise.square()).nonzero()[:, 0].tolist()
    latest, found = np.sort(checked), []  # in training, the last rows are those of today's encoder
    pairs = map(torch.tensor, itertools.combinations(sorted({*in_use} - {*taken}), 2))
    for pair, fit in itertools.product(pairs, (_curve_around_a_hole, path_through)):
        curve = fit(mean[fitted][:, pair], pair, noise[pair])
        if curve and _go_together(curve, mean[checked], noise):
            damage = Damage.of(curve, decode, mean[latest], log_var[latest])
            # A bent line gains less than a ring. It may be a part of a larger shape, which its samples would leave.
            if damage.ratio < 1 and (isinstance(curve, Curve) or not clearly_positive(damage.both - damage.noisy)):
                found.append((not getattr(curve, "closed", False), damage.ratio, curve))
    curves: list[Merge] = []
    for *_, curve in sorted(found, key=lambda each: each[:2]):  # rings first, and then the least harmful
        if not any({*curve.taken} & {*other.taken} for other in curves):
            curves.append(curve)
    return curves


def _go_together(curve: Merge, codes: Tensor, noise: Tensor) -> bool:
    """Whether the codes lie three times as far from it, in squares, once a column is shuffled.

    If not, every combination of the two occurs, and they are two factors: a curve also passes through a 2 × 2 grid.
    """
    shuffled = codes.clone()
    shuffled[:, curve.taken[0]] = codes[:, curve.taken[0]].roll(1)
    own, apart = (
        ((curve.decode(curve.encode(each)) - each[:, curve.taken]) / noise[curve.taken]).square().sum(1)
        for each in (codes, shuffled)
    )
    return clearly_positive((apart - 3 * own).numpy())


def _curve_around_a_hole(points: Tensor, pair: Tensor, noise: Tensor) -> Curve | None:
    """Some curve passes through any few clusters. So each step along it must be shorter than the way to its middle."""
    if torch.linalg.eigvalsh(points.T.cov() - noise.square().diag()).min() <= 0:  # a line, within the noise
        return None
    unwhiten = torch.linalg.cholesky(points.T.cov(), upper=True)
    white = (points - points.mean(0)) @ unwhiten.inverse()
    middle = (white * white.square().sum(1, keepdim=True)).mean(0) / 2  # of the least-squares circle
    centre, (radius, angle) = points.mean(0) + middle @ unwhiten, _polar(white - middle)
    groups = angle.argsort().tensor_split(_KNOTS)
    radii, angles = (torch.stack([values[rows].median() for rows in groups]) for values in (radius, angle))
    inner = sum((radius[rows] < knot / 2).sum() for rows, knot in zip(groups, radii, strict=True))
    knots = _cartesian(radii, angles)
    steps = (knots.roll(-1, 0) - knots).norm(dim=1)
    breaks = steps > radii.minimum(radii.roll(-1)).clamp(max=radii.median())
    gaps = (angles.roll(-1) - angles) % _TURN
    seam = int(gaps.argmax())
    if inner > len(points) / _KNOTS or breaks.sum() > breaks[seam]:  # only its widest gap may be an opening
        return None
    closed = ~breaks[seam] & (gaps[seam] < 2 * gaps.topk(2).values[1])  # or else a whole value is missing
    start = angles[seam] + gaps[seam] / 2
    unwhiten = torch.tensor([[start.cos(), start.sin()], [-start.sin(), start.cos()]]) @ unwhiten
    angle, angles, radii = (angle - start) % _TURN, ((angles - start) % _TURN).roll(-1 - seam), radii.roll(-1 - seam)
    # One more knot at each end: a ring's neighbours across the seam.
    angles = torch.cat([angles[-1:] - _TURN, angles, angles[:1] + _TURN])
    return Curve(
        pair=pair,
        centre=centre,
        whiten=unwhiten.inverse(),
        unwhiten=unwhiten,
        angles=angles,
        radii=torch.cat([radii[-1:], radii, radii[:1]]),
        closed=closed,
        offset=torch.tensor(0.0) if closed else angle.mean(),
        scale=torch.tensor(1.0) if closed else angle.std(),
    )


def _polar(points: Tensor) -> tuple[Tensor, Tensor]:
    return points.norm(dim=1), torch.atan2(points[:, 1], points[:, 0]) % _TURN


def _cartesian(radius: Tensor, angle: Tensor) -> Tensor:
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
