"""Latents whose codes lie on several separate rings, as a kind and an angle.

A VAE gives each shape that turns a ring of its own, wound through a few latents. No rotation of the axes parts the two
factors: the shape is which ring a code lies on, and the orientation is how far round.
"""

import math

import numpy as np
import torch
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, laplacian
from torch import Tensor

from disent.models.aligning.merge import CHECKED, Damage, Merge, nearest_side
from disent.models.aligning.rotation import Decode
from disent.models.latents import Categorical, Latent, Periodic

_NEIGHBOURS = 32  # and so the fewest codes that make a kind
_KNOTS = 32


class Kinds(Merge):
    """Closed polygons through some `columns`. A code becomes the nearest one's number, and a place along it."""

    columns: Tensor
    unit: Tensor  # (columns,) the posterior's widths, in which distances are measured
    knots: Tensor  # (kinds, knots, columns), with as many codes near each

    def __init__(self, **state: Tensor) -> None:
        super().__init__(**state)
        self.taken = self.columns.tolist()
        self.places = self.taken[:2]

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [Categorical("kind"), Periodic("angle")]

    def describe(self) -> str:
        names = ", ".join(f"z{column}" for column in self.taken)
        return f"{names} lie on {len(self.knots)} separate rings, and are now two latents, kind and angle."

    def encode(self, codes: Tensor) -> Tensor:
        starts, ends = self.knots.flatten(0, 1), self.knots.roll(-1, 1).flatten(0, 1)
        side, share = nearest_side(codes[:, self.columns] / self.unit, starts, ends)
        along = (side + share) % _KNOTS
        return torch.cat([side // _KNOTS, along * 2 * math.pi / _KNOTS], dim=1)

    def decode(self, values: Tensor) -> Tensor:
        kind, along = values[:, 0].round().long().clamp(0, len(self.knots) - 1), values[:, 1] * _KNOTS / (2 * math.pi)
        start, end = (self.knots[kind, (along.floor().long() + ahead) % _KNOTS] for ahead in (0, 1))
        return start.lerp(end, along[:, None] % 1) * self.unit

    def share(self, kl: Tensor) -> Tensor:
        """The kind gets as much as it takes to name one, and the angle the rest."""
        named = kl.clamp(max=math.log(len(self.knots)))
        return torch.stack([named, kl - named], dim=1)


def find_kinds(decode: Decode, mean: Tensor, log_var: Tensor, taken: list[int]) -> list[Kinds]:
    """Among the columns not `taken`. A ring spreads one factor thinly, so the least informative are tried first."""
    unit = log_var.exp().mean(0).sqrt()
    free = [column for column in (mean.std(0) / unit).argsort().tolist() if column not in taken]
    for count in range(2, len(free) + 1):
        columns = torch.tensor(sorted(free[:count]))
        if rings := _separate_rings((mean / unit)[:-CHECKED, columns]):
            kinds = Kinds(columns=columns, unit=unit[columns], knots=torch.stack(rings))
            if Damage.of(kinds, decode, mean, log_var).ratio < 1:
                return [kinds]
    return []


def _separate_rings(points: Tensor) -> list[Tensor]:
    """The knots of each piece in the graph of mutual neighbours, if there are several and all are rings."""
    nearest = torch.cdist(points, points).topk(_NEIGHBOURS + 1, largest=False).indices
    near = torch.zeros(len(points), len(points), dtype=torch.bool).scatter_(1, nearest, True)
    graph = csr_array((near & near.T).numpy(), dtype=float)
    labels = connected_components(graph)[1]
    pieces = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > _NEIGHBOURS)]
    rings = []
    for rows in pieces if len(pieces) > 1 else []:
        # On a ring, the two smoothest eigenvectors of the graph's Laplacian are a cosine and a sine.
        waves = eigh(laplacian(graph[rows][:, rows], normed=True).toarray(), subset_by_index=[1, 2])[1]
        groups = points[rows[np.arctan2(*waves.T).argsort()]].tensor_split(_KNOTS)
        rings.append(knots := torch.stack([group.mean(0) for group in groups]))
        if not _is_ring(points[rows], knots):
            return []
    return rings


def _is_ring(points: Tensor, knots: Tensor) -> bool:
    """As for a pair: hardly a code is nearer the middle than the knots, and no step is longer than the way there."""
    middle = knots.mean(0)
    inner = (points - middle).norm(dim=1) < torch.cdist(points, knots).amin(1)
    steps = (knots.roll(-1, 0) - knots).norm(dim=1)
    return bool(inner.sum() <= len(points) / _KNOTS and (steps < (knots - middle).norm(dim=1)).all())
