"""A network of a few hundred weights, which keeps the stored runs small."""

from torch import nn

from disent.models import Network


class Tiny(Network):
    def __init__(self, shape, latents=2):
        super().__init__(shape, latents)
        self.encoder = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(64, 2 * latents))
        self.decoder = nn.Sequential(nn.Linear(latents, 64), nn.Unflatten(1, (1, 8, 8)), nn.Upsample(scale_factor=4))
