"""Pairs of latents that lie on a curve, such as the ring that a hue makes, as one latent each."""

import itertools
import math

import torch
from torch import Tensor, nn

from disent.models.aligning.rotation import Decode
from disent.models.latents import Latent, Periodic

_KNOTS = 64  # each is the median of as many codes, so a stray code moves none
_CHECKED = 256  # images
_TURN = 2 * math.pi


class Merge(nn.Module):
    """Fewer latents in place of several. All its state is in buffers."""

    taken: list[int]  # the columns that it replaces
    places: list[int]  # those of them where its own latents go

    def __init__(self, **state: Tensor) -> None:
        super().__init__()
        for name, value in state.items():
            self.register_buffer(name, value.clone())

    def latents(self, kind: type[Latent]) -> list[Latent]:
        """One for each place. An ordinary one is a `kind`."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def encode(self, codes: Tensor) -> Tensor:
        """(n, latents) -> (n, places)."""
        raise NotImplementedError

    def decode(self, values: Tensor) -> Tensor:
        """(n, places) -> (n, taken)."""
        raise NotImplementedError

    def share(self, kl: Tensor) -> Tensor:
        """The (n,) KL of all that it replaces, as (n, places)."""
        return kl[:, None]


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


def find_curves(decode: Decode, mean: Tensor, log_var: Tensor) -> list[Curve]:
    """The pairs that go round a hole, and whose images survive being moved onto their curve."""
    if len(mean) < 2 * _KNOTS or mean.shape[1] < 2:
        return []
    beyond_noise, found = mean.T.cov() - log_var.exp().mean(0).diag(), []
    for pair in map(torch.tensor, itertools.combinations(range(mean.shape[1]), 2)):
        is_plane = torch.linalg.eigvalsh(beyond_noise[pair][:, pair]).min() > 0  # and no line with a spare latent
        if is_plane and (curve := _curve_around_a_hole(mean[:, pair], pair)):
            found.append((damage(decode, mean, log_var, curve), curve))
    curves: list[Curve] = []
    for harm, curve in sorted(found, key=lambda each: each[0]):
        if harm < 1 and not any({*curve.taken} & {*other.taken} for other in curves):
            curves.append(curve)
    return curves


def damage(decode: Decode, mean: Tensor, log_var: Tensor, merge: Merge) -> float:
    """How much a merge changes the reconstructions, in units of what its latents' own posterior noise does."""
    codes, taken = mean[-_CHECKED:], torch.tensor(merge.taken)
    noise = (0.5 * log_var[-_CHECKED:]).exp() * torch.randn(codes.shape, generator=torch.Generator().manual_seed(0))

    def change(values: Tensor) -> float:
        batches = zip(codes.split(64), codes.index_copy(1, taken, values).split(64), strict=True)
        return sum((decode(old) - decode(new)).square().sum().item() for old, new in batches)

    noisy = change((codes + noise)[:, taken])
    return change(merge.decode(merge.encode(codes))) / noisy if noisy > 0 else math.inf


def _curve_around_a_hole(points: Tensor, pair: Tensor) -> Curve | None:
    """Some curve passes through any few clusters. So each step along it must be shorter than the way to its middle."""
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


def times(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix` in float32, which autocast and TF32 would round to a few bits."""
    return (rows.float()[:, :, None] * matrix).sum(1)


def _polar(points: Tensor) -> tuple[Tensor, Tensor]:
    return points.norm(dim=1), torch.atan2(points[:, 1], points[:, 0]) % _TURN


def _cartesian(radius: Tensor, angle: Tensor) -> Tensor:
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
