"""What every way of putting fewer latents in place of several has, and how one is judged."""

import math

import torch
from torch import Tensor, nn

from disent.models.aligning.rotation import Decode
from disent.models.latents import Latent

CHECKED = 256  # images, the last, on which `damage` is measured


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


def damage(decode: Decode, mean: Tensor, log_var: Tensor, merge: Merge) -> float:
    """How much a merge changes the reconstructions, in units of what its latents' own posterior noise does."""
    codes, taken = mean[-CHECKED:], torch.tensor(merge.taken)
    noise = (0.5 * log_var[-CHECKED:]).exp() * torch.randn(codes.shape, generator=torch.Generator().manual_seed(0))

    def change(values: Tensor) -> float:
        batches = zip(codes.split(64), codes.index_copy(1, taken, values).split(64), strict=True)
        return sum((decode(old) - decode(new)).square().sum().item() for old, new in batches)

    noisy = change((codes + noise)[:, taken])
    return change(merge.decode(merge.encode(codes))) / noisy if noisy > 0 else math.inf


def nearest_side(points: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """The number of the line segment nearest to each point, and the share of the way along it: (n, 1) each."""
    offsets, sides = points[:, None] - starts, ends - starts  # (n, sides, columns)
    shares = ((offsets * sides).sum(2) / sides.square().sum(1).clamp(min=1e-12)).clamp(0, 1)
    side = (offsets - shares[..., None] * sides).square().sum(2).argmin(1, keepdim=True)
    return side, shares.gather(1, side)


def times(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix` in float32, which autocast and TF32 would round to a few bits."""
    return (rows.float()[:, :, None] * matrix).sum(1)
