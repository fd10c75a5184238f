"""What each kind of object looks like, in its own frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.models.pose.frames import Frame, lattice

_CLEAR = -12.0  # the logit of the opacity beyond a template


class Templates(nn.Module):
    """For each kind, a square of *layers*: the logits of an opacity and of a colour, to lay over the background.

    The latents of *appearance* add to the layers linearly. A tint shifts one channel of the colour everywhere, and
    each content latent adds a learnt pattern of the kind's own.
    """

    pixels: Tensor
    cells: Tensor
    disc: Tensor
    tints: Tensor

    def __init__(self, shape: tuple[int, int, int], kinds: int, tint: bool, content: int, reach: float) -> None:
        super().__init__()
        channels, side = shape[0], min(max(max(shape[1:]) // 2, 32), 64)
        self.register_buffer("pixels", lattice(*shape[1:]), persistent=False)
        self.register_buffer("cells", lattice(side, side).flatten(0, 1) * 2 / side, persistent=False)
        distance = lattice(side, side).norm(dim=-1) * 2 / side
        self.register_buffer("disc", (distance < 1).float(), persistent=False)
        self.register_buffer("tints", torch.eye(1 + channels)[1 : 1 + channels * tint], persistent=False)

        # Rough discs with a radius of gyration of 1 / reach. Their differences start the kinds apart.
        patterns = torch.zeros(kinds, 1 + content, 1 + channels, side, side)
        patterns[:, :, 0] = 0.3 * F.interpolate(torch.randn(kinds, 1 + content, 8, 8), size=side, mode="bicubic")
        patterns[:, 0, 0] += (5 * (2**0.5 - distance * reach)).clamp(-6, 3)
        self.patterns = nn.Parameter(patterns)  # (kinds, 1 + content, layers, side, side): the mean comes first

    def basis(self, points: Tensor | None = None) -> Tensor:
        """(kinds, 1 + appearance, layers, rows, columns), on the templates' own cells or at the given points."""
        patterns: Tensor = self.patterns
        if points is not None:
            zero = patterns.new_zeros(len(patterns))  # the outermost ring lies within the outermost cells' centres
            whole = Frame(zero[:, None].expand(-1, 2), zero + patterns.shape[-1] / 2, zero)
            sampled = whole.crop(patterns.flatten(1, 2), points)
            patterns = sampled.view(*patterns.shape[:3], *points.shape[:2])
        tints = self.tints[None, ..., None, None].expand(len(patterns), -1, -1, *patterns.shape[3:])
        return torch.cat([patterns[:, :1], tints, patterns[:, 1:]], 1)

    def means(self, background: Tensor) -> Tensor:
        """(kinds, channels, side, side) each kind with its appearance at 0, less the background."""
        layers = self.patterns[:, 0].sigmoid()
        return layers[:, :1] * self.disc * (layers[:, 1:] - background[:, None, None])

    def centroids(self, drawn: Tensor) -> Tensor:
        """Their `means` -> (kinds, 2) points of the unit disc."""
        weights = drawn.square().sum(1).flatten(1)
        return weights @ self.cells / (weights.sum(1, keepdim=True) + 1e-12)

    def forward(self, kind: Tensor, appearance: Tensor, frame: Frame, background: Tensor) -> Tensor:
        """(n, channels, height, width) in [0, 1]."""
        layers = combine(self.basis(), kind, appearance)
        opacity, colour = layers.split([1, layers.shape[1] - 1], 1)
        # `place` pads with 0, so the opacity is measured from clear while it moves.
        layers = frame.place(torch.cat([(opacity - _CLEAR) * self.disc, colour], 1), self.pixels)
        opacity, colour = layers.split([1, layers.shape[1] - 1], 1)
        return background[..., None, None].lerp(colour.sigmoid(), (opacity + _CLEAR).sigmoid())


def behind(background: Tensor, backdrop: Tensor) -> Tensor:
    """The (channels,) mean background, shifted for each image by (n, channels) if there are any.

    Always a copy: the next batch changes the mean in place, perhaps before this one's backward pass.
    """
    return (background + backdrop).clamp(0, 1) if backdrop.shape[1] else background.clone()


def combine(basis: Tensor, kind: Tensor, appearance: Tensor) -> Tensor:
    """(n, layers, rows, columns) for (n,) kinds and (n, appearance) latents."""
    chosen = kind[:, None] == torch.arange(len(basis), device=kind.device)
    weights = chosen[..., None] * F.pad(appearance, (1, 0), value=1)[:, None]  # (n, kinds, 1 + appearance)
    return (weights.flatten(1) @ basis.flatten(0, 1).flatten(1)).view(-1, *basis.shape[2:])
