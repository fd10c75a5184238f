from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import check_integer
from disent.models.networks.base import DARK, Network, sixteenth
from disent.models.networks.layers import Unpatch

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
    row_offsets: Tensor
    column_offsets: Tensor

    def __init__(self, shape: tuple[int, int, int], latents: int, width: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        self.register_buffer("places", _places(shape), persistent=False)
        for name, side in (("row_offsets", rows), ("column_offsets", columns)):  # (samples, pixels)
            self.register_buffer(name, _centres(_GLIMPSE)[:, None] / 2 - _centres(side), persistent=False)
        self.patches = nn.Conv2d(channels, 16, _PATCH, stride=_PATCH).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.votes, self.summary = nn.Linear(16, 3), nn.Linear(16, 4)
        self.overview, self.detail = nn.Linear(4 * len(self.places), 32), nn.Linear(_GLIMPSE**2, width)
        self.head = _perceptron(channels * width + 32 + 2, 2 * width, 2 * width, 2 * latents)

    def forward(self, images: Tensor) -> Tensor:
        patches = F.silu(self.patches(images)).flatten(2).mT  # (n, patches, 16)
        weight, offset = self.votes(patches).to(images.dtype).split([1, 2], dim=2)
        centre = ((2 * weight).softmax(1) * (self.places + offset / 8)).sum(1)  # (n, 2), from −1 to 1
        detail = self.detail(self.glimpse(images, centre).flatten(2)).flatten(1)
        return self.head(torch.cat([detail, self.overview(self.summary(patches).flatten(1)), 3 * centre], dim=1))

    def glimpse(self, images: Tensor, centre: Tensor) -> Tensor:
        """(n, channels, 16, 16) means of the pixels under triangular filters, with black beyond the border."""
        y, x = centre[:, :, None, None].chunk(2, dim=1)
        return _filters(self.row_offsets, y) @ images @ _filters(self.column_offsets, x).mT


class GatedDecoder(nn.Module):
    """One perceptron paints every patch from its place. Another, on the code, shifts and scales its hidden units."""

    places: Tensor

    def __init__(self, shape: tuple[int, int, int], latents: int, width: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        self.grid = rows // _PATCH, columns // _PATCH
        self.register_buffer("places", 2 * _places(shape), persistent=False)
        self.gates = _perceptron(latents, 3 * width // 2, 3 * width // 2, 2 * width)
        self.code, self.place = nn.Linear(latents, width), nn.Linear(2, width, bias=False)
        self.hidden, self.paint = nn.Linear(width, width), nn.Linear(width, channels * _PATCH**2)
        self.unpatch = Unpatch(_PATCH)
        nn.init.uniform_(self.place.weight, -5.5, 5.5)  # steep from the start: a unit turns on within a patch
        nn.init.constant_(self.paint.bias, DARK / 3)

    def forward(self, z: Tensor) -> Tensor:
        shift, gain = self.gates(z)[:, None].chunk(2, dim=2)
        units = F.silu(self.code(z)[:, None] + shift + self.place(self.places))  # (n, patches, width)
        units = self.hidden(units).relu() * (1 + gain)
        logits = F.linear(units, 3 * self.paint.weight, 3 * self.paint.bias)  # sharp edges need large logits soon
        return self.unpatch(logits.unflatten(1, self.grid).permute(0, 3, 1, 2))


def _filters(offsets: Tensor, centre: Tensor) -> Tensor:
    """(n, 1, samples, pixels) weights that sum to 1. Each reaches the next sample, or the next pixel if further."""
    pixels = offsets.shape[1]
    reach = max(1 / _GLIMPSE, 2 / pixels)
    area = reach**2 * pixels / 2
    return (reach / area - (offsets / area + centre / area).abs()).relu()


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def _centres(cells: int) -> Tensor:
    """Of equal cells between −1 and 1."""
    return (2 * torch.arange(cells) + 1) / cells - 1


def _places(shape: tuple[int, int, int]) -> Tensor:
    """(patches, 2): the y and x of each patch's centre."""
    return torch.cartesian_prod(*(_centres(side // _PATCH) for side in shape[1:]))
