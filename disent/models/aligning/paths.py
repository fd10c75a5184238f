"""Pairs of latents that lie along one bent line, as one latent each: a factor that has spilt into a second latent."""

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor

from disent.models.aligning.merge import Merge, nearest_side
from disent.models.latents import Latent

_MOST_KNOTS = 32
_MOST_WINDING = 2  # its length over its reach: a longer way can pass through anything
_FAINT = 4  # posterior widths, or 1.4 nats: two latents that each spread further both say something of their own
_CLUSTERED = 512  # codes


class Path(Merge):
    """An open polygon through some `columns`. A code becomes the standardised length along it to the nearest point."""

    columns: Tensor
    unit: Tensor  # (columns,) the posterior's widths, in which distances are measured
    corners: Tensor  # (knots, columns)
    lengths: Tensor  # (knots,) the code of each corner

    def __init__(self, **state: Tensor) -> None:
        super().__init__(**state)
        self.taken = self.columns.tolist()
        self.places = self.taken[:1]

    def latents(self, kind: type[Latent]) -> list[Latent]:
        return [kind("z{}_z{}".format(*self.taken))]

    def describe(self) -> str:
        return "z{0} and z{1} lie on one bent line, and are now one latent, z{0}_z{1}.".format(*self.taken)

    def encode(self, codes: Tensor) -> Tensor:
        side, share = nearest_side(codes[:, self.columns] / self.unit, self.corners[:-1], self.corners[1:])
        return self.lengths[side].lerp(self.lengths[side + 1], share)

    def decode(self, values: Tensor) -> Tensor:
        """It stops at its ends."""
        side, share = nearest_side(values, self.lengths[:-1, None], self.lengths[1:, None])
        return self.corners[side[:, 0]].lerp(self.corners[side[:, 0] + 1], share) * self.unit


def path_through(points: Tensor, columns: Tensor, noise: Tensor) -> Path | None:
    """A short way through the centres of clusters that are about as wide as a posterior."""
    some = points[:_CLUSTERED] / noise
    if some.std(0).min() > _FAINT:
        return None
    tree = linkage(some.numpy(), "average")
    clusters = torch.from_numpy(fcluster(tree, max(1, tree[-_MOST_KNOTS, 2]), "distance"))
    centres = [rows.mean(0) for cluster in clusters.unique() if len(rows := some[clusters == cluster]) > 2]
    if len(centres) < 2:
        return None
    corners = torch.stack(centres)
    corners = corners[corners[:, some.std(0).argmax()].argsort()]
    distances = (corners[:, None] - corners).norm(dim=2)
    corners = corners[_short_way(distances.double().numpy())]
    lengths = torch.cat([torch.zeros(1), corners.diff(dim=0).norm(dim=1).cumsum(0)])
    if lengths[-1] > _MOST_WINDING * distances.max():
        return None
    along = lengths[torch.cdist(some, corners).argmin(1)]
    return Path(columns=columns, unit=noise, corners=corners, lengths=(lengths - along.mean()) / along.std())


def _short_way(distances: np.ndarray) -> np.ndarray:
    """An order of the points that no reversal of a stretch shortens (2-opt). An extra point joins its ends for free."""
    distances, order = np.pad(distances, (1, 0)), np.arange(len(distances) + 1)
    while True:
        following = np.roll(order, -1)
        steps = distances[order, following]
        saved = steps[:, None] + steps - distances[np.ix_(order, order)] - distances[np.ix_(following, following)]
        i, j = np.unravel_index(np.triu(saved, 1).argmax(), saved.shape)
        if i >= j or saved[i, j] < 1e-6:
            return order[1:] - 1
        order[i + 1 : j + 1] = order[j:i:-1].copy()
