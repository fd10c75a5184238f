from torch import nn

from disent.models.networks.base import Network, init_glorot, relu_stack, sixteenth
from disent.models.networks.layers import NarrowConvTranspose, Unflatten


class Locatello(Network):
    """The network of Locatello et al., 2019, as disentanglement_lib builds and initialises it."""

    def __init__(self, shape: tuple[int, int, int], latents: int = 10) -> None:
        super().__init__(shape, latents)
        channels, (height, width) = shape[0], sixteenth(shape)
        self.encoder = relu_stack(
            nn.Conv2d(channels, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, 64, 2, stride=2),
            nn.Conv2d(64, 64, 2, stride=2),
            nn.Flatten(),
            nn.Linear(64 * height * width, 256),
            nn.Linear(256, 2 * latents),
        )
        self.decoder = relu_stack(
            nn.Linear(latents, 256),
            nn.Linear(256, 64 * height * width),
            Unflatten(64, height, width),
            nn.ConvTranspose2d(64, 64, 4, stride=2, padding=1),
            nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1),
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            NarrowConvTranspose(32, channels),
        )
        init_glorot(self)
