"""q(kind, cell) · q(x, y, scale, offset, the rest | kind, cell): a table, and a diagonal Gaussian for each entry.

The angle is one of 64 cells plus an offset. The cell's prior is uniform and the offset's is a Gaussian one cell wide,
which makes the angle's prior uniform. Both parts of q are worked out from the templates, so q needs no training and
has none of the local minima of a learnt angle.
"""

import math
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from disent.models.latents import Encoding, Gaussian
from disent.models.pose.frames import Frame, float32_math
from disent.models.pose.locator import border
from disent.models.pose.matcher import CELL, Linear, Target
from disent.models.pose.network import Geometry, Pose
from disent.models.pose.prior import BatchMean
from disent.models.pose.templates import behind


class Match(NamedTuple):
    """One entry of the table for each image, and its Gaussian over the other latents, standardised."""

    kind: Tensor
    cell: Tensor
    mean: Tensor
    log_var: Tensor


class PosePosterior(Encoding):
    """`precision` is the weight of a pixel's squared error, and `power` that of the kinds' log prior.

    Given a `batch_mean`, the network's prior is fitted to the batch too.
    """

    def __init__(
        self, network: Pose, images: Tensor, precision: Tensor, power: Tensor, batch_mean: BatchMean | None
    ) -> None:
        self.network, self.batch_mean, prior = network, batch_mean, network.prior
        with torch.no_grad(), float32_math(images):
            centre, gyration, upright = network.locator(images)
            found, backgrounds = Frame(centre, gyration * network.reach, upright), border(images)
            if batch_mean:
                prior.see_images(batch_mean, backgrounds, found)
            if not network.position:
                found = found._replace(centre=prior.middle[:2].expand_as(centre))
            if not network.scale:
                found = found._replace(radius=prior.middle[2].exp().expand_as(gyration))
            self.found, self.log_shares = found, prior.log_shares()
            backdrop = (backgrounds - prior.background)[:, : network.backdrops]
            objects = images - behind(prior.background, backdrop)[..., None, None]
            self.target = Target(objects, prior.background, backdrop, precision * found.radius**2)
            self.backdrop_curvature = torch.ones_like(backdrop) * (precision * math.prod(images.shape[2:]))
            basis = network.decoder.basis(network.encoder.points)
            self.means = network.encoder.linearize(basis[:, 0], basis[:, 1:], prior.background)
            joint, self.steps = network.encoder.search(self.target, found, basis, self.means)
            joint += power * self.log_shares[:, None]
            joint.sub_(joint.amax((1, 2), keepdim=True)).clamp_(min=-50)  # an exp that underflows is slow
            self.log_q = joint.flatten(1).log_softmax(1).view_as(joint)  # (n, kinds, cells)

    @cached_property
    def table(self) -> Tensor:
        return self.log_q.exp()

    @cached_property
    def geometry(self) -> Geometry:
        """First read after the prior has seen the batch, so that it is what the decoder will use."""
        return self.network.geometry()

    @cached_property
    def codes(self) -> Tensor:  # type: ignore[override]
        """The likeliest entry's means, with the angle modulo its kind's symmetry."""
        match = self._match(self.log_q.flatten(1).argmax(1))
        return self._code(match, match.mean, self.geometry.folds[match.kind])

    @cached_property
    def sampled(self) -> Match:
        levels = self.table.flatten(1).cumsum(1)  # torch.multinomial would wait for a GPU
        entry = (levels < torch.rand_like(levels[:, :1]) * levels[:, -1:]).sum(1)
        return self._match(entry, self.batch_mean)

    @cached_property
    def z(self) -> Tensor:  # type: ignore[override]
        match = self.sampled
        return self._code(match, match.mean + (match.log_var / 2).exp() * torch.randn_like(match.mean), 1)

    @cached_property
    def kl_terms(self) -> Tensor:  # type: ignore[override]
        """Exact for the table. The Gaussian's is that of the sampled entry, which is unbiased."""
        kinds = self.table.sum(2)
        kind = (kinds * (kinds.log() - self.log_shares)).sum(1, keepdim=True)
        log_cells = self.log_q - (kinds / self.log_q.shape[2]).log()[..., None]  # given the kind, over their prior
        cell = (self.table * log_cells).sum((1, 2))[:, None]
        rest = Gaussian.kl(self.sampled.mean, self.sampled.log_var)
        return torch.cat([kind, rest[:, :3], cell + rest[:, 3:4], rest[:, 4:]], 1)[:, self.network.columns]

    @cached_property
    def kl(self) -> Tensor:
        return self.kl_terms.sum(1).mean()  # without working out `codes`

    def _match(self, entry: Tensor, batch_mean: BatchMean | None = None) -> Match:
        network, prior, cells = self.network, self.network.prior, self.log_q.shape[2]
        kind, cell = entry // cells, entry % cells
        step = self.steps[torch.arange(len(entry), device=entry.device), kind, :, cell]
        start = self.found._replace(angle=cell.to(step) * CELL)
        with float32_math(step):
            if step.shape[1] == 4 and not network.backdrops:
                templates = Linear(*(part.index_select(0, kind) for part in self.means))
            else:  # appearance keeps its gradient: without it a template's colour drifts, and every tint with it
                with torch.set_grad_enabled(torch.is_grad_enabled() and step.shape[1] > 4):
                    basis = network.decoder.basis(network.encoder.points)
                    templates = network.encoder.fitted(self.target, basis, kind, step)
            step, curvature = network.encoder.refine(self.target, start, templates, step)
            pose, appearance = step[:, :4].detach(), step[:, 4:]
            frame = start.moved(pose)
            if batch_mean:
                prior.see_matches(batch_mean, self.table.sum(2), kind, frame)
            deviations = network.deviations(kind, frame, self.geometry)
            if batch_mean:
                prior.see_deviations(batch_mean, deviations)

        # The matcher's curvature is along the template's axes, in its radii. These priors were unknown to it.
        sideways = curvature[:, :2].mean(1, keepdim=True) / frame.radius[:, None] ** 2
        parts = [
            _standardize(deviations, torch.cat([sideways, sideways, curvature[:, 2:3]], 1), prior.spread()),
            (pose[:, 3:] / CELL, curvature[:, 3:4] * CELL**2),
            (appearance, curvature[:, 4:]),
            _standardize(self.target.backdrop, self.backdrop_curvature, prior.background_spread()[: network.backdrops]),
        ]
        mean, curvature = (torch.cat(columns, 1) for columns in zip(*parts, strict=True))
        return Match(kind, cell, mean, -curvature.log1p())

    def _code(self, match: Match, values: Tensor, folds: Tensor | int) -> Tensor:
        angle = (match.cell + values[:, 3]) * CELL % (2 * math.pi / folds)
        full = torch.cat([match.kind[:, None].to(values), values[:, :3], angle[:, None], values[:, 4:]], 1)
        return full[:, self.network.columns]


def _standardize(deviations: Tensor, curvature: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
    """The posterior mean and the likelihood's curvature, in units of a prior N(0, spread²)."""
    curvature = curvature * spread**2
    return deviations / spread * curvature / (1 + curvature), curvature
