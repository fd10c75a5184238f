"""What every way of putting fewer latents in place of several has, and how one is judged."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from disent.models.aligning.rotation import Decode
from disent.models.latents import Latent

CHECKED = 256  # images, the last, on which damage is measured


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


class Damage(NamedTuple):
    """(images,) squared changes in the reconstructions."""

    moved: np.ndarray  # from moving the codes onto a merge
    noisy: np.ndarray  # from its latents' own posterior noise
    both: np.ndarray

    @classmethod
    def of(cls, merge: Merge, decode: Decode, mean: Tensor, log_var: Tensor) -> "Damage":
        codes, taken, changes = mean[-CHECKED:], torch.tensor(merge.taken), []
        noise = torch.randn(codes.shape, generator=torch.Generator().manual_seed(0))
        samples = codes + (0.5 * log_var[-CHECKED:]).exp() * noise
        for some, z in zip(codes.split(64), samples.split(64), strict=True):
            moves = merge.decode(merge.encode(some)), z[:, taken], merge.decode(merge.encode(z))
            images = torch.stack([decode(some.index_copy(1, taken, values)) for values in moves])
            changes.append((images - decode(some)).flatten(2).square().sum(2))
        return cls(*torch.cat(changes, dim=1).cpu().numpy())

    @property
    def ratio(self) -> float:
        """Under 1, the merge does less than the noise."""
        return float(self.moved.sum() / self.noisy.sum()) if self.noisy.any() else math.inf


def nearest_side(points: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """The number of the line segment nearest to each point, and the share of the way along it: (n, 1) each."""
    offsets, sides = points[:, None] - starts, ends - starts  # (n, sides, columns)
    shares = ((offsets * sides).sum(2) / sides.square().sum(1).clamp(min=1e-12)).clamp(0, 1)
    side = (offsets - shares[..., None] * sides).square().sum(2).argmin(1, keepdim=True)
    return side, shares.gather(1, side)


def times(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix` in float32, which autocast and TF32 would round to a few bits."""
    return (rows.float()[:, :, None] * matrix).sum(1)
