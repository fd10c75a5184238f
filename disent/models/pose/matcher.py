"""Fitting templates to images: a search over every kind and angle, with Gauss-Newton steps for all else.

It works on polar crops, where a turn is a shift, so that all angles cost one FFT correlation. A *step* is a vector of
small changes to a match: across, down, log radius, angle, and then the latents of appearance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disent.errors import DisentError
from disent.models.pose.frames import Frame
from disent.models.pose.templates import behind, combine

RINGS, ANGLES = 16, 64
CELL = 2 * math.pi / ANGLES
# The locator's estimate keeps this weight against the template's, or a template could drift out of the located frame.
_ANCHOR = 0.2


class Target(NamedTuple):
    """The images to be fitted."""

    images: Tensor  # (n, channels, height, width), less what is behind their objects
    background: Tensor  # (channels,) the mean of that
    backdrop: Tensor  # (n, channels) how each image differs from the mean, or (n, 0)
    precision: Tensor  # (n,) the weight of the squared errors over the unit disc


class Matcher(nn.Module):
    """Least squares stands in for the likelihood. Nothing is learnt."""

    points: Tensor
    area: Tensor
    free: Tensor
    prior: Tensor
    anchor: Tensor

    def __init__(self, position: bool, scale: bool, angle: bool, appearance: int) -> None:
        super().__init__()
        radii, turns = (torch.arange(RINGS) + 0.5) / RINGS, torch.arange(ANGLES) * CELL
        self.cells = ANGLES if angle else 1

        def keep(name: str, values: Tensor | Sequence[float]) -> None:
            self.register_buffer(name, torch.as_tensor(values, dtype=torch.float32), persistent=False)

        keep("points", radii[:, None, None] * torch.stack([turns.cos(), turns.sin()], -1))  # (rings, angles, 2)
        keep("area", radii[:, None] / RINGS * CELL)
        keep("free", [position, position, scale, angle, *[True] * appearance])
        keep("prior", [0.2**-2] * 3 + [CELL**-2] + [1] * appearance)  # the precision of a step
        keep("anchor", [_ANCHOR] * 3 + [0] * (1 + appearance))

    def forward(self, images: Tensor) -> NoReturn:
        raise DisentError("the pose network serves only the pose model: use model=pose_vae, or another network")

    def search(self, target: Target, frame: Frame, basis: Tensor) -> tuple[Tensor, Tensor]:
        """The (n, kinds, cells) log evidence, up to a constant, and the (n, kinds, step, cells) best steps.

        `basis` is the templates' at `points`.
        """
        drawn, jacobian = self._linearize(basis[:, 0], basis[:, 1:], target.background)
        # On an image's own backdrop a template is a known mix of a few rows: itself, and its opacity in each channel.
        mix = F.pad(target.backdrop, (1, 0), value=1)
        known, channels = mix.shape[1], torch.eye(drawn.shape[1], device=mix.device)[..., None, None]
        covered = -basis[:, :1, :1].sigmoid() * channels[: known - 1]
        bank = torch.cat([drawn[:, None], covered, jacobian], 1)  # (kinds, known + step, channels, rings, angles)
        weighted = bank * self.area
        gram = weighted.flatten(2) @ bank.flatten(2).mT
        expected = torch.einsum("krm,nm->nkr", gram[..., :known], mix)[..., None]
        crops = frame.crop(target.images, self.points)
        overlap = self._correlate(crops, weighted.flatten(0, 1)).unflatten(1, bank.shape[:2])

        precision = target.precision[:, None, None, None]
        fit = (precision * mix[:, None, :, None] * (overlap[:, :, :known] - expected[:, :, :known] / 2)).sum(2)
        gradient = precision * (overlap[:, :, known:] - expected[:, :, known:])
        hessian = precision * gram[:, known:, known:]
        curvature = hessian.diagonal(dim1=-2, dim2=-1)
        steps = torch.linalg.inv_ex(hessian + self._pull(curvature).diag_embed())[0] @ gradient
        return fit + ((steps * gradient).sum(2) - (curvature / self.prior).log1p().sum(2, keepdim=True)) / 2, steps

    def refine(self, target: Target, frame: Frame, basis: Tensor, kind: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """One more Gauss-Newton step from (n, step), and the (n, step) curvature of the log-likelihood there."""
        layers, precision = combine(basis, kind, step[:, 4:]), target.precision
        drawn, jacobian = self._linearize(layers, basis[kind, 1:], behind(target.background, target.backdrop))
        residual = frame.moved(step).crop(target.images, self.points) - drawn
        weighted = (jacobian * self.area).flatten(2)
        gradient = precision[:, None] * (weighted @ residual.flatten(1)[..., None])[..., 0]
        hessian = precision[:, None, None] * (weighted @ jacobian.flatten(2).mT)
        curvature = hessian.diagonal(dim1=-2, dim2=-1)
        pull = self._pull(curvature)
        return step + torch.linalg.solve_ex(hessian + pull.diag_embed(), gradient - pull * step)[0], curvature

    def _pull(self, curvature: Tensor) -> Tensor:
        return self.prior + self.anchor * curvature

    def _linearize(self, layers: Tensor, patterns: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
        """(m, channels, rings, angles) templates less the background, and their (m, step, ...) derivatives."""
        opacity, colour = layers[:, :1].sigmoid(), layers[:, 1:].sigmoid()
        drawn = opacity * (colour - background[..., None, None])
        return drawn, self._jacobian(drawn, opacity, colour, patterns)

    @torch.no_grad()
    def _jacobian(self, drawn: Tensor, opacity: Tensor, colour: Tensor, patterns: Tensor) -> Tensor:
        radius = self.points.norm(dim=-1)
        cos, sin = (self.points / radius[..., None]).unbind(-1)
        outward = torch.gradient(drawn, spacing=1 / RINGS, dim=2)[0]
        around = (drawn.roll(-1, 3) - drawn.roll(1, 3)) / (2 * CELL)
        pose = [
            sin / radius * around - cos * outward,
            -cos / radius * around - sin * outward,
            -radius * outward,
            -around,
        ]
        appearance = (drawn * (1 - opacity))[:, None] * patterns[:, :, :1]
        appearance += (opacity * colour * (1 - colour))[:, None] * patterns[:, :, 1:]
        return torch.cat([torch.stack(pose, 1), appearance], 1) * self.free[:, None, None, None]

    def _correlate(self, crops: Tensor, bank: Tensor) -> Tensor:
        """(n, m, cells) inner products of n crops with m templates, turned through each cell."""
        if self.cells == 1:
            return (crops.flatten(1) @ bank.flatten(1).T)[..., None]
        crops, bank = (torch.fft.rfft(x.flatten(1, 2)).permute(2, 0, 1).contiguous() for x in (crops, bank))
        return torch.fft.irfft((crops @ bank.mH).permute(1, 2, 0), ANGLES)
