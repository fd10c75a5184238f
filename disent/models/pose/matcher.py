"""Fitting templates to images: a search over every kind and angle, with Gauss-Newton steps for all else.

It works on polar crops, where a turn is a shift, so that all angles cost one correlation. A *step* is a vector of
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
_MOST_FOLDS = 12
_STRAY_SHARE = 0.05  # of the harmonics' power
_GRAIN = 0.001  # of the constant's power: what the square cells add to a nearly round template


class Target(NamedTuple):
    """The images to be fitted."""

    images: Tensor  # (n, channels, height, width), less what is behind their objects
    background: Tensor  # (channels,) the mean of that
    backdrop: Tensor  # (n, channels) how each image differs from the mean, or (n, 0)
    precision: Tensor  # (n,) the weight of the squared errors over the unit disc


class Linear(NamedTuple):
    """Templates at the polar points, less the background, to first order in a step."""

    drawn: Tensor  # (m, channels, rings, angles)
    jacobian: Tensor  # (m, step, channels, rings, angles)


class Matcher(nn.Module):
    """Least squares stands in for the likelihood. Nothing is learnt."""

    points: Tensor
    area: Tensor
    prior: Tensor
    anchor: Tensor
    outward: Tensor
    around: Tensor
    waves: Tensor
    delays: Tensor
    synthesis: Tensor
    strays: Tensor

    def __init__(self, position: bool, scale: bool, angle: bool, appearance: int) -> None:
        super().__init__()
        radii, turns = (torch.arange(RINGS)[:, None] + 0.5) / RINGS, torch.arange(ANGLES) * CELL
        cos, sin, one = turns.cos().expand(RINGS, -1), turns.sin().expand(RINGS, -1), torch.ones(RINGS, ANGLES)
        self.cells = ANGLES if angle else 1

        def keep(name: str, values: Tensor | Sequence[float]) -> None:
            self.register_buffer(name, torch.as_tensor(values, dtype=torch.float32), persistent=False)

        keep("points", torch.stack([radii * cos, radii * sin], -1))  # (rings, angles, 2)
        keep("area", radii / RINGS * CELL)
        keep("prior", [0.2**-2] * 3 + [CELL**-2] + [1] * appearance)  # the precision of a step
        keep("anchor", [_ANCHOR] * 3 + [0] * (1 + appearance))
        # How a template's slopes outward and around make its derivative in each part of the pose.
        free = torch.tensor([position, position, scale, angle])[:, None, None]
        keep("outward", (free * torch.stack([-cos, -sin, -radii * one, 0 * one]))[:, None])
        keep("around", (free * torch.stack([sin / radii, -cos / radii, 0 * one, -one]))[:, None] / (2 * CELL))
        # At this size a Fourier transform is quickest as a real matrix product.
        harmonics = torch.arange(ANGLES // 2 + 1)[:, None]
        phases = harmonics * torch.arange(ANGLES) % ANGLES * CELL
        waves = torch.stack([phases.cos(), phases.sin()], 1)  # (harmonics, 2, angles)
        keep("waves", waves.flatten(0, 1))
        keep("delays", torch.stack([waves, torch.stack([-waves[:, 1], waves[:, 0]], 1)], 1).flatten(0, 2))
        keep("synthesis", (waves / waves.square().sum(2).amax(1)[:, None, None]).flatten(0, 1))
        keep("strays", harmonics[1:] % torch.arange(1, _MOST_FOLDS + 1) != 0)

    def forward(self, images: Tensor) -> NoReturn:
        raise DisentError("the pose network serves only the pose model: use model=pose_vae, or another network")

    def linearize(self, layers: Tensor, patterns: Tensor, background: Tensor) -> Linear:
        """`layers` are (m, layers, rings, angles), and `patterns` what each latent of appearance adds to them."""
        opacity, colour = layers.sigmoid().split([1, layers.shape[1] - 1], 1)
        drawn = opacity * (colour - background[..., None, None])
        with torch.no_grad():
            outward = torch.gradient(drawn, spacing=1 / RINGS, dim=2)[0]
            around = drawn.roll(-1, 3) - drawn.roll(1, 3)
            jacobian = (self.outward * outward[:, None]).addcmul_(self.around, around[:, None])
            if patterns.shape[1]:
                appearance = (drawn * (1 - opacity))[:, None] * patterns[:, :, :1]
                appearance.addcmul_((opacity * colour * (1 - colour))[:, None], patterns[:, :, 1:])
                jacobian = torch.cat([jacobian, appearance], 1)
        return Linear(drawn, jacobian)

    def search(self, target: Target, frame: Frame, basis: Tensor, means: Linear) -> tuple[Tensor, Tensor]:
        """The (n, kinds, cells) log evidence, up to a constant, and the (n, kinds, step, cells) best steps.

        `basis` is the templates' at `points`, and `means` are the kinds with their appearance at 0.
        """
        # On an image's own backdrop a template is a known mix of a few rows: itself, and its opacity in each channel.
        mix = F.pad(target.backdrop, (1, 0), value=1)
        known, channels = mix.shape[1], torch.eye(len(target.background), device=mix.device)[..., None, None]
        covered = -basis[:, :1, :1].sigmoid() * channels[: known - 1]
        bank = torch.cat([means.drawn[:, None], covered, means.jacobian], 1)  # (kinds, known + step, channels, ...)
        weighted = bank * self.area
        gram = weighted.flatten(2) @ bank.flatten(2).mT
        expected = (mix @ gram[..., :known].flatten(0, 1).T).unflatten(1, bank.shape[:2])
        expected[:, :, :known] /= 2
        crops = frame.crop(target.images, self.points)
        excess = self._correlate(crops, weighted.flatten(0, 1), expected.flatten(1), target.precision)
        fits, gradient = excess.unflatten(1, bank.shape[:2]).split([known, len(self.prior)], 2)

        hessian = target.precision[:, None, None, None] * gram[:, known:, known:]
        curvature = hessian.diagonal(dim1=-2, dim2=-1)
        steps = torch.linalg.inv_ex(hessian + self._pull(curvature).diag_embed())[0] @ gradient
        evidence = fits[:, :, 0] - (curvature / self.prior).log1p().sum(2, keepdim=True) / 2
        for row in range(1, known):
            evidence.addcmul_(fits[:, :, row], mix[:, row, None, None])
        for change, slope in zip(steps.unbind(2), gradient.unbind(2), strict=True):
            evidence.addcmul_(change, slope, value=0.5)
        return evidence, steps

    def refine(self, target: Target, frame: Frame, templates: Linear, step: Tensor) -> tuple[Tensor, Tensor]:
        """One more Gauss-Newton step from (n, step), and the (n, step) curvature of the log-likelihood there."""
        residual = frame.moved(step).crop(target.images, self.points) - templates.drawn
        weighted = (templates.jacobian * self.area).flatten(2)
        gradient = target.precision[:, None] * (residual.flatten(1)[:, None] @ weighted.mT)[:, 0]
        hessian = target.precision[:, None, None] * (weighted @ templates.jacobian.flatten(2).mT)
        curvature = hessian.diagonal(dim1=-2, dim2=-1)
        pull = self._pull(curvature)
        return step + torch.linalg.solve_ex(hessian + pull.diag_embed(), gradient - pull * step)[0], curvature

    def fitted(self, target: Target, basis: Tensor, kind: Tensor, step: Tensor) -> Linear:
        """Each image's template, with its appearance and on its backdrop."""
        layers = combine(basis, kind, step[:, 4:])
        return self.linearize(layers, basis[kind, 1:], behind(target.background, target.backdrop))

    def folds(self, drawn: Tensor, centres: Tensor) -> Tensor:
        """(kinds,) orders of symmetry about the centres: the greatest whose multiples hold nearly all harmonics.

        `drawn` is (kinds, channels, side, side) templates less the background.
        """
        half, zeros = drawn.shape[-1] / 2, drawn.new_zeros(len(drawn))
        rings = Frame(centres * half, zeros + half, zeros).crop(drawn, self.points)
        power = ((rings @ self.waves.T).square() * self.area).sum((1, 2)).unflatten(1, (-1, 2)).sum(2)
        constant, power = power[:, :1], power[:, 1:]
        fitting = power @ self.strays <= _STRAY_SHARE * power.sum(1, keepdim=True) + _GRAIN * constant
        return (torch.arange(1, _MOST_FOLDS + 1, device=power.device) * fitting).amax(1)

    def _pull(self, curvature: Tensor) -> Tensor:
        return torch.addcmul(self.prior, self.anchor, curvature)

    def _correlate(self, crops: Tensor, bank: Tensor, less: Tensor, times: Tensor) -> Tensor:
        """(n, m, cells) inner products of n crops with m templates, turned through each cell.

        The (n, m) `less` is taken from them and (n,) `times` multiplies them, where that costs least.
        """
        (n, m), less = less.shape, less * times[:, None]
        crops = crops * times[:, None, None, None]
        if self.cells == 1:
            return (crops.flatten(1) @ bank.flatten(1).T - less)[..., None]
        spectra = (self.waves @ crops.permute(1, 2, 0, 3).reshape(-1, ANGLES).T).view(ANGLES // 2 + 1, 1, -1, n)
        filters = (self.delays @ bank.permute(1, 2, 0, 3).reshape(-1, ANGLES).T).view(ANGLES // 2 + 1, 2, -1, m)
        products = spectra.mT @ filters  # (harmonics, 2, n, m)
        products[0, 0].sub_(less, alpha=ANGLES)
        return (products.view(-1, n * m).T @ self.synthesis).view(n, m, ANGLES)
