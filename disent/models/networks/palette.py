import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import DisentError, check_integer
from disent.models.fusing import fused
from disent.models.moments import Moments
from disent.models.networks.base import ALL_PIXELS, Network, Pixels, perceptron
from disent.models.networks.gated import gated_relu, silu_of_sums

_SIDE = 32  # pixels a side, at most, that the encoder sees and that a training step draws
CELL = 4  # of those, along a side of a cell
_KNOTS = 11  # along a side of a brush, at most: it is linear between them
_BRUSHES = 32
_LARGEST = 512
_KERNELS = "disent.models.networks.palette_kernels"


class Palette(Network):
    """For scenes and photographs of any size. The code gives a few colours, and each pixel is a mixture of them.

    So colour times shape needs no learning. Both halves work in units of the data's own mean and spread, which they
    measure in the first steps of training, so faint images train as vivid ones do.
    """

    decoder: "PaletteDecoder"

    def __init__(self, shape: tuple[int, int, int], latents: int = 12, colours: int = 8, width: int = 64) -> None:
        super().__init__(shape, latents)
        check_integer("colours", colours, 2)
        check_integer("width", width)
        if max(shape[1:]) > _LARGEST:
            raise DisentError(f"image sides can be up to {_LARGEST}, not {shape[1]} × {shape[2]}: set data.size")
        moments = Moments(self.shape)
        self.encoder = EdgeEncoder(moments, latents, width)
        self.decoder = PaletteDecoder(moments, latents, colours, width)
        self.period = math.prod(self.decoder.strides)

    @contextmanager
    def drawing(self, step: int) -> Iterator[Pixels]:
        """A lattice of at most 32 × 32 pixels, which visits every pixel in turn. Neighbours add little."""
        down, across = self.decoder.strides
        pixels = slice(step % down, None, down), slice((step // down + step % down) % across, None, across)
        self.decoder.pixels = pixels
        try:
            yield pixels
        finally:
            self.decoder.pixels = ALL_PIXELS

    def caveat(self, images: Tensor) -> str | None:
        """Advice, if a tenth of each image's pixels hold nine tenths of what sets it apart from the median image."""
        images = images.cpu().contiguous()  # torch 2.14's median along an expanded axis is wrong
        changes = (images - images.median(0).values).square().sum(1).flatten(1)
        if changes.topk(changes.shape[1] // 10).values.sum() <= 0.9 * changes.sum():
            return None
        return (
            "These images show something small on a fixed background. If it moves about, experiment=fast suits them "
            "better: this recipe is for whole scenes, and mixes up position and shape."
        )


class EdgeEncoder(nn.Module):
    """A perceptron on the patches of a reduced image and of its edges, which are the same for any colours."""

    down: Tensor
    across: Tensor

    def __init__(self, moments: Moments, latents: int, width: int) -> None:
        super().__init__()
        self.moments, (channels, *sides) = moments, moments.mean.shape
        grid = [min(math.ceil(side / CELL), _SIDE // CELL) for side in sides]
        for name, side, cells in zip(("down", "across"), sides, grid, strict=True):
            means = F.adaptive_avg_pool1d(torch.eye(side), cells * CELL)  # (pixels, reduced pixels)
            self.register_buffer(name, means, persistent=False)
        self.patches = nn.Linear((channels + 1) * CELL**2, 32, bias=False)
        self.place, self.narrow = nn.Parameter(torch.zeros(math.prod(grid), 32)), nn.Linear(32, 4, bias=False)
        self.head = perceptron(4 * len(self.place), 2 * width, 2 * width, 2 * latents)
        [*self.head.parameters()][-1].data[latents:] -= 3  # the last bias: little noise at first

    def forward(self, images: Tensor) -> Tensor:
        self.moments.observe(images)
        gain = 0.4 * self.moments.variance.rsqrt()
        inputs = patches(images=self.reduce(images), mean=self.reduce(self.moments.mean), gain=gain)
        return self.head(self.narrow(F.silu(self.patches(inputs) + self.place)).flatten(1))

    def reduce(self, images: Tensor) -> Tensor:
        if images.shape[-2:] == (self.down.shape[1], self.across.shape[1]):
            return images
        with torch.autocast(images.device.type, enabled=False):  # half precision would lose faint differences
            return self.down.T @ (images @ self.across)


class PaletteDecoder(nn.Module):
    """The image is a grid of cells. A perceptron, gated by the code, gives the strengths of brushes at each corner.

    A brush raises or lowers each colour's share in the four cells around its corner. It fades to nothing at their
    far sides, so there can be no seam between two cells.
    """

    corners: Tensor
    fades: Tensor

    def __init__(self, moments: Moments, latents: int, colours: int, width: int) -> None:
        super().__init__()
        self.moments, self.colours, (channels, *self.sides) = moments, colours, moments.mean.shape
        self.strides, self.pixels = [math.ceil(side / _SIDE) for side in self.sides], ALL_PIXELS
        self.grid = [math.ceil(side / (CELL * stride)) for side, stride in zip(self.sides, self.strides, strict=True)]
        places = torch.cartesian_prod(*(torch.linspace(-2, 2, cells + 1) for cells in self.grid))
        numbers = torch.arange(len(places)).view(self.grid[0] + 1, -1)
        self.register_buffer("corners", numbers.unfold(0, 2, 1).unfold(1, 2, 1).flatten(), persistent=False)
        fades = torch.einsum("ayi,bxj->abyxij", *(_fades(CELL * stride) for stride in self.strides))
        self.register_buffer("fades", 6 * fades.flatten(4).flatten(0, 1), persistent=False)  # (corner, y, x, knots)

        self.palette = perceptron(latents, width, width, channels * colours)
        self.gates = perceptron(latents, 3 * width // 2, 3 * width // 2, width + _BRUSHES)
        self.code, self.hidden = nn.Linear(latents, width, bias=False), nn.Linear(width, _BRUSHES)
        # Each unit starts as a slope across the image, which the code moves.
        self.place = nn.Parameter(places @ torch.empty(2, width).uniform_(-2, 2) + torch.randn(len(places), width))
        flat = 0.1 * torch.randn(colours * _BRUSHES)
        self.brushes = nn.Parameter(flat + 0.01 * torch.randn(self.fades.shape[3], len(flat)))

    def forward(self, z: Tensor) -> Tensor:
        shift, gain = self.gates(z).split([self.place.shape[1], _BRUSHES], dim=1)
        units = silu_of_sums(self.code(z) + shift, self.place)  # (n, corners, width)
        strengths = gated_relu(F.linear(units, self.hidden.weight), self.hidden.bias, gain)
        cells = strengths.index_select(1, self.corners).view(-1, 4 * _BRUSHES)
        fades = self.fades[:, *self.pixels]
        brushes = (fades.flatten(1, 2) @ self.brushes).unflatten(2, (self.colours, -1)).permute(2, 1, 0, 3)
        scores = brushes.reshape(-1, 4 * _BRUSHES) @ cells.T
        scores = scores.view(self.colours, *fades.shape[1:3], len(z), *self.grid)
        with torch.autocast(z.device.type, enabled=False):
            images = mix(scores.float(), self.colours_of(z))
        rows, columns = (len(range(side)[part]) for side, part in zip(self.sides, self.pixels, strict=True))
        return images[:, :, :rows, :columns].logit(1e-6)

    def colours_of(self, z: Tensor) -> Tensor:
        """(n, channels, colours) around the data's mean colour, from which they stray as far as the data does."""
        mean = self.moments.mean.float().mean((1, 2)).clamp(0.01, 0.99)[:, None]
        gain = 2.5 * self.moments.variance.float().sqrt() / (mean * (1 - mean))  # over the sigmoid's slope
        return torch.addcmul(mean.logit(), self.palette(z).float().unflatten(1, (-1, self.colours)), gain).sigmoid()


@fused(_KERNELS)
def patches(*, images: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
    """(n, cells, values): in each cell, the standardised pixels and then the strength of the edge at each."""
    down, across = (images.diff(dim=axis).abs().amax(1, keepdim=True) for axis in (2, 3))
    edges = (F.pad(down, (0, 0, 0, 1)).maximum(F.pad(across, (0, 1))) * (4 * gain)).clamp(max=1)
    planes = torch.cat([(images - mean) * gain, edges], dim=1)
    return planes.unflatten(3, (-1, CELL)).unflatten(2, (-1, CELL)).permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)


@fused(_KERNELS)
def mix(scores: Tensor, colours: Tensor) -> Tensor:
    """(colours, y, x, n, rows, columns) log-shares of (n, channels, colours) -> (n, channels, height, width)."""
    shares = scores.permute(3, 0, 4, 1, 5, 2).flatten(4, 5).flatten(2, 3).softmax(1)
    return (colours @ shares.flatten(2)).unflatten(2, shares.shape[2:])


def _fades(pixels: int) -> Tensor:
    """(2, pixels, knots): how the knots of the brush at a cell's first corner, and at its last, reach each pixel."""
    places, knots = (torch.arange(-pixels, pixels) + 0.5) / pixels, min(2 * pixels, _KNOTS)
    between = F.interpolate(torch.eye(knots)[None], 2 * pixels, mode="linear", align_corners=True)[0].T
    return ((1 - places.abs())[:, None] * between).view(2, pixels, knots).flip(0)
