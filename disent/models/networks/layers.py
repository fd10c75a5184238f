"""Layers that the networks need and torch lacks, or has only in a slower form."""

from torch import Tensor, nn


class Unflatten(nn.Module):
    """(n, features) -> (n, channels, height, width), channels last in memory, where convolutions are fastest."""

    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        self.sizes = (height, width, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, self.sizes).permute(0, 3, 1, 2)


class Unpatch(nn.Module):
    """`nn.PixelShuffle`, in a third of its time on channels-last input."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        return _unpatch(x, self.side)


class NarrowConvTranspose(nn.ConvTranspose2d):
    """A 4 × 4, stride-2 transposed convolution to a few channels, which torch computes slowly.

    Each of the four pixel parities is a 2 × 2 convolution, so the same map is one convolution and a pixel shuffle.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        # (in, out, tap y, parity y, tap x, parity x) -> (out × parities, in, tap y, tap x)
        taps = self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).flip(2, 4).permute(1, 3, 5, 0, 2, 4).flatten(0, 2)
        assert self.bias is not None
        parities = nn.functional.conv2d(x, taps, self.bias.repeat_interleave(4), padding=1)
        return _unpatch(parities, 2)[..., 1:-1, 1:-1]


def _unpatch(x: Tensor, side: int) -> Tensor:
    n, channels, height, width = x.shape
    patches = x.unflatten(1, (channels // side**2, side, side)).permute(0, 1, 4, 2, 5, 3)
    return patches.reshape(n, channels // side**2, height * side, width * side)
