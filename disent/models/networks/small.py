from torch import nn

from disent.models.networks.base import DARK, Network, relu_stack, sixteenth
from disent.models.networks.layers import Unflatten, Unpatch


class Small(Network):
    """Works on 4 × 4 patches from the first layer to the last, which makes it quick on a CPU."""

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], sixteenth(shape)
        self.encoder = relu_stack(
            nn.Conv2d(channels, 16, 4, stride=4),
            nn.Conv2d(16, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        patches = nn.Conv2d(16, 16 * channels, 1)
        self.decoder = relu_stack(
            nn.Linear(latents, 256),
            nn.Linear(256, 32 * height * width),
            Unflatten(32, height, width),
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            patches,
        ).append(Unpatch(4))
        assert patches.bias is not None
        nn.init.constant_(patches.bias, DARK)
