"""The pose model's parts, and what each column of its code means."""

from typing import NamedTuple

import torch
from torch import Tensor

from disent.errors import DisentError, check_integer, check_number
from disent.models.latents import Categorical, Gaussian, Periodic
from disent.models.networks import Network
from disent.models.pose.frames import Frame
from disent.models.pose.locator import Locator
from disent.models.pose.matcher import Matcher
from disent.models.pose.prior import Prior
from disent.models.pose.templates import Templates, behind

_MOST_KINDS, _MOST_CONTENT = 128, 16


class Geometry(NamedTuple):
    """What is known of each kind."""

    log_radii: Tensor  # (kinds,) at a scale of 0
    pivots: Tensor  # (kinds, 2) the points of the templates that x and y follow
    folds: Tensor  # (kinds,) orders of rotational symmetry


class Pose(Network):
    """The network of `PoseVAE`. A part of the pose that is switched off is held at its mean.

    `tint` gives each channel of the object's colour a latent; by default colour images have them. `backdrop` does
    the same for the background. A template extends `reach` radii of gyration from its centre.

    The code has the columns kind, x, y, scale, angle, tints, content and backdrop, less those that are off.
    """

    encoder: Matcher
    decoder: Templates
    columns: Tensor

    def __init__(
        self,
        shape: tuple[int, int, int],
        kinds: int = 16,
        content: int = 0,
        tint: bool | None = None,
        backdrop: bool = False,
        position: bool = True,
        scale: bool = True,
        angle: bool = True,
        reach: float = 2.4,
    ) -> None:
        channels = shape[0]
        tint = channels > 1 if tint is None else tint
        for name, value in {
            "tint": tint,
            "backdrop": backdrop,
            "position": position,
            "scale": scale,
            "angle": angle,
        }.items():
            if not isinstance(value, bool):
                raise DisentError(f"{name} must be true or false, not {value!r}")
        check_number("kinds", check_integer("kinds", kinds), 1, _MOST_KINDS)
        check_number("content", check_integer("content", content, 0), 0, _MOST_CONTENT)
        colours = {1: [""], 3: ["_r", "_g", "_b"]}.get(channels, [str(index) for index in range(channels)])
        appearance = [f"tint{colour}" for colour in colours * tint] + [f"content{index}" for index in range(content)]
        rest = [Gaussian(name) for name in appearance + [f"backdrop{colour}" for colour in colours * backdrop]]
        full = [Categorical("kind"), Gaussian("x"), Gaussian("y"), Gaussian("scale"), Periodic("angle"), *rest]
        on = [kinds > 1, position, position, scale, angle, *[True] * len(rest)]
        if not any(on):
            raise DisentError("the pose network has no latents: switch on a part of the pose, or add kinds or content")

        super().__init__(shape, sum(on))
        self.latent_space, self.width = [latent for latent, kept in zip(full, on, strict=True) if kept], len(full)
        self.register_buffer("columns", torch.tensor(on).nonzero()[:, 0], persistent=False)
        self.position, self.scale, self.angle, self.reach = position, scale, angle, check_number("reach", reach, 1.5, 6)
        self.backdrops = channels * backdrop
        self.locator = Locator()
        self.encoder = Matcher(position, scale, angle, len(appearance))
        self.decoder = Templates(shape, kinds, tint, content, self.reach)
        self.prior = Prior(kinds, channels)

    def geometry(self) -> Geometry:
        prior = self.prior
        log_radii = prior.log_radii() if self.scale else prior.middle[2].expand_as(prior.shares)
        with torch.no_grad():
            drawn = self.decoder.means(prior.background)
        centres = self.decoder.centroids(drawn) * self.position
        folds = self.encoder.folds(drawn, centres)
        # Only about its centre does a symmetric object's position not depend on which of its angles is taken.
        pivots = torch.where(folds[:, None] > 1, centres, prior.pivots())
        return Geometry(log_radii, pivots * (self.position and self.angle), folds)

    def squared_contrast(self) -> Tensor:
        """How far a typical pixel of an object lies from the background, squared and summed over channels."""
        squares = self.decoder.means(self.prior.background).square().sum(1)
        weights = self.prior.shares[:, None, None] * squares
        return (weights * squares).sum() / (weights.sum() + 1e-12)

    def deviations(self, kind: Tensor, frame: Frame, geometry: Geometry) -> Tensor:
        """(n, 3) x, y and log radius, from the means of their priors."""
        position = frame.centre + frame.offset(geometry.pivots[kind]) - self.prior.middle[:2]
        return torch.cat([position, (frame.radius.log() - geometry.log_radii[kind])[:, None]], 1)

    def draw(self, codes: Tensor, geometry: Geometry) -> Tensor:
        """(n, latents) -> (n, channels, height, width) in [0, 1]."""
        full = codes.new_zeros(len(codes), self.width).index_copy(1, self.columns, codes)
        pose, prior = full[:, :5].detach(), self.prior
        kind = pose[:, 0].round().long().clamp(0, len(prior.shares) - 1)
        deviations = pose[:, 1:4] * prior.spread()
        radius = (geometry.log_radii[kind] + deviations[:, 2]).clamp(-10, 10).exp()
        frame = Frame(prior.middle[:2] + deviations[:, :2], radius, pose[:, 4])
        frame = frame._replace(centre=frame.centre - frame.offset(geometry.pivots[kind]))
        appearance, backdrop = full[:, 5:].split([self.width - 5 - self.backdrops, self.backdrops], 1)
        backdrop = backdrop.detach() * prior.background_spread()[: self.backdrops]
        return self.decoder(kind, appearance, frame, behind(prior.background, backdrop))
