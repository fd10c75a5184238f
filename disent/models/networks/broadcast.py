from torch import nn

from disent.models.networks.base import DARK, Network, relu_stack, sixteenth
from disent.models.networks.layers import ChannelsFirst, Tile, Unpatch


class Broadcast(Network):
    """Its decoder paints each 8 × 8 patch from the code and the patch's place, after Watters et al., 2019.

    Moving the picture is then a straight line in the code, so positions come out linear and apart from the rest.
    """

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], sixteenth(shape)
        self.encoder = relu_stack(
            nn.Conv2d(channels, 32, 8, stride=8),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        patches = nn.Linear(64, 64 * channels)
        self.decoder = relu_stack(Tile(latents, 96, 2 * height, 2 * width), nn.Linear(96, 64), patches)
        self.decoder.extend([ChannelsFirst(), Unpatch(8)])
        nn.init.constant_(patches.bias, DARK)
