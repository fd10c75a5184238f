import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import check_integer
from disent.models.fusing import fused
from disent.models.networks.base import DARK, Network, perceptron, sixteenth

_PATCH = 8  # pixels a side
_GLIMPSE = 16  # samples a side, over half of the image's height and width


class Gated(Network):
    """The encoder learns where to look and takes a glimpse there. The decoder paints patches, gated by the code.

    It is made for SOAP: few layers run once for each patch, and most weight matrices are small enough to rotate.
    """

    def __init__(self, shape: tuple[int, int, int], latents: int = 10, width: int = 64) -> None:
        super().__init__(shape, latents)
        sixteenth(shape)
        check_integer("width", width)
        self.encoder, self.decoder = GlimpseEncoder(shape, latents, width), GatedDecoder(shape, latents, width)


class GlimpseEncoder(nn.Module):
    """Patches vote for a centre. What lies around it looks the same wherever it is, so it is learnt only once."""

    places: Tensor
    filters: Tensor

    def __init__(self, shape: tuple[int, int, int], latents: int, width: int) -> None:
        super().__init__()
        channels = shape[0]
        self.register_buffer("filters", _filters(shape[1:]), persistent=False)
        self.register_buffer("places", _places(shape), persistent=False)
        self.patches = nn.Conv2d(channels, 16, _PATCH, stride=_PATCH).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.votes, self.summary = nn.Linear(16, 3), nn.Linear(16, 4)
        self.overview, self.detail = nn.Linear(4 * len(self.places), 32), nn.Linear(_GLIMPSE**2, width)
        self.head = perceptron(channels * width + 32 + 2, 2 * width, 2 * width, 2 * latents)

    def forward(self, images: Tensor) -> Tensor:
        # Products with so few features are quickest with a column for each patch of the batch.
        patches, votes, summary = cut(images=images).flatten(0, 2).flatten(1).T, self.votes, self.summary
        assert self.patches.bias is not None
        units = F.silu(torch.addmm(self.patches.bias[:, None], self.patches.weight.flatten(1), patches))
        units = torch.cat([votes.bias, summary.bias])[:, None].addmm(torch.cat([votes.weight, summary.weight]), units)
        weight, offset, features = units.to(images.dtype).view(7, len(images), len(self.places)).split([1, 2, 4])
        centre = ((2 * weight).softmax(2) * torch.add(self.places.T[:, None], offset, alpha=1 / 8)).sum(2).T  # (n, 2)
        detail = self.detail(glimpse(centre, images=images, filters=self.filters).flatten(2)).flatten(1)
        return self.head(torch.cat([detail, self.overview(features.permute(1, 2, 0).flatten(1)), 3 * centre], dim=1))


class GatedDecoder(nn.Module):
    """One perceptron paints every patch from its place. Another, on the code, shifts and scales its hidden units."""

    places: Tensor

    def __init__(self, shape: tuple[int, int, int], latents: int, width: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        self.grid = rows // _PATCH, columns // _PATCH
        self.register_buffer("places", 2 * _places(shape), persistent=False)
        self.gates = perceptron(latents, 3 * width // 2, 3 * width // 2, 2 * width)
        self.code, self.place = nn.Linear(latents, width), nn.Linear(2, width, bias=False)
        self.hidden, self.paint = nn.Linear(width, width), nn.Linear(width, channels * _PATCH**2)
        nn.init.uniform_(self.place.weight, -5.5, 5.5)  # steep from the start: a unit turns on within a patch
        nn.init.constant_(self.paint.bias, DARK / 3)

    def forward(self, z: Tensor) -> Tensor:
        shift, gain = self.gates(z).chunk(2, dim=1)
        units = silu_of_sums(self.code(z) + shift, self.place(self.places))  # (n, patches, width)
        units = gated_relu(F.linear(units, self.hidden.weight), self.hidden.bias, gain)
        logits = F.linear(units, 3 * self.paint.weight)  # sharp edges need large logits soon
        return assemble(logits.unflatten(1, self.grid), 3 * self.paint.bias)


@fused()
def silu_of_sums(codes: Tensor, places: Tensor) -> Tensor:
    return F.silu(codes[:, None] + places)


@fused()
def gated_relu(units: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    return (units + bias.to(units.dtype)).relu_() * (1 + gain[:, None])


@fused()
def cut(*, images: Tensor) -> Tensor:
    """(n, channels, height, width) -> (n, rows, columns, channels, 8, 8)."""
    return images.unflatten(3, (-1, _PATCH)).unflatten(2, (-1, _PATCH)).permute(0, 2, 4, 1, 3, 5)


@fused()
def assemble(patches: Tensor, bias: Tensor) -> Tensor:
    """(n, rows, columns, channels × 8 × 8) -> (n, channels, height, width)."""
    patches = (patches + bias.to(patches.dtype)).unflatten(3, (-1, _PATCH, _PATCH))
    return patches.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)


@fused()
def glimpse(centre: Tensor, *, images: Tensor, filters: Tensor) -> Tensor:
    """(n, channels, 16, 16) means of the pixels under triangular filters, with black beyond the border."""
    offsets, slopes, peak = filters.split([_GLIMPSE, 2, 1])
    distances = ((centre[:, :, None] * slopes).sum(1)[:, None, None] + offsets).abs()
    down, across = (peak - distances).relu_().split(list(images.shape[2:]), dim=3)
    return down @ images @ across.mT


def _filters(sides: tuple[int, ...]) -> Tensor:
    """A column for each row of pixels and then each column: its offset from each sample, two slopes and the peak.

    A filter sums to 1, and reaches the next sample, or the next pixel if that is further.
    """
    pixels = torch.cat([torch.full((side,), side) for side in sides])
    reach = (2 / pixels).clamp(min=1 / _GLIMPSE)
    offsets = _centres(_GLIMPSE)[:, None] / 2 - torch.cat([_centres(side) for side in sides])
    return torch.vstack([offsets, torch.block_diag(*map(torch.ones, sides)), reach]) / (reach**2 * pixels / 2)


def _centres(cells: int) -> Tensor:
    """Of equal cells between −1 and 1."""
    return (2 * torch.arange(cells) + 1) / cells - 1


def _places(shape: tuple[int, int, int]) -> Tensor:
    """(patches, 2): the y and x of each patch's centre."""
    return torch.cartesian_prod(*(_centres(side // _PATCH) for side in shape[1:]))
